// Package tally is all that a fit may ask of its rows. Each question has an answer that adds up over
// parts, so the same solver serves rows in memory, on a disk, and on other machines.
package tally

import (
	"context"
	"reflect"
	"slices"

	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/internal/objective"
	"github.com/glmx/glmx/model/family"
)

// A Set is the rows of a fit. It is for one goroutine at a time. Its objective is the weighted mean
// of half the unit deviance, and coefficients come as one run of X.Columns values for each output.
type Set struct {
	Census
	X       *design.Layout
	Family  *family.Spec
	Outputs int
	Meter   *objective.Meter

	// Resident holds the rows if they are in memory. Otherwise each question is a trip through them.
	Resident *Part

	theta  float64
	trips  *trips
	view   View
	sample *Part
}

// Lanes is the most parts that one machine asks at once.
const Lanes = 3

// Far rows are those that are not in memory.
type Far interface {
	// Ask makes one trip through the rows, and counts it as a pass if it reads X.
	Ask(ctx context.Context, batch Batch) ([]Answer, error)
	// Cost is about how many nanoseconds of one core a trip takes for each row, before any computing.
	Cost() float64
}

// trips lets questions that will be needed ride along with one that is.
type trips struct {
	Far
	expected []Question
	known    map[reflect.Type]known // The last of each kind.
}

type known struct {
	question Question
	answer   Answer
}

// InMemory returns the set of one part's rows, and takes over the part.
func InMemory(ctx context.Context, p *Part) (*Set, error) {
	s := &Set{X: &p.X.Layout, Family: p.Family, Outputs: p.Outputs, Meter: p.Meter, Resident: p}
	if err := s.SetTheta(ctx, p.Theta); err != nil {
		s.Free()
		return nil, err
	}
	return s, nil
}

// Afar returns the set of rows that are not in memory, and takes over a uniform sample of them, which may be nil.
func Afar(ctx context.Context, rows Far, x *design.Layout, f *family.Spec, outputs int, sample *Part, meter *objective.Meter) (*Set, error) {
	s := &Set{X: x, Family: f, Outputs: outputs, Meter: meter, sample: sample, trips: &trips{Far: rows, known: map[reflect.Type]known{}}}
	if err := s.SetTheta(ctx, f.Theta); err != nil {
		s.Free()
		return nil, err
	}
	return s, nil
}

// Free releases what the set holds on the backend. A nil one is fine.
func (s *Set) Free() {
	if s != nil {
		s.Resident.Free()
		s.sample.Free()
	}
}

// Size is the number of coefficients.
func (s *Set) Size() int { return s.Outputs * s.X.Columns }

// Theta is the family's shape parameter.
func (s *Set) Theta() float64 { return s.theta }

// SetTheta changes the shape parameter, and with it the census.
func (s *Set) SetTheta(ctx context.Context, theta float64) error {
	if s.theta = theta; s.trips != nil {
		clear(s.trips.known)
	}
	answer, err := s.ask(ctx, census{})
	if err == nil {
		s.Census = censusOf(answer)
	}
	return err
}

// TripCost is [Far.Cost], or zero for rows in memory.
func (s *Set) TripCost() float64 {
	if s.trips == nil {
		return 0
	}
	return s.trips.Cost()
}

// Expect says that a question will soon be asked, so that the next trip answers it too.
func (s *Set) Expect(q Question) {
	if s.trips != nil {
		if _, ok := s.trips.recall(s.viewed(q)); !ok {
			s.trips.expected = append(s.trips.expected, s.viewed(q))
		}
	}
}

func (s *Set) viewed(q Question) Question {
	if s.view == nil {
		return q
	}
	return viewed{s.view, q}
}

func (t *trips) recall(q Question) (Answer, bool) {
	k := t.known[reflect.TypeOf(q)]
	return k.answer, reflect.DeepEqual(k.question, q)
}

func (s *Set) ask(ctx context.Context, q Question) (Answer, error) {
	if s.Resident != nil {
		s.Resident.Theta = s.theta
		return q.answer(ctx, s.Resident)
	}
	t, q := s.trips, s.viewed(q)
	if answer, ok := t.recall(q); ok {
		return Answer{Sum: slices.Clone(answer.Sum), Max: slices.Clone(answer.Max)}, nil
	}
	others := slices.DeleteFunc(t.expected, func(other Question) bool { return reflect.DeepEqual(other, q) })
	for _, other := range others {
		delete(t.known, reflect.TypeOf(other)) // So that the old answer is gone before the new one is made.
	}
	t.expected = nil
	answers, err := t.Ask(ctx, Batch{s.theta, append([]Question{q}, others...)})
	if err != nil {
		return Answer{}, err
	}
	for i, other := range others {
		t.known[reflect.TypeOf(other)] = known{other, answers[1+i]}
	}
	return answers[0], nil
}

// mean asks a question, and divides its sums by the total weight.
func (s *Set) mean(ctx context.Context, q Question) ([]float64, error) {
	answer, err := s.ask(ctx, q)
	for i := range answer.Sum {
		answer.Sum[i] /= s.Total
	}
	return answer.Sum, err
}
