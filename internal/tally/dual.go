package tally

import (
	"context"
	"math"
	"slices"

	"github.com/glmx/glmx/internal/parallel"
	"github.com/glmx/glmx/internal/reduce"
)

// A Dual is a point of the dual problem: each row's slope at Coef, plus a change δ, which is its
// weight in some Hessian times its move under Step. So Xᵀδ is that Hessian times Step, exactly,
// whichever rows the Hessian drew and wherever it was made. It is for one predictor, or for a likelihood with a coupling.
type Dual struct {
	Hessian Gram // Its Set plays no part.
	Coef    []float64
	Step    []float64 // Nil asks only for what holds under any step, which needs no X.
}

// A DualCost compares the changes δ with the rows' true curvatures h at Coef.
type DualCost struct {
	Quadratic float64 // The mean δ²/h: to second order, twice the loss's part of the duality gap.
	Largest   float64 // The largest |δ|/h, which says how far the second order holds.
	Norm      float64 // The norm of δ, over the total weight.
	// For one predictor: the largest ratio of a row's weight to h, and the largest weight over the total.
	Excess, Heaviest float64
	// Nonconvex says that some row curves downwards, so that no dual point bounds the loss.
	Nonconvex bool
}

// The places of a Dual's sums, and of its maxima.
const (
	dualQuadratic, dualLargest = iota, iota
	dualSquares, dualNonconvex
	_, dualExcess
	_, dualHeaviest
)

// DualCost returns the answer.
func (s *Set) DualCost(ctx context.Context, q Dual) (DualCost, error) {
	a, err := s.ask(ctx, q)
	if err != nil {
		return DualCost{}, err
	}
	return DualCost{
		Quadratic: a.Sum[dualQuadratic] / s.Total, Largest: a.Max[dualLargest],
		Norm: math.Sqrt(a.Sum[dualSquares]) / s.Total, Nonconvex: a.Max[dualNonconvex] > 0,
		Excess: a.Max[dualExcess], Heaviest: a.Max[dualHeaviest] / s.Total,
	}, nil
}

// Answer implements [Question].
func (q Dual) Answer(ctx context.Context, p *Resident) (reduce.Answer, error) {
	w, err := q.Hessian.recall(ctx, p)
	if err != nil {
		return nil, err
	}
	moves, err := p.moves(ctx, q.Step, w.weights)
	if err != nil {
		return nil, err
	}
	if p.Likelihood.Coupling != nil {
		eta, err := p.Eta(ctx, q.Coef)
		if err != nil {
			return nil, err
		}
		return p.dualByRuns(ctx, func(a reduce.Sums, first, end int) { p.addCoupledDuals(a, w, eta, moves, first, end) })
	}
	ratios, nonconvex, err := w.overCurvature(ctx, p, q.Coef)
	if err != nil {
		return nil, err
	}
	a, err := p.dualByRuns(ctx, func(a reduce.Sums, first, end int) {
		for i := first; i < end; i++ {
			if weight := w.weights[i]; weight != 0 {
				if ratio := math.Abs(ratios[i]); !(ratio <= a.Max[dualExcess] && weight <= a.Max[dualHeaviest]) {
					a.Max[dualExcess], a.Max[dualHeaviest] = max(a.Max[dualExcess], ratio), max(a.Max[dualHeaviest], weight)
				}
				if q.Step != nil && moves[0][i] != 0 {
					change, ratio := weight*moves[0][i], ratios[i]*moves[0][i]
					addCost(a, change*ratio, change*change, math.Abs(ratio))
				}
			}
		}
	})
	if nonconvex && err == nil {
		a.Max[dualNonconvex] = 1
	}
	return a, err
}

// overCurvature returns each weight that is not zero over its row's curvature at coef, or a bound on
// that, and whether any row curves downwards.
func (w weighting) overCurvature(ctx context.Context, p *Resident, coef []float64) (ratios []float64, nonconvex bool, err error) {
	if w.eta != nil { // The change in eta bounds that in the curvature, which spares a graph's call for each block.
		eta, err := p.Eta(ctx, coef)
		if err != nil {
			return nil, false, err
		}
		ratios, steepness := eta[0], p.Likelihood.Steepness
		_, err = p.SumRows(ctx, 0, func(_ []float64, first, end int) {
			for i := first; i < end; i++ {
				if w.weights[i] != 0 {
					ratios[i] = w.weights[i] / w.curvatures[i] * expBound(steepness*math.Abs(ratios[i]-w.eta[0][i]))
				}
			}
		})
		return ratios, false, err
	}
	if w.of.Kind == Observed && slices.Equal(w.of.Coef, coef) {
		ratios = slices.Clone(w.curvatures)
	} else if ratios, err = (Weights{Kind: Observed, Coef: coef}).own(ctx, p); err != nil {
		return nil, false, err
	}
	top, lowest := 0.0, 0.0
	for i, h := range ratios {
		if h > top {
			top = h
		} else if h < lowest {
			lowest = h
		}
		if weight := w.weights[i]; weight != 0 {
			ratios[i] = weight / h
		}
	}
	return ratios, lowest < -1e-12*top, nil // Less is rounding, in a tail.
}

// expBound is never below exp(x), for x from zero up, and is quicker.
func expBound(x float64) float64 {
	if x <= 1 {
		return 1 + x*(1+x*(0.5+0.22*x))
	}
	return math.Exp(x)
}

// addCost takes in one row's δᵀH⁻¹δ, δᵀδ and largest |H⁻¹δ|.
func addCost(a reduce.Sums, quadratic, squares, largest float64) {
	a.Sum[dualQuadratic] += quadratic
	a.Sum[dualSquares] += squares
	a.Max[dualLargest] = max(a.Max[dualLargest], largest)
}

// dualByRuns has each core answer for a run of the rows.
func (p *Resident) dualByRuns(ctx context.Context, add func(a reduce.Sums, first, end int)) (reduce.Sums, error) {
	const line = 8 // Keeps the cores' sums off one cache line.
	runs := make([]reduce.Sums, min(parallel.Cores(), 1+p.X.Rows*p.Params.Outputs/20_000))
	err := parallel.For(ctx, len(runs), func(_, k int) {
		runs[k] = reduce.Sums{Sum: make([]float64, 2, line), Max: make([]float64, 4, line)}
		add(runs[k], k*p.X.Rows/len(runs), (k+1)*p.X.Rows/len(runs))
	})
	for k := 1; err == nil && k < len(runs); k++ {
		runs[0].Merge(runs[k])
	}
	return runs[0], err
}

func (p *Resident) addCoupledDuals(a reduce.Sums, w weighting, eta, moves [][]float64, first, end int) {
	then, now, move := make([]float64, len(eta)), make([]float64, len(eta)), make([]float64, len(eta))
	for i := first; i < end; i++ {
		if weight := w.weights[i]; weight != 0 {
			quadratic, squares, largest := p.Likelihood.Coupling.DualCost(rowOf(then, w.eta, i), rowOf(now, eta, i), rowOf(move, moves, i))
			inflation := weight / p.Weight[i]
			addCost(a, weight*inflation*quadratic, weight*weight*squares, inflation*largest)
		}
	}
}
