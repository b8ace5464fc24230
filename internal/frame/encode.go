package frame

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/parallel"
	"github.com/glmx/glmx/internal/tally"
	"github.com/glmx/glmx/internal/watch"
	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/model/term"
)

// An Encoder writes windows into the blocks of X, by a frame. It is for one goroutine.
type Encoder struct {
	plan    *Plan
	frame   *Frame
	builder *design.Builder
	starts  []int // The first column of each term.

	levelOf, groupOf [][]int32 // By input, and by way of clustering: the place in the frame of each code.
}

// Encoded is what a window's rows have besides X.
type Encoded struct {
	tally.Labels
	Held  []float64 // The weights of held-out rows; nil if there are none.
	Notes []string
}

// NewEncoder gives every term its columns in the builder that has the plain ones.
func NewEncoder(p *Plan, f *Frame, builder *design.Builder) (*Encoder, error) {
	e := &Encoder{plan: p, frame: f, builder: builder, levelOf: make([][]int32, len(p.inputs)), groupOf: make([][]int32, len(p.clusters))}
	var dense []int
	columns, valued := 0, false
	if p.Parsed.Intercept {
		columns++
	}
	for _, t := range f.Model.Terms {
		if columns+t.Width() > term.MaxColumns {
			return nil, errTooManyColumns
		}
		for k := 0; !isIndexed(t) && k < t.Width(); k++ {
			dense = append(dense, columns+k)
		}
		e.starts, columns = append(e.starts, columns), columns+t.Width()
		valued = valued || isIndexed(t) && slices.ContainsFunc(t, func(part term.Part) bool { return part.Factor == nil })
	}
	builder.Arrange(columns, dense, p.Indexed, valued)
	return e, nil
}

// Encode stores a window's columns that are not plain, and adds them to its statistics. The window is then spent.
func (e *Encoder) Encode(ctx context.Context, window *Window) (rows Encoded, err error) {
	m := e.frame.Model
	w, err := window.labelled(m, e.frame.Editing)
	if err != nil {
		return rows, err
	}
	if weights := m.Response.ClassWeights; weights != nil {
		for i, y := range w.Y {
			if w.Weight[i] *= weights[int(y)]; w.held != nil {
				w.held[i] *= weights[int(y)]
			}
		}
	}
	rows.Y, rows.Weight, rows.Freq, rows.Trials, rows.Held = w.Y, w.Weight, w.Freq, w.Trials, w.held
	levels := make([][]int32, len(m.Inputs))
	for i, in := range e.plan.inputs {
		if in.factor {
			levels[i] = indexLevels(w.Values(in.column), m.Inputs[i].Levels, &e.levelOf[i])
			if unseen := w.releaseUnseen(levels[i]); unseen > 0 {
				rows.Notes = append(rows.Notes, fmt.Sprintf("left out %s with a level of %s that is not in the fit", words.Count(unseen, "held-out row"), words.Quote(in.name)))
			}
		}
	}
	for k, way := range e.plan.clusters {
		rows.Clusters = append(rows.Clusters, indexLevels(w.Values(way), e.frame.Groups[k], &e.groupOf[k]))
	}
	// A row whose level is not known goes to the first. None such should be fitted.
	for _, index := range slices.Concat(levels, rows.Clusters) {
		for i, level := range index {
			if index[i] = max(level, 0); level < 0 && w.isUsed(i) {
				return rows, fmt.Errorf("%s %w", w.Locate(i), watch.ErrChanged)
			}
		}
	}
	if rows.Offset, err = e.offsets(w); err != nil {
		return rows, err
	}
	return rows, e.putTerms(ctx, w, levels, window.Copied.Stats)
}

func (e *Encoder) offsets(w *labelled) ([]float64, error) {
	p := e.plan
	if len(p.skeleton.Offsets) == 0 {
		return nil, nil
	}
	sum := make([]float64, w.Rows)
	for k, offset := range p.skeleton.Offsets {
		reader := p.newRowReader(w, nil, offset.Inputs)
		for i := range sum {
			switch value := offset.Eval(reader.row(i)); {
			case linalg.IsFinite(value):
				sum[i] += value
			case !w.needs(i):
			case offset.Op == "log" && len(reader.sources) == 1:
				return nil, fmt.Errorf("%s: the exposure in column %s is %g, and must be above zero; correct or remove the row, or give it a weight of 0",
					w.Locate(i), words.Quote(p.inputs[reader.sources[0].at].name), offset.Args[0].Eval(reader.x))
			default:
				return nil, w.notFinite(i, p.Parsed.Offsets[k].Label, value)
			}
		}
	}
	return sum, nil
}

// putTerms stores the columns that are not plain.
func (e *Encoder) putTerms(ctx context.Context, w *labelled, levels [][]int32, stats []design.Stats) error {
	var (
		indexed []term.Term
		firsts  []int
		place   int
	)
	for i, t := range e.frame.Model.Terms {
		if isIndexed(t) {
			indexed, firsts = append(indexed, t), append(firsts, e.starts[i])
			continue
		}
		if err := e.putDerived(ctx, w, t, place, stats); err != nil {
			return err
		}
		place += t.Width()
	}
	if indexed == nil {
		return nil
	}
	return e.putIndexed(ctx, w, levels, indexed, firsts)
}

// putDerived computes the columns of a numeric term that is not plain.
func (e *Encoder) putDerived(ctx context.Context, w *labelled, t term.Term, place int, stats []design.Stats) error {
	if _, plain := t.PlainInput(); plain {
		return nil
	}
	run := e.builder.Run(w.First, w.Rows)
	return parallel.Each(ctx, parallel.Cores(), t.Width(), func(_, k int) error {
		reader, values := e.plan.newRowReader(w, nil, inputsOf(t)), make([]float64, w.Rows)
		for i := range values {
			if _, values[i] = t.Entry(reader.row(i), k); !w.needs(i) {
				values[i] = math.NaN()
			} else if !linalg.IsFinite(values[i]) {
				return w.notFinite(i, t.Label(), values[i])
			}
		}
		own, err := run.Put(place+k, values, func(int) {})
		stats[place+k].Add(own)
		return err
	})
}

func (e *Encoder) putIndexed(ctx context.Context, w *labelled, levels [][]int32, terms []term.Term, starts []int) error {
	valued := e.builder.Shape().Valued
	readers := make([]rowReader, parallel.Cores())
	for i := range readers {
		readers[i] = e.plan.newRowReader(w, levels, inputsOf(slices.DeleteFunc(slices.Clone(terms), func(t term.Term) bool { return len(t) == 1 && !valued })...))
	}
	return e.builder.PutIndexed(ctx, w.First, w.Rows, func(worker, row int, index []int32, values []float64) error {
		x, needed, at := readers[worker].row(row), w.needs(row), 0
		for j, t := range terms {
			if len(t) == 1 && !valued { // A lone factor, the usual case, needs no arithmetic.
				index[at] = design.NoColumn
				if level := int(levels[t[0].Factor.Input][row]) - t[0].Factor.First; needed && level >= 0 {
					index[at] = int32(starts[j] + level)
				}
				at++
				continue
			}
			for k := range t.Entries() {
				column, value := t.Entry(x, k)
				if needed && !linalg.IsFinite(value) {
					return w.notFinite(row, t.Label(), value)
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
