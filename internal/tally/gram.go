package tally

import (
	"context"
	"slices"

	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/internal/linalg"
)

// Gram asks for the mean XᵀWX, in a block for each two outputs.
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
	return matrixOf(means, len(q.Set), len(q.Set)), nil
}

// GramOnDevice reports whether Gram matrices are known to be made on a GPU.
func (s *Set) GramOnDevice() bool { return s.Resident != nil && s.Resident.GramOnDevice() }

func (q Gram) isOnDevice(p *Part) bool {
	return p.GramOnDevice() && (q.Kind == Prior || q.Kind == Steering && p.Outputs == 1)
}

func (q Gram) isThinned(p *Part) bool {
	return q.isOnDevice(p) && q.Share > 0 && !p.IsThinned() && !p.X.HasRareRows()
}

func (q Gram) answer(ctx context.Context, p *Part) (Answer, error) {
	compute := q.onHost
	if q.isOnDevice(p) {
		compute = q.onDevice
	}
	gram, err := compute(ctx, p)
	if err != nil {
		return Answer{}, err
	}
	return Answer{Sum: flat(gram)}, nil
}

func (q Gram) onDevice(ctx context.Context, p *Part) (linalg.Matrix, error) {
	o, scale := p.Objective, 1.0
	if q.isThinned(p) {
		if p.thinned == nil {
			p.thinned = p.Thinned()
		}
		o, scale, p.thinned.Theta = p.thinned, design.ThinPeriod/design.ThinRun, p.Theta
	}
	whole, err := o.DeviceGram(ctx, q.Coef)
	if err != nil {
		return whole, err
	}
	gram := linalg.New(len(q.Set), len(q.Set))
	for a, i := range q.Set {
		for b, j := range q.Set[:a+1] {
			*gram.At(a, b) = scale * *whole.At(i, j)
		}
	}
	gram.Mirror()
	return gram, nil
}

// A weighting is what a Gram matrix made of each row.
type weighting struct {
	of         Gram
	theta      float64
	weights    []float64   // Inflated in a sample, and zero outside it. Between classes they multiply the curvature at eta.
	eta        [][]float64 // For several outputs, or a lasting Hessian under a canonical link.
	curvatures []float64   // The weights before sampling.
	chosen     sample
}

// weigh returns the weighting that the question's answer uses.
func (q Gram) weigh(ctx context.Context, p *Part) (w weighting, err error) {
	w = weighting{of: q, theta: p.Theta, weights: p.Weight}
	if !q.isBetweenClasses(p) {
		w.weights, err = q.own(ctx, p)
	}
	if err == nil && (q.isBetweenClasses(p) || q.Lasting && p.Family.Canonical()) {
		w.eta, err = p.Eta(ctx, q.Coef)
	}
	if err != nil {
		return w, err
	}
	if q.isThinned(p) {
		w.chosen = thinnedRows(p.X.Rows)
	} else if !q.isOnDevice(p) {
		w.chosen, err = p.draw(ctx, w.weights, q.Share*float64(p.X.Rows))
	}
	w.curvatures, w.weights = w.weights, w.chosen.apply(w.weights)
	return w, err
}

// recall is weigh, unless this was the part's last Hessian.
func (q Gram) recall(ctx context.Context, p *Part) (weighting, error) {
	if w := p.lastHessian; w.of.Kind == q.Kind && w.of.Share == q.Share && w.theta == p.Theta && slices.Equal(w.of.Coef, q.Coef) {
		return w, nil
	}
	return q.weigh(ctx, p)
}

func (q Gram) isBetweenClasses(p *Part) bool {
	return p.Outputs > 1 && q.Kind != Prior && q.Kind != Minorant
}

func (q Gram) onHost(ctx context.Context, p *Part) (linalg.Matrix, error) {
	w, err := q.weigh(ctx, p)
	if err != nil {
		return linalg.Matrix{}, err
	}
	if q.Kind == Steering || q.Kind == Observed || q.Kind == ObservedSize {
		p.lastHessian = w
	}
	if q.isBetweenClasses(p) {
		return q.inBlocks(ctx, p, w.chosen)
	}
	return p.X.Gram(ctx, w.weights, q.Set)
}

