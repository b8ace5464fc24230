package solve

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/glmx/glmx/internal/linalg"
)

// A pair is a step and the change in the gradient over it.
type pair struct{ s, y []float64 }

// A history is the last few pairs, from which L-BFGS corrects an estimate of the inverse Hessian.
type history []pair

// mostPairs is how many to keep for so many coefficients: 20, or as few as 5 where memory is short.
func mostPairs(room float64, size int) int {
	return int(min(20, 5+room/float64(16*size)))
}

func (m *history) add(room float64, p pair) {
	if len(*m) >= mostPairs(room, len(p.s)) {
		*m = slices.Delete(*m, 0, 1)
	}
	*m = append(*m, p)
}

// direction returns -H⁻¹·grad by the two-loop recursion (Nocedal, 1980). Rescale fits the size of
// the first estimate, solve, to the last pair.
func (m history) direction(grad []float64, solve func([]float64), rescale bool) []float64 {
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
		y := m[last].y
		hy := slices.Clone(y)
		solve(hy)
		if size := linalg.Dot(hy, y); size > 0 {
			floats.Scale(curvature[last]/size, d)
		}
	}
	for i, p := range m {
		if curvature[i] > 0 {
			linalg.Axpy(d, alpha[i]-linalg.Dot(p.y, d)/curvature[i], p.s)
		}
	}
	return d
}
