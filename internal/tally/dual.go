package tally

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/glmx/glmx/internal/parallel"
)

// A Dual is a point of the dual problem: each row's slope at Coef, plus a change δ, which is its
// weight in some Hessian times its move under Step. So Xᵀδ is that Hessian times Step, exactly,
// whichever rows the Hessian drew and wherever it was made.
type Dual struct {
	Hessian Gram // Its Set plays no part.
	Coef    []float64
	Step    []float64 // Nil asks only for what holds under any step, which needs no X.
}

// A DualCost compares the changes δ with the rows' true curvatures h at Coef.
type DualCost struct {
	Quadratic float64 // The mean δ²/h: to second order, twice the loss's part of the duality gap.
	Strain    float64 // The largest |δ|/h, which says how far the second order holds.
	Norm      float64 // The norm of δ, over the total weight.
	// For one output: the largest ratio of a row's weight to h, and the largest weight over the total.
	Excess, Heaviest float64
	// Concave says that some row curves downwards, so that no dual point bounds the loss.
	Concave bool
}

// The places of a Dual's sums, and of its maxima.
const (
	dualQuadratic, dualStrain = iota, iota
	dualSquares, dualConcave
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
		Quadratic: a.Sum[dualQuadratic] / s.Total, Strain: a.Max[dualStrain],
		Norm: math.Sqrt(a.Sum[dualSquares]) / s.Total, Concave: a.Max[dualConcave] > 0,
		Excess: a.Max[dualExcess], Heaviest: a.Max[dualHeaviest] / s.Total,
	}, nil
}

func (q Dual) answer(ctx context.Context, p *Part) (Answer, error) {
	w, err := q.Hessian.recall(ctx, p)
	if err != nil {
		return Answer{}, err
	}
	moves, err := p.moves(ctx, q.Step, w.weights)
	if err != nil {
		return Answer{}, err
	}
	if p.Outputs > 1 {
		eta, err := p.Eta(ctx, q.Coef)
		if err != nil {
			return Answer{}, err
		}
		return p.dualByRuns(ctx, func(a Answer, first, end int) { p.addClassDuals(a, w, eta, moves, first, end) })
	}
	ratios, concave, err := w.overCurvature(ctx, p, q.Coef)
	if err != nil {
		return Answer{}, err
	}
	a, err := p.dualByRuns(ctx, func(a Answer, first, end int) {
		for i := first; i < end; i++ {
			if weight := w.weights[i]; weight != 0 {
				if ratio := math.Abs(ratios[i]); !(ratio <= a.Max[dualExcess] && weight <= a.Max[dualHeaviest]) {
					a.Max[dualExcess], a.Max[dualHeaviest] = max(a.Max[dualExcess], ratio), max(a.Max[dualHeaviest], weight)
				}
				if q.Step != nil && moves[0][i] != 0 {
					a.addChange(weight*moves[0][i], ratios[i]*moves[0][i])
				}
			}
		}
	})
	if concave && err == nil {
		a.Max[dualConcave] = 1
	}
	return a, err
}

// overCurvature returns each weight that is not zero over its row's curvature at coef, or a bound on
// that, and whether any row curves downwards.
func (w weighting) overCurvature(ctx context.Context, p *Part, coef []float64) (ratios []float64, concave bool, err error) {
	if w.eta != nil { // The change in eta bounds that in the curvature, which spares a graph's call for each block.
		eta, err := p.Eta(ctx, coef)
		if err != nil {
			return nil, false, err
		}
		ratios, steepness := eta[0], p.Family.Steepness()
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

// addChange takes in one δ, and its ratio to the curvature.
func (a Answer) addChange(change, ratio float64) {
	a.Sum[dualQuadratic] += change * ratio
	a.Sum[dualSquares] += change * change
	a.Max[dualStrain] = max(a.Max[dualStrain], math.Abs(ratio))
}

// dualByRuns has each core answer for a run of the rows.
func (p *Part) dualByRuns(ctx context.Context, add func(a Answer, first, end int)) (Answer, error) {
	const line = 8 // Keeps the cores' sums off one cache line.
	runs := make([]Answer, min(parallel.Cores(), 1+p.X.Rows*p.Outputs/20_000))
	err := parallel.For(ctx, len(runs), func(_, k int) {
		runs[k] = Answer{Sum: make([]float64, 2, line), Max: make([]float64, 4, line)}
		add(runs[k], k*p.X.Rows/len(runs), (k+1)*p.X.Rows/len(runs))
	})
	for k := 1; err == nil && k < len(runs); k++ {
		Merge(runs[:1], runs[k:k+1])
	}
	return runs[0], err
}

// addClassDuals is for a softmax. Its dual variables are the probabilities p, and its conjugate is
// their entropy, whose curvature is 1/p.
func (p *Part) addClassDuals(a Answer, w weighting, eta, moves [][]float64, first, end int) {
	then, now, shares := make([]float64, p.Outputs), make([]float64, p.Outputs), make([]float64, p.Outputs)
	for i := first; i < end; i++ {
		if w.weights[i] == 0 {
			continue
		}
		logSoftmax(then, w.eta, i)
		logSoftmax(now, eta, i)
		mean := 0.0
		for k, log := range then {
			shares[k] = math.Exp(log)
			mean += shares[k] * moves[k][i]
		}
		for k, share := range shares {
			if move := w.weights[i] * (moves[k][i] - mean); share > 0 && move != 0 {
				a.addChange(share*move, math.Exp(then[k]-now[k])*move/p.Weight[i])
			}
		}
	}
}

func logSoftmax(dst []float64, eta [][]float64, row int) {
	for k := range dst {
		dst[k] = eta[k][row]
	}
	floats.AddConst(-floats.LogSumExp(dst), dst)
}

// minorant returns the weights of the kind [Minorant]. Rows that would add little are left out,
// which keeps it a lower bound.
func (p *Part) minorant(ctx context.Context, coef, shares []float64) ([][]float64, error) {
	eta, err := p.Eta(ctx, coef)
	if err != nil {
		return nil, err
	}
	multiples, logShares := make([]float64, p.X.Rows), make([]float64, len(shares))
	for k, share := range shares {
		logShares[k] = math.Log(share)
	}
	sum, err := p.SumRows(ctx, 1, func(sum []float64, first, end int) {
		logs := make([]float64, len(shares))
		for i := first; i < end; i++ {
			if p.Weight[i] > 0 {
				logSoftmax(logs, eta, i)
				floats.Sub(logs, logShares)
				multiples[i] = p.Weight[i] * math.Exp(slices.Min(logs))
			}
		}
		sum[0] += floats.Sum(multiples[first:end])
	})
	if err == nil && !p.X.HasRareRows() && p.X.Rows > 200*p.X.Columns {
		for i, least := 0, sum[0]/float64(2*len(multiples)); i < len(multiples); i++ {
			if multiples[i] < least {
				multiples[i] = 0
			}
		}
	}
	return [][]float64{multiples}, err
}
