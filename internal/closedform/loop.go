// Package closedform holds the yardsticks for autodiff: the gradient Σ(μ-y)x and the Hessian XᵀWX,
// derived by hand, once as a graph and once as a plain Go loop. No fit uses them.
package closedform

import (
	"context"
	"math"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/parallel"
	"github.com/glmx/glmx/model"
)

// The families that have a closed form here, by their usual names.
const (
	Logistic    = "binomial"
	Poisson     = "poisson"
	Multinomial = "multinomial"
)

// A Loop computes on all cores, a row at a time, so that it reads X once.
type Loop struct {
	Family string
	X      [][]float64
	Y      []float64
}

// row turns eta into the residual μ-y in place, and returns the loss and the first output's curvature.
func (l Loop) row(eta []float64, y float64) (loss, curvature float64) {
	switch z := eta[0]; l.Family {
	case Logistic:
		e := math.Exp(-math.Abs(z))
		small := e / (1 + e) // The lesser of μ and 1-μ.
		if z >= 0 {
			eta[0] = (1 - y) - small
			return z*(1-y) + math.Log1p(e), small / (1 + e)
		}
		eta[0] = small - y
		return math.Log1p(e) - z*y, small / (1 + e)
	case Poisson:
		mu := math.Exp(z)
		eta[0] = mu - y
		return mu - y*z, mu
	}
	model.Softmax(eta)
	loss, curvature = -math.Log(eta[int(y)]), eta[0]*(1-eta[0])
	eta[int(y)]--
	return loss, curvature
}

// mean averages what add puts in a vector of the given length for each row.
func (l Loop) mean(ctx context.Context, coef []float64, length int, add func(sum, x, residual []float64, loss, curvature float64)) ([]float64, error) {
	sums, width := make([][]float64, parallel.Cores()), len(l.X[0])
	err := parallel.For(ctx, len(sums), func(_, part int) {
		sum, eta := make([]float64, length+8), make([]float64, len(coef)/width, len(coef)/width+8)
		for i := part * len(l.X) / len(sums); i < (part+1)*len(l.X)/len(sums); i++ {
			for k := range eta {
				eta[k] = linalg.Dot(l.X[i], coef[k*width:])
			}
			loss, curvature := l.row(eta, l.Y[i])
			add(sum, l.X[i], eta, loss, curvature)
		}
		sums[part] = sum[:length]
	})
	mean := make([]float64, length)
	for _, sum := range sums {
		linalg.Axpy(mean, 1/float64(len(l.X)), sum)
	}
	return mean, err
}

// Gradient returns the mean loss's gradient, by output and then by column. It computes the loss too.
func (l Loop) Gradient(ctx context.Context, coef []float64) ([]float64, error) {
	mean, err := l.mean(ctx, coef, 1+len(coef), func(sum, x, residual []float64, loss, _ float64) {
		sum[0] += loss
		for k, r := range residual {
			linalg.Axpy(sum[1+k*len(x):], r, x)
		}
	})
	return mean[1:], err
}

// Hessian returns the mean loss's Hessian in the first output's coefficients.
func (l Loop) Hessian(ctx context.Context, coef []float64) ([]float64, error) {
	p := len(l.X[0])
	mean, err := l.mean(ctx, coef, p*p, func(sum, x, _ []float64, _, curvature float64) {
		for j, v := range x {
			linalg.Axpy(sum[j*p:], curvature*v, x[:j+1])
		}
	})
	linalg.Matrix{Rows: p, Cols: p, Stride: p, Data: mean}.Mirror()
	return mean, err
}
