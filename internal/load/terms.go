package load

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/internal/parallel"
	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/model/term"
)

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

func finite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

func (l *loader) notFinite(row int, label string, value float64) error {
	return fmt.Errorf("%s: %s is %g; correct or remove the row, or change the formula", l.Locate(row), words.Quote(label), value)
}

func (l *loader) offsets(w *window) ([]float64, error) {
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
			case !w.needs(i):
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

// arrange gives every term its columns, and returns the first of each.
func (l *loader) arrange() (starts []int, err error) {
	var dense []int
	columns, valued := 0, false
	if l.formula.Intercept {
		columns++
	}
	for _, t := range l.model.Terms {
		if columns+t.Width() > term.MaxColumns {
			return nil, errTooManyColumns
		}
		for k := 0; !isIndexed(t) && k < t.Width(); k++ {
			dense = append(dense, columns+k)
		}
		starts, columns = append(starts, columns), columns+t.Width()
		valued = valued || isIndexed(t) && !isFactors(t)
	}
	l.builder.Arrange(columns, dense, l.indexed, valued)
	return starts, nil
}

func isFactors(t term.Term) bool {
	return !slices.ContainsFunc(t, func(p term.Part) bool { return p.Factor == nil })
}

// putTerms stores the columns that were not streamed, for the rows in hand.
func (l *loader) putTerms(ctx context.Context, w *window, starts []int) error {
	var (
		indexed []term.Term
		firsts  []int
		place   int
	)
	for i, t := range l.model.Terms {
		if isIndexed(t) {
			indexed, firsts = append(indexed, t), append(firsts, starts[i])
			continue
		}
		if err := l.putDerived(ctx, w, t, place); err != nil {
			return err
		}
		place += t.Width()
	}
	if indexed == nil {
		return nil
	}
	return l.putIndexed(ctx, w, indexed, firsts)
}

// putDerived computes the columns of a numeric term that was not streamed.
func (l *loader) putDerived(ctx context.Context, w *window, t term.Term, place int) error {
	if _, plain := t.PlainInput(); plain {
		return nil
	}
	run := l.builder.Run(l.First, l.Rows)
	return parallel.Each(ctx, parallel.Cores(), t.Width(), func(_, k int) error {
		reader, values := l.newRowReader(inputsOf(t)), make([]float64, l.Rows)
		for i := range values {
			if _, values[i] = t.Entry(reader.row(i), k); !w.needs(i) {
				values[i] = math.NaN()
			} else if !finite(values[i]) {
				return l.notFinite(i, t.Label(), values[i])
			}
		}
		stats, err := run.Put(place+k, values, func(int) {})
		l.stats[place+k].Add(stats)
		return err
	})
}

func (l *loader) putIndexed(ctx context.Context, w *window, terms []term.Term, starts []int) error {
	valued := l.builder.Shape().Valued
	readers := make([]rowReader, parallel.Cores())
	for i := range readers {
		readers[i] = l.newRowReader(inputsOf(slices.DeleteFunc(slices.Clone(terms), func(t term.Term) bool { return len(t) == 1 && !valued })...))
	}
	return l.builder.PutIndexed(ctx, l.First, l.Rows, func(worker, row int, index []int32, values []float64) error {
		x, needed, at := readers[worker].row(row), w.needs(row), 0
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
