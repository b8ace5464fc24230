package tally

import (
	"context"
	"encoding/gob"
	"slices"

	"github.com/glmx/glmx/internal/linalg"
)

// A Question is plain data, so that it can be sent to where the rows are.
type Question interface {
	answer(ctx context.Context, p *Part) (Answer, error)
}

func init() {
	for _, value := range []any{
		census{}, pass{}, slopeSquares{}, Gram{}, moments{}, gramTimes{}, hessianTimes{}, Dual{}, reach{},
		ClusterScores{}, Indicators{}, Sketch{}, deviance{}, Pearson{}, Likelihood{}, thetaScore{},
		edge{}, movement{}, ranges{}, viewed{}, Constant{}, Augmented{},
	} {
		gob.Register(value)
	}
}

// An Answer for some rows merges with that for others by adding Sum, keeping the greater of Max, and
// adding the Groups that have the same key.
type Answer struct {
	Sum, Max []float64
	Groups   map[uint64][]float64
}

// A Batch is the questions of one trip.
type Batch struct {
	Theta     float64
	Questions []Question
}

// Answer returns the part's answer to each question.
func (b Batch) Answer(ctx context.Context, p *Part) (answers []Answer, err error) {
	p.Theta, answers = b.Theta, make([]Answer, len(b.Questions))
	for i, q := range b.Questions {
		if answers[i], err = q.answer(ctx, p); err != nil {
			return nil, err
		}
	}
	return answers, nil
}

// NeedsX is false if the labels are enough to answer.
func (b Batch) NeedsX() bool {
	return slices.ContainsFunc(b.Questions, func(q Question) bool {
		switch q := q.(type) {
		case census:
			return false
		case Likelihood:
			return q.Coef != nil
		case viewed:
			_, constant := q.View.(Constant)
			return !constant
		}
		return true
	})
}

// IsLarge reports whether some answer is a matrix of so many megabytes that few should be made at once.
func (b Batch) IsLarge() bool {
	return slices.ContainsFunc(b.Questions, func(q Question) bool {
		if v, ok := q.(viewed); ok {
			q = v.Question
		}
		gram, _ := q.(Gram)
		_, byGroup := q.(ClusterScores)
		squares, _ := q.(slopeSquares)
		order := max(len(gram.Set), squares.Outputs)
		return byGroup || order*order > 1<<17
	})
}

// Merge returns the answers for the rows of both. It reuses the first, which may be nil.
func Merge(answers, more []Answer) []Answer {
	if answers == nil {
		return more
	}
	for i, other := range more {
		linalg.Axpy(answers[i].Sum, 1, other.Sum)
		for k, value := range other.Max {
			answers[i].Max[k] = max(answers[i].Max[k], value)
		}
		answers[i].addGroups(other.Groups)
	}
	return answers
}

func (a *Answer) addGroups(more map[uint64][]float64) {
	if a.Groups == nil && len(more) > 0 {
		a.Groups = make(map[uint64][]float64, len(more))
	}
	for key, sums := range more {
		if own, ok := a.Groups[key]; ok {
			linalg.Axpy(own, 1, sums)
		} else {
			a.Groups[key] = slices.Clone(sums) // So that the rest of the other answer can go.
		}
	}
}

// flat returns a matrix's numbers with no gaps between its rows, in its own memory.
func flat(m linalg.Matrix) []float64 {
	for i := 1; i < m.Rows && m.Stride != m.Cols; i++ {
		copy(m.Data[i*m.Cols:], m.Row(i))
	}
	return m.Data[:m.Rows*m.Cols]
}

// matrixOf is the reverse of flat. It spreads the rows out again if there is room.
func matrixOf(values []float64, rows, cols int) linalg.Matrix {
	m := linalg.Matrix{Rows: rows, Cols: cols, Stride: linalg.Stride(cols), Data: values}
	if cap(values) < rows*m.Stride {
		m.Stride = cols
	}
	m.Data = values[:rows*m.Stride]
	for i := rows - 1; i > 0 && m.Stride != cols; i-- {
		copy(m.Row(i), values[i*cols:][:cols])
	}
	return m
}
