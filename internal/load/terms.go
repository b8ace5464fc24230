package load

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/internal/parallel"
	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/model/term"
)

// finish completes the terms with what the rows taught, and the matrix with the terms' columns.
func (l *loader) finish(ctx context.Context, d *Data) (err error) {
	l.model.Inputs = make([]term.Input, len(l.inputs))
	for i, in := range l.inputs {
		if l.model.Inputs[i].Name = in.name; in.factor {
			if l.model.Inputs[i].Levels, err = l.settleLevels(d, in); err != nil {
				return err
			}
		}
	}
	if d.Offset, err = l.offsets(d); err != nil {
		return err
	}
	if l.Header.Sparse > 0 {
		err = l.finishSparse(ctx, d)
	} else {
		err = l.finishTerms(ctx, d)
	}
	if err != nil {
		return err
	}
	if err = l.checkMagnitudes(d); err != nil {
		d.X.Free()
	}
	return err
}

func (l *loader) checkMagnitudes(d *Data) error {
	if d.X.Columns == 0 {
		return errors.New("the model has no intercept and no predictors, so there is nothing to fit")
	}
	for j, extent := range d.X.Extent {
		if !(extent <= MaxMagnitude) || extent > 0 && extent < 1/MaxMagnitude {
			return fmt.Errorf("%s: column %s varies by more than %g or less than %g; rescale it",
				l.Header.Name, words.Quote(d.ColumnNames()[j]), MaxMagnitude, 1/MaxMagnitude)
		}
	}
	return nil
}

// ColumnNames names the columns of X.
func (d *Data) ColumnNames() []string {
	if d.Model.NoIntercept {
		return d.Model.ColumnNames()
	}
	return append([]string{model.InterceptName}, d.Model.ColumnNames()...)
}

// A rowReader gathers one row of some of the inputs.
type rowReader struct {
	inputs []*input
	x      []float64
}

func (l *loader) newRowReader(sources ...func(use func(input int))) rowReader {
	r := rowReader{x: make([]float64, len(l.inputs), len(l.inputs)+16)} // Spare room keeps workers off one cache line.
	for _, each := range sources {
		each(func(at int) {
			if !slices.Contains(r.inputs, l.inputs[at]) {
				r.inputs = append(r.inputs, l.inputs[at])
			}
		})
	}
	return r
}

func inputsOf(terms ...term.Term) func(use func(int)) {
	return func(use func(int)) {
		for _, t := range terms {
			for i := range t {
				t[i].Inputs(use)
			}
		}
	}
}

func (r rowReader) row(i int) []float64 {
	for _, in := range r.inputs {
		if in.factor {
			r.x[in.at] = float64(in.index[i])
		} else {
			r.x[in.at] = in.values.Numbers[i]
		}
	}
	return r.x
}

// needs reports whether a row is fitted or held out.
func (d *Data) needs(row int) bool { return d.Weight[row] > 0 || d.Held != nil && d.Held[row] > 0 }

func finite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

func (l *loader) notFinite(row int, label string, value float64) error {
	return fmt.Errorf("%s: %s is %g; correct or remove the row, or change the formula", l.Locate(row), words.Quote(label), value)
}

func (l *loader) offsets(d *Data) ([]float64, error) {
	if len(l.model.Offsets) == 0 {
		return nil, nil
	}
	sum := make([]float64, l.Rows)
	for k, e := range l.model.Offsets {
		reader := l.newRowReader(e.Inputs)
		for i := range sum {
			switch value := e.Eval(reader.row(i)); {
			case finite(value):
				sum[i] += value
			case !d.needs(i):
			case e.Op == "log" && len(reader.inputs) == 1:
				return nil, fmt.Errorf("%s: the exposure in column %s is %g, and must be above zero; correct or remove the row, or give it a weight of 0",
					l.Locate(i), words.Quote(reader.inputs[0].name), e.Args[0].Eval(reader.x))
			default:
				return nil, l.notFinite(i, l.formula.Offsets[k].Label, value)
			}
		}
	}
	return sum, nil
}