// ColumnsOf returns the columns that the given coefficients belong to, ascending.
func ColumnsOf(x *design.Layout, coefficients []int) []int {
	columns := make([]int, len(coefficients))
	for a, j := range coefficients {
		columns[a] = j % x.Columns
	}
	slices.Sort(columns)
	return slices.Compact(columns)
}

func (q Gram) inBlocks(ctx context.Context, p *Part, chosen sample) (h linalg.Matrix, err error) {
	weights, err := q.of(ctx, p)
	if err != nil {
		return h, err
	}
	h, columns := linalg.New(len(q.Set), len(q.Set)), ColumnsOf(&p.X.Layout, q.Set)
	// Output k has Set[start[k]:start[k+1]], and each of those is at some position among columns.
	start, position := make([]int, p.Outputs+1), make([]int, len(q.Set))
	for k := range start {
		start[k], _ = slices.BinarySearch(q.Set, k*p.X.Columns)
	}
	for a, j := range q.Set {
		position[a], _ = slices.BinarySearch(columns, j%p.X.Columns)
	}
	for l := range p.Outputs {
		if start[l] == start[l+1] {
			continue
		}
		byOutput, err := weights(l)
		for k := l; k < p.Outputs && err == nil; k++ {
			var gram linalg.Matrix
			if gram, err = p.X.Gram(ctx, chosen.apply(byOutput[k]), columns); err != nil {
				break
			}
			for a := start[k]; a < start[k+1]; a++ {
				for b := start[l]; b < start[l+1]; b++ {
					*h.At(a, b) = *gram.At(position[a], position[b])
				}
			}
		}
		if err != nil {
			return h, err
		}
	}
	h.Mirror()
	return h, nil
}

type moments struct{ Weights }

func (q moments) answer(ctx context.Context, p *Part) (a Answer, err error) {
	byOutput, err := q.diagonal(ctx, p)
	if err != nil {
		return a, err
	}
	for _, weights := range byOutput {
		sums, squares, err := p.X.Moments(ctx, weights)
		if err != nil {
			return a, err
		}
		a.Sum = append(append(a.Sum, sums...), squares...)
	}
	return a, nil
}

// Moments returns the mean of wx and of wx² for each coefficient, or for each column under prior weights.
func (s *Set) Moments(ctx context.Context, w Weights) (means, squares []float64, err error) {
	both, err := s.mean(ctx, moments{w})
	for pair := range slices.Chunk(both, 2*s.X.Columns) {
		means, squares = append(means, pair[:s.X.Columns]...), append(squares, pair[s.X.Columns:]...)
	}
	return means, squares, err
}

type gramTimes struct {
	Weights
	V []float64
}

func (q gramTimes) answer(ctx context.Context, p *Part) (Answer, error) {
	weights, err := q.own(ctx, p)
	if err != nil {
		return Answer{}, err
	}
	product, err := p.X.GramTimes(ctx, weights, q.V)
	return Answer{Sum: product}, err
}

// GramTimes returns the mean XᵀWX·v for one output, without forming the matrix, and so without its rounding.
func (s *Set) GramTimes(ctx context.Context, w Weights, v []float64) ([]float64, error) {
	return s.mean(ctx, gramTimes{w, v})
}

type hessianTimes struct{ Coef, V []float64 }

func (q hessianTimes) answer(ctx context.Context, p *Part) (Answer, error) {
	product, err := p.HessianTimes(ctx, q.Coef, q.V)
	return Answer{Sum: product}, err
}

// HessianTimes multiplies v by the objective's exact Hessian at coef.
func (s *Set) HessianTimes(ctx context.Context, coef, v []float64) ([]float64, error) {
	return s.mean(ctx, hessianTimes{coef, v})
}

// ExpectProducts says that [Set.HessianTimes] will be called.
func (s *Set) ExpectProducts() {
	if s.Resident != nil {
		s.Resident.ExpectProducts()
	}
}
