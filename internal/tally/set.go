// Package tally is all that a fit may ask of its rows. It is the seam: each question's answer adds up over
// parts, so nothing above it needs to know whether the rows are in memory, on a disk, or on other machines.
package tally

import (
	"context"
	"reflect"
	"slices"

	"github.com/glmx/glmx/internal/cost"
	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/internal/likelihood"
	"github.com/glmx/glmx/internal/objective"
	"github.com/glmx/glmx/internal/param"
	"github.com/glmx/glmx/internal/reduce"
)

// A Set is the rows of a fit. It is for one goroutine at a time. Its objective is the weighted mean of half the unit deviance.
type Set struct {
	Totals
	X          *design.Layout
	Likelihood *likelihood.Likelihood
	Params     param.Map
	Cost       cost.Rows
	Meter      *objective.Meter

	resident  *Resident // All the rows, or else
	outOfCore *outOfCore
	views     []View    // through which these see them,
	sample    *Resident // and a uniform sample of them, if there is one.
}

// Lanes is the most windows that one machine asks at once.
const Lanes = 3

// outOfCore rows cost a read for each pass, so it also answers the questions that are expected next.
type outOfCore struct {
	reduce.Rows[*Resident]
	expected   []Question
	prefetched map[reflect.Type]answered // The last of each kind.
}

type answered struct {
	question Question
	answer   reduce.Sums
}

// InMemory returns the set of some rows, and takes them over.
func InMemory(ctx context.Context, p *Resident) (*Set, error) {
	return (&Set{Meter: p.Meter, resident: p}).describe(&p.X.Layout, p.Likelihood).total(ctx)
}

// OutOfCore returns the set of rows that take so long to fetch, as [cost.Rows] has it. The sample may be nil, and stays the caller's.
func OutOfCore(ctx context.Context, rows reduce.Rows[*Resident], fetch float64, x *design.Layout, l *likelihood.Likelihood, sample *Resident, meter *objective.Meter) (*Set, error) {
	s := &Set{Meter: meter, Cost: cost.Rows{Fetch: fetch}, sample: sample, outOfCore: &outOfCore{Rows: rows, prefetched: map[reflect.Type]answered{}}}
	return s.describe(x, l).total(ctx)
}

func (s *Set) describe(x *design.Layout, l *likelihood.Likelihood) *Set {
	s.X, s.Likelihood, s.Params = x, l, param.New(x, l)
	s.Cost = cost.Rows{
		Count: float64(x.Rows), Dense: float64(x.Shape.Dense), Indexed: x.Indexed, Predictors: float64(s.Params.Outputs),
		Fetch: s.Cost.Fetch, GramOnGPU: s.resident != nil && s.resident.GramOnDevice(),
	}
	return s
}

// Free releases what the set holds on the backend. A nil one is fine.
func (s *Set) Free() {
	if s != nil {
		s.resident.Free()
	}
}

// Size is the number of coefficients.
func (s *Set) Size() int { return s.Params.Size() }

// Redundant is the number of leading coefficients that could be held at zero at no loss: those of a reference class.
func (s *Set) Redundant() int {
	if s.Likelihood.Invariant {
		return s.Params.First(1)
	}
	return 0
}

// Expect says that a question will soon be asked, so that the next pass can answer it too.
func (s *Set) Expect(q Question) {
	if o := s.outOfCore; o != nil {
		if _, ok := o.recall(s.viewed(q)); !ok {
			o.expected = append(o.expected, s.viewed(q))
		}
	}
}

func (s *Set) viewed(q Question) Question {
	for _, view := range slices.Backward(s.views) {
		q = viewed{view, q}
	}
	return q
}

// kindOf is the type of a question, whatever it is seen through.
func kindOf(q Question) reflect.Type {
	if v, ok := q.(viewed); ok {
		return kindOf(v.Question)
	}
	return reflect.TypeOf(q)
}

func (o *outOfCore) recall(q Question) (reduce.Sums, bool) {
	last := o.prefetched[kindOf(q)]
	return last.answer, reflect.DeepEqual(last.question, q)
}

func (s *Set) ask(ctx context.Context, q Question) (reduce.Sums, error) {
	if s.resident != nil {
		answer, err := q.Answer(ctx, s.resident)
		sums, _ := answer.(reduce.Sums)
		return sums, err
	}
	o, q := s.outOfCore, s.viewed(q)
	if answer, ok := o.recall(q); ok {
		return reduce.Sums{Sum: slices.Clone(answer.Sum), Max: slices.Clone(answer.Max)}, nil
	}
	others := slices.DeleteFunc(o.expected, func(other Question) bool { return reflect.DeepEqual(other, q) })
	for _, other := range others {
		delete(o.prefetched, kindOf(other)) // So that the old answer is gone before the new one is made.
	}
	o.expected = nil
	answers, err := o.Ask(ctx, append([]Question{q}, others...)...)
	if err != nil {
		return reduce.Sums{}, err
	}
	for i, other := range others {
		o.prefetched[kindOf(other)] = answered{other, answers[1+i].(reduce.Sums)}
	}
	return answers[0].(reduce.Sums), nil
}

// mean asks a question, and divides its sums by the total weight.
func (s *Set) mean(ctx context.Context, q Question) ([]float64, error) {
	answer, err := s.ask(ctx, q)
	for i := range answer.Sum {
		answer.Sum[i] /= s.Total
	}
	return answer.Sum, err
}