// settleParts gives each factor its columns, and each basis its polynomials.
func (l *loader) settleParts(d *Data) error {
	keeps := l.formula.KeepsAllLevels(func(v int) bool { return l.factorOf[v] != nil })
	bases := map[int]*term.Basis{}
	for t, variables := range l.formula.Terms {
		for i, v := range variables {
			part := &l.model.Terms[t][i]
			if f := part.Factor; f != nil {
				if !keeps[t][i] {
					f.First = 1
				}
				f.Width = len(l.model.Inputs[f.Input].Levels) - f.First
			}
			if part.Basis != nil && bases[v] == nil {
				var err error
				if bases[v], err = l.learnBasis(d, part, l.formula.Variables[v].Basis); err != nil {
					return err
				}
			}
			part.Basis = bases[v]
		}
	}
	return nil
}

func (l *loader) finishTerms(ctx context.Context, d *Data) (err error) {
	if err := l.settleParts(d); err != nil {
		return err
	}
	var (
		dense, starts []int
		indexed       []term.Term
		columns       int
	)
	if l.formula.Intercept {
		columns++
	}
	for _, t := range l.model.Terms {
		if columns+t.Width() > term.MaxColumns {
			return errTooManyColumns
		}
		if isIndexed(t) {
			indexed, starts = append(indexed, t), append(starts, columns)
		} else {
			if err := l.putDerived(ctx, d, t, len(dense)); err != nil {
				return err
			}
			for k := range t.Width() {
				dense = append(dense, columns+k)
			}
		}
		columns += t.Width()
	}
	if d.X, err = l.builder.Finish(l.Rows, columns, dense, l.stats); err != nil || len(indexed) == 0 {
		return err
	}
	return l.putIndexed(ctx, d, indexed, starts)
}

// putDerived computes the columns of a numeric term that was not streamed.
func (l *loader) putDerived(ctx context.Context, d *Data, t term.Term, place int) error {
	if _, plain := t.PlainInput(); plain {
		return nil
	}
	run := l.builder.Run(0, l.Rows)
	return parallel.Each(ctx, parallel.Cores(), t.Width(), func(_, k int) (err error) {
		reader, values := l.newRowReader(inputsOf(t)), make([]float64, l.Rows)
		for i := range values {
			if _, values[i] = t.Entry(reader.row(i), k); !d.needs(i) {
				values[i] = math.NaN()
			} else if !finite(values[i]) {
				return l.notFinite(i, t.Label(), values[i])
			}
		}
		l.stats[place+k], err = run.Put(place+k, values, func(int) {})
		return err
	})
}

func (l *loader) putIndexed(ctx context.Context, d *Data, terms []term.Term, starts []int) error {
	valued := slices.ContainsFunc(slices.Concat(terms...), func(p term.Part) bool { return p.Factor == nil })
	readers := make([]rowReader, parallel.Cores())
	for i := range readers {
		readers[i] = l.newRowReader(inputsOf(slices.DeleteFunc(slices.Clone(terms), func(t term.Term) bool { return len(t) == 1 && !valued })...))
	}
	return d.X.AddIndexed(ctx, l.indexed, valued, func(worker, row int, index []int32, values []float64) error {
		x, needed, at := readers[worker].row(row), d.needs(row), 0
		for j, t := range terms {
			if len(t) == 1 && !valued { // A lone factor, the usual case, needs no arithmetic.
				index[at] = design.NoColumn
				if level := int(l.inputs[t[0].Factor.Input].index[row]) - t[0].Factor.First; needed && level >= 0 {
					index[at] = int32(starts[j] + level)
				}
				at++
				continue
			}
			for k := range t.Entries() {
				column, value := t.Entry(x, k)
				if needed && !finite(value) {
					return l.notFinite(row, t.Label(), value)
				}
				if index[at] = design.NoColumn; needed && column >= 0 {
					if index[at] = int32(starts[j] + column); valued {
						values[at] = value
					}
				}
				at++
			}
		}
		return nil
	})
}
