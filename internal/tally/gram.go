package tally

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/glmx/glmx/internal/cost"
	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/param"
	"github.com/glmx/glmx/internal/reduce"
	"github.com/glmx/glmx/internal/sample"
)

// Gram asks for the mean XᵀWX, in a block for each two predictors.
type Gram struct {
	Weights
	Set   []int   // The coefficients, ascending; for prior weights, the columns.
	Share float64 // About what share of the rows to draw. Zero means all.
	// Lasting says that it will give a [Dual] at many points, so that keeping its eta pays.
	Lasting bool
}

// Gram returns the answer.
func (s *Set) Gram(ctx context.Context, q Gram) (linalg.Matrix, error) {
	means, err := s.mean(ctx, q)
	if err != nil {
		return linalg.Matrix{}, err
	}
	return linalg.FromFlat(means, len(q.Set), len(q.Set)), nil
}

func (q Gram) isOnDevice(p *Resident) bool {
	return p.GramOnDevice() && (q.Kind == Prior || q.Kind == Fisher && q.goWithColumns(p))
}

func (q Gram) isThinned(p *Resident) bool {
	return q.isOnDevice(p) && q.Share > 0 && !p.IsThinned() && !p.X.HasRareRows()
}

// Answer implements [Question].
func (q Gram) Answer(ctx context.Context, p *Resident) (reduce.Answer, error) {
	compute := q.onHost
	if q.isOnDevice(p) {
		compute = q.onDevice
	}
	gram, err := compute(ctx, p)
	if err != nil {
		return nil, err
	}
	return reduce.Sums{Sum: gram.Flat()}, nil
}

func (q Gram) onDevice(ctx context.Context, p *Resident) (linalg.Matrix, error) {
	o, scale := p.Objective, 1.0
	if q.isThinned(p) {
		if p.thinned == nil {
			p.thinned = p.Thinned()
		}
		o, scale = p.thinned, design.ThinPeriod/design.ThinRun
	}
	whole, err := o.DeviceGram(ctx, q.Coef)
	if err != nil {
		return whole, err
	}
	gram := whole.Principal(q.Set)
	floats.Scale(scale, gram.Data)
	gram.Mirror()
	return gram, nil
}

// A weighting is what a Gram matrix made of each row.
type weighting struct {
	of         Gram
	weights    []float64   // Inflated in a sample, and zero outside it. Between predictors they multiply the curvature at eta.
	eta        [][]float64 // For several predictors, or a lasting Hessian under a canonical link.
	curvatures []float64   // The weights before sampling.
	chosen     sample.Sample
}

// weigh returns the weighting that the question's answer uses.
func (q Gram) weigh(ctx context.Context, p *Resident) (w weighting, err error) {
	w = weighting{of: q, weights: p.Weight}
	if q.goWithColumns(p) {
		w.weights, err = q.own(ctx, p)
	}
	if err == nil && (!q.goWithColumns(p) || q.Lasting && p.Likelihood.Canonical) {
		w.eta, err = p.Eta(ctx, q.Coef)
	}
	if err != nil {
		return w, err
	}
	if q.isThinned(p) {
		w.chosen = sample.Systematic(p.X.Rows, design.ThinRun, design.ThinPeriod)
	} else if !q.isOnDevice(p) {
		w.chosen, err = p.draw(ctx, w.weights, q.Share*float64(p.X.Rows))
	}
	w.curvatures, w.weights = w.weights, w.chosen.Weigh(w.weights)
	return w, err
}

// recall is weigh, unless this was the part's last Hessian.
func (q Gram) recall(ctx context.Context, p *Resident) (weighting, error) {
	if w := p.lastHessian; w.of.Kind == q.Kind && w.of.Share == q.Share && slices.Equal(w.of.Coef, q.Coef) {
		return w, nil
	}
	return q.weigh(ctx, p)
}

func (q Gram) onHost(ctx context.Context, p *Resident) (linalg.Matrix, error) {
	w, err := q.weigh(ctx, p)
	if err != nil {
		return linalg.Matrix{}, err
	}
	if q.Kind == Fisher || q.Kind == Observed || q.Kind == ObservedSize {
		p.lastHessian = w
	}
	if !q.goWithColumns(p) {
		return q.inBlocks(ctx, p, w.chosen)
	}
	return p.X.Gram(ctx, w.weights, q.Set)
}

func (q Gram) inBlocks(ctx context.Context, p *Resident, chosen sample.Sample) (h linalg.Matrix, err error) {
	weights, err := q.of(ctx, p)
	if err != nil {
		return h, err
	}
	// Predictor k has Set[start[k]:start[k+1]].
	start := make([]int, len(p.Params.Predictors)+1)
	for k := range start {
		start[k], _ = slices.BinarySearch(q.Set, p.Params.First(k))
	}
	isOneProduct := weights.roots != nil && p.X.Shape.Width == 0 && len(weights.roots) == p.Params.Outputs &&
		cost.PrefersOneProduct(len(q.Set), len(p.Params.ColumnsOf(q.Set)), p.Params.Outputs)
	if !isOneProduct {
		h = linalg.New(len(q.Set), len(q.Set))
	} else if h, err = q.byOneProduct(ctx, p, weights, chosen); err != nil {
		return h, err
	}
	for l := range p.Params.Predictors {
		for k := l; k < len(start)-1 && (k == l || !isOneProduct); k++ {
			down, across := q.Set[start[k]:start[k+1]], q.Set[start[l]:start[l+1]]
			if len(down) == 0 || len(across) == 0 {
				continue
			}
			between, err := weights.between(k, l)
			if err == nil {
				err = p.fillBlock(ctx, h.View(start[k], start[l], len(down), len(across)), down, across, between, chosen)
			}
			if err != nil {
				return h, err
			}
		}
	}
	h.Mirror()
	return h, nil
}

