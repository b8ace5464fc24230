package solve

import (
	"slices"

	"github.com/glmx/glmx/internal/linalg"
)

// A pair is a step and the change in the gradient over it.
type pair struct{ s, y []float64 }

// A memory is the last few pairs, from which L-BFGS corrects an estimate of the inverse Hessian.
type memory []pair

func (m *memory) add(p pair) {
	const most = 20
	if len(*m) == most {
		*m = slices.Delete(*m, 0, 1)
	}
	*m = append(*m, p)
}

// direction returns -H⁻¹·grad by the two-loop recursion (Nocedal, 1980). Rescale fits the size of
// the first estimate, solve, to the last pair.
func (m memory) direction(grad []float64, solve func([]float64), rescale bool) []float64 {
	d := make([]float64, len(grad))
	linalg.Axpy(d, -1, grad)
	curvature, alpha, last := make([]float64, len(m)), make([]float64, len(m)), -1
	for i, p := range slices.Backward(m) {
		if curvature[i] = linalg.Dot(p.s, p.y); curvature[i] > 0 { // Others would spoil definiteness.
			alpha[i], last = linalg.Dot(p.s, d)/curvature[i], max(last, i)
			linalg.Axpy(d, -alpha[i], p.y)
		}
	}
	solve(d)
	if rescale && last >= 0 {
		hy := slices.Clone(m[last].y)
		solve(hy)
		if size := linalg.Dot(hy, m[last].y); size > 0 {
			scale := curvature[last] / size
			for j := range d {
				d[j] *= scale
			}
		}
	}
	for i, p := range m {
		if curvature[i] > 0 {
			linalg.Axpy(d, alpha[i]-linalg.Dot(p.y, d)/curvature[i], p.s)
		}
	}
	return d
}

// without returns the memory on the coefficients that are not held.
func (m memory) without(held []bool) memory {
	masked := make(memory, len(m))
	for i, p := range m {
		masked[i] = pair{slices.Clone(p.s), slices.Clone(p.y)}
		for j, isHeld := range held {
			if isHeld {
				masked[i].s[j], masked[i].y[j] = 0, 0
			}
		}
	}
	return masked
}
