package optimum

import (
	"context"
	"fmt"
	"runtime"
	"slices"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/memory"
)

// CheckMatrix refuses when so many square matrices of the given order would not fit in memory.
func CheckMatrix(order int, copies float64, purpose, remedy string) error {
	if order > 2000 {
		runtime.GC() // So that the last such matrix is gone before the next is made.
	}
	return memory.Check(8*float64(order)*float64(order)*copies, fmt.Sprintf("%s needs a %d × %d matrix, which", purpose, order, order), remedy)
}

func (p *Problem) hessian(ctx context.Context, coef []float64, set []int, rows int) (linalg.Matrix, error) {
	if err := CheckMatrix(len(set), 1.2, "this solver", "add a penalty with --lambda, and use --solver auto"); err != nil {
		return linalg.Matrix{}, err
	}
	if p.Outputs > 1 {
		return p.blockHessian(ctx, coef, set, rows)
	}
	if p.GramOnDevice() {
		return p.deviceGram(ctx, coef, set, rows > 0)
	}
	curvature, err := p.steering(ctx, coef, 0)
	if err != nil {
		return linalg.Matrix{}, err
	}
	inflation, err := p.draw(ctx, curvature[0], rows)
	if err != nil {
		return linalg.Matrix{}, err
	}
	return p.gram(ctx, curvature[0], inflation, set)
}

// gram returns XᵀWX/Total. A sample's inflation, if not nil, multiplies the weights.
func (p *Problem) gram(ctx context.Context, weights []float64, inflation sample, columns []int) (linalg.Matrix, error) {
	if inflation != nil {
		weights = inflation.apply(weights)
	}
	gram, err := p.X.Gram(ctx, weights, columns)
	for i := range gram.Data {
		gram.Data[i] /= p.Total
	}
	return gram, err
}

// deviceGram is the Gram matrix from a GPU, weighted by the curvature at coef if that is not nil.
func (p *Problem) deviceGram(ctx context.Context, coef []float64, columns []int, sampled bool) (linalg.Matrix, error) {
	o := p.Objective
	if sampled && !p.rough && !p.X.HasRareRows() {
		var err error
		if o, err = p.thinned(ctx); err != nil {
			return linalg.Matrix{}, err
		}
	}
	whole, err := o.DeviceGram(ctx, coef)
	if err != nil {
		return whole, err
	}
	gram := linalg.New(len(columns), len(columns))
	for a, i := range columns {
		for b, j := range columns[:a+1] {
			*gram.At(a, b) = *whole.At(i, j)
		}
	}
	gram.Mirror()
	return gram, nil
}

func (p *Problem) blockHessian(ctx context.Context, coef []float64, set []int, rows int) (linalg.Matrix, error) {
	inflation, err := p.draw(ctx, p.Weight, rows)
	if err != nil {
		return linalg.Matrix{}, err
	}
	h, err := p.blockGram(ctx, set, inflation, func(l int) ([][]float64, error) { return p.steering(ctx, coef, l) })
	if err == nil {
		p.pinIntercepts(h, set)
	}
	return h, err
}

// BlockGram assembles, on the free coefficients, the mean Gram matrix for each two outputs k and l,
// whose weights by row are weights(l)[k].
func (p *Problem) BlockGram(ctx context.Context, weights func(l int) ([][]float64, error)) (linalg.Matrix, error) {
	return p.blockGram(ctx, p.Free, nil, weights)
}

func (p *Problem) blockGram(ctx context.Context, set []int, inflation sample, weights func(l int) ([][]float64, error)) (linalg.Matrix, error) {
	h, columns := linalg.New(len(set), len(set)), p.columnsOf(set)
	// Output k has set[start[k]:start[k+1]], and each of those is at some position among columns.
	start, position := make([]int, p.Outputs+1), make([]int, len(set))
	for k := range start {
		start[k], _ = slices.BinarySearch(set, k*p.X.Columns)
	}
	for a, j := range set {
		position[a], _ = slices.BinarySearch(columns, j%p.X.Columns)
	}
	for l := range p.Outputs {
		if start[l] == start[l+1] {
			continue
		}
		byOutput, err := weights(l)
		for k := l; k < p.Outputs && err == nil; k++ {
			var gram linalg.Matrix
			if gram, err = p.gram(ctx, byOutput[k], inflation, columns); err != nil {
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

// pinIntercepts gives curvature to the one direction that has none when every class has an
// intercept: moving them all alike. The gradient along it is zero, so no step changes.
func (p *Problem) pinIntercepts(h linalg.Matrix, set []int) {
	var at []int
	for a, j := range set {
		if p.isIntercept(j) {
			at = append(at, a)
		}
	}
	if len(at) < p.Outputs {
		return
	}
	pin := *h.At(at[0], at[0]) / float64(p.Outputs)
	for _, a := range at {
		for _, b := range at {
			*h.At(a, b) += pin
		}
	}
}
