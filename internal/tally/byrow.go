package tally

import (
	"context"
	"maps"
	"math"
	"slices"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/objective"
	"github.com/glmx/glmx/internal/reduce"
)

// byRow answers with vectors that have a value for each row. Those of parts merge by being laid end to end, so
// they take memory for all the rows wherever those are.
func (p *Resident) byRow(vectors ...[]float64) reduce.Sums {
	a := reduce.Sums{Max: []float64{float64(len(vectors))}, Groups: map[uint64][]float64{}}
	for k, vector := range vectors {
		a.Groups[uint64(p.First*len(vectors)+k)] = vector
	}
	return a
}

func (s *Set) byRow(ctx context.Context, q Question) ([][]float64, error) {
	a, err := s.ask(ctx, q)
	if err != nil {
		return nil, err
	}
	vectors := make([][]float64, int(a.Max[0]))
	for i, key := range slices.Sorted(maps.Keys(a.Groups)) {
		if k := i % len(vectors); i == k {
			vectors[k] = slices.Clip(a.Groups[key])
		} else {
			vectors[k] = append(vectors[k], a.Groups[key]...)
		}
	}
	return vectors, nil
}

type responses struct{}

func (responses) Answer(_ context.Context, p *Resident) (reduce.Answer, error) {
	return p.byRow(p.Y, p.Weight), nil
}

// Responses returns each row's, and its weight. They are only to be read.
func (s *Set) Responses(ctx context.Context) (y, weight []float64, err error) {
	both, err := s.byRow(ctx, responses{})
	if err != nil {
		return nil, nil, err
	}
	return both[0], both[1], nil
}

type eta struct{ Coef, Also []float64 }

func (q eta) Answer(ctx context.Context, p *Resident) (reduce.Answer, error) {
	vectors, err := p.Eta(ctx, q.Coef)
	if err != nil || q.Also == nil {
		return p.byRow(vectors...), err
	}
	product, err := p.X.Times(ctx, q.Also)
	return p.byRow(append(vectors, product)...), err
}

// Eta returns each output's linear predictor, also in rows with no weight; and then X times another vector, unless that is nil.
func (s *Set) Eta(ctx context.Context, coef, also []float64) ([][]float64, error) {
	return s.byRow(ctx, eta{coef, also})
}

// Residuals describe each row of a model with one predictor, or one copy of it if it has a frequency. One with no weight has NaN.
type Residuals struct{ Deviance, Pearson, Leverage []float64 }

type residuals struct {
	Coef []float64
	Root linalg.Matrix
}

func (q residuals) Answer(ctx context.Context, p *Resident) (reduce.Answer, error) {
	pearson, curvatures, err := p.slopesAndCurvatures(ctx, q.Coef)
	if err != nil {
		return nil, err
	}
	losses, err := p.ByRow(ctx, q.Coef, objective.Loss, 0)
	if err != nil {
		return nil, err
	}
	eta, err := p.Eta(ctx, q.Coef)
	if err != nil {
		return nil, err
	}
	leverage, err := p.leverage(ctx, q.Coef, q.Root)
	if err != nil {
		return nil, err
	}
	deviance := losses[0]
	for i, w := range p.Weight {
		times, sign := p.frequency(i), p.Y[i]-p.Likelihood.Link.Mean(eta[0][i])
		if pearson[i] != 0 {
			pearson[i] = math.Copysign(pearson[i]/math.Sqrt(curvatures[i]*times), sign)
		}
		deviance[i], leverage[i] = math.Copysign(math.Sqrt(max(0, 2*deviance[i]/times)), sign), leverage[i]/times
		if w == 0 {
			deviance[i], pearson[i], leverage[i] = math.NaN(), math.NaN(), math.NaN()
		}
	}
	return p.byRow(deviance, pearson, leverage), nil
}

// Residuals returns them at coef. Root is as in [Weights].
func (s *Set) Residuals(ctx context.Context, coef []float64, root linalg.Matrix) (Residuals, error) {
	v, err := s.byRow(ctx, residuals{coef, root})
	if err != nil {
		return Residuals{}, err
	}
	return Residuals{v[0], v[1], v[2]}, nil
}
