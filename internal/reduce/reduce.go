// Package reduce is map-reduce over rows: the one protocol by which anything is learnt of rows that may be in
// memory, on a disk, or on other machines. It holds no statistics.
package reduce

import (
	"context"
	"encoding/gob"
	"slices"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/parallel"
)

// A Question is asked of one part of the rows at a time, which is a P. It is plain data, so that it can be sent to where they are.
type Question[P any] interface {
	Answer(ctx context.Context, part P) (Answer, error)
}

// An Answer is plain data too.
type Answer interface {
	// Merge returns the answer for these rows and those of another answer to the same question. It may reuse the memory of both.
	Merge(other Answer) Answer
}

// Rows answer any number of questions in one pass.
type Rows[P any] interface {
	Ask(ctx context.Context, questions ...Question[P]) ([]Answer, error)
}

// Ask returns the answer to one question, which must be an A.
func Ask[A Answer, P any](ctx context.Context, rows Rows[P], q Question[P]) (answer A, err error) {
	answers, err := rows.Ask(ctx, q)
	if err != nil {
		return answer, err
	}
	return answers[0].(A), nil
}

// Merge merges two lists of answers to the same questions. One for no rows is nil.
func Merge(answers, more []Answer) []Answer {
	if answers == nil {
		return more
	}
	for i, other := range more {
		answers[i] = answers[i].Merge(other)
	}
	return answers
}

// Over answers questions for so many parts, of which each lane has one under way. With is to lend part k to use. The
// answers merge in a fixed order, so they have the same bits on every run.
func Over[P any](ctx context.Context, questions []Question[P], parts, lanes int, with func(lane, k int, use func(P) error) error) (all []Answer, err error) {
	byLane := make([][]Answer, lanes)
	err = parallel.Each(ctx, lanes, parts, func(lane, k int) error {
		return with(lane, k, func(part P) (err error) {
			answers := make([]Answer, len(questions))
			for i, q := range questions {
				if answers[i], err = q.Answer(ctx, part); err != nil {
					return err
				}
			}
			byLane[lane] = Merge(byLane[lane], answers)
			return nil
		})
	})
	for _, answers := range byLane {
		all = Merge(all, answers)
	}
	return all, err
}

// Sums are the usual answer. They merge by adding Sum, keeping the greater of Max, and adding the Groups that have one key.
type Sums struct {
	Sum, Max []float64
	Groups   map[uint64][]float64
}

func init() { gob.Register(Sums{}) }

// Merge implements [Answer].
func (s Sums) Merge(other Answer) Answer {
	more := other.(Sums)
	linalg.Axpy(s.Sum, 1, more.Sum)
	for k, value := range more.Max {
		s.Max[k] = max(s.Max[k], value)
	}
	if s.Groups == nil && len(more.Groups) > 0 {
		s.Groups = make(map[uint64][]float64, len(more.Groups))
	}
	for key, sums := range more.Groups {
		if own, ok := s.Groups[key]; ok {
			linalg.Axpy(own, 1, sums)
		} else {
			s.Groups[key] = slices.Clone(sums) // So that the rest of the other answer can go.
		}
	}
	return s
}