// byOneProduct gets right the blocks between different predictors.
func (q Gram) byOneProduct(ctx context.Context, p *Resident, weights weightsBy, chosen sample.Sample) (linalg.Matrix, error) {
	columns, roots := make([]int, len(q.Set)), make([][]float64, len(q.Set))
	for a, j := range q.Set {
		k, column := p.Params.Locate(j)
		columns[a], roots[a] = column, weights.roots[k]
	}
	return p.X.ScaledGram(ctx, chosen.Weigh(weights.scale), columns, roots)
}

// fillBlock is for some coefficients of one predictor, and some of the same or an earlier one. A scalar's products are cheap, so they take every row.
func (p *Resident) fillBlock(ctx context.Context, block linalg.Matrix, down, across []int, weights []float64, chosen sample.Sample) error {
	if p.Params.Column(across[0]) == param.NoColumn {
		*block.At(0, 0) = floats.Sum(weights)
		return nil
	} else if p.Params.Column(down[0]) == param.NoColumn {
		sums, err := p.X.TransposeTimes(ctx, weights)
		copy(block.Row(0), linalg.Pick(sums, p.Params.ColumnsOf(across)))
		return err
	}
	columns := p.Params.ColumnsOf(slices.Concat(down, across))
	gram, err := p.X.Gram(ctx, chosen.Weigh(weights), columns)
	if err != nil {
		return err
	}
	places := func(coefficients []int) (at []int) {
		for _, j := range coefficients {
			place, _ := slices.BinarySearch(columns, p.Params.Column(j))
			at = append(at, place)
		}
		return at
	}
	own := places(across)
	for a, place := range places(down) {
		copy(block.Row(a), linalg.Pick(gram.Row(place), own))
	}
	return nil
}

type moments struct{ Weights }

func (q moments) Answer(ctx context.Context, p *Resident) (reduce.Answer, error) {
	if !q.goWithColumns(p) && p.Likelihood.Coupling != nil {
		return q.coupled(ctx, p)
	}
	diagonal, err := q.diagonal(ctx, p)
	var sums, squares []float64
	for k := 0; err == nil && k < len(diagonal); k++ {
		var first, second []float64
		if k < p.Params.Outputs {
			first, second, err = p.X.Moments(ctx, diagonal[k])
		} else {
			first = []float64{floats.Sum(diagonal[k])}
			second = first
		}
		sums, squares = append(sums, first...), append(squares, second...)
	}
	return reduce.Sums{Sum: append(sums, squares...)}, err
}

// coupled never holds a weight for each row and predictor.
func (q moments) coupled(ctx context.Context, p *Resident) (reduce.Answer, error) {
	outputs, both := p.Params.Outputs, make([]linalg.Matrix, p.X.Backend.Workers)
	for worker := range both {
		both[worker] = linalg.New(2*outputs, p.X.Columns)
	}
	err := p.EachSlopes(ctx, q.Coef, func(worker int, b *design.Block, slopes linalg.Matrix) {
		for k := range outputs {
			p.Likelihood.Coupling.OwnCurvatures(slopes.Row(k), p.Weight[b.First:])
		}
		p.X.AddMoments(both[worker], both[worker].View(outputs, 0, outputs, p.X.Columns), b, slopes)
	})
	for _, other := range both[1:] {
		both[0].Add(other)
	}
	return reduce.Sums{Sum: both[0].Flat()}, err
}

// Moments returns the mean of wx and of wx² for each coefficient, or for each column under prior weights.
func (s *Set) Moments(ctx context.Context, w Weights) (means, squares []float64, err error) {
	both, err := s.mean(ctx, moments{w})
	return both[:len(both)/2], both[len(both)/2:], err
}

type gramTimes struct {
	Weights
	V []float64
}

func (q gramTimes) Answer(ctx context.Context, p *Resident) (reduce.Answer, error) {
	weights, err := q.own(ctx, p)
	if err != nil {
		return nil, err
	}
	product, err := p.X.GramTimes(ctx, weights, q.V)
	return reduce.Sums{Sum: product}, err
}

// GramTimes returns the mean XᵀWX·v for weights that go with columns, without forming the matrix, and so without its rounding.
func (s *Set) GramTimes(ctx context.Context, w Weights, v []float64) ([]float64, error) {
	return s.mean(ctx, gramTimes{w, v})
}

type hessianTimes struct{ Coef, V []float64 }

func (q hessianTimes) Answer(ctx context.Context, p *Resident) (reduce.Answer, error) {
	product, err := p.HessianTimes(ctx, q.Coef, q.V)
	return reduce.Sums{Sum: product}, err
}

// HessianTimes multiplies v by the objective's exact Hessian at coef.
func (s *Set) HessianTimes(ctx context.Context, coef, v []float64) ([]float64, error) {
	return s.mean(ctx, hessianTimes{coef, v})
}

// ExpectProducts says that [Set.HessianTimes] will be called.
func (s *Set) ExpectProducts() {
	if s.resident != nil {
		s.resident.ExpectProducts()
	}
}
