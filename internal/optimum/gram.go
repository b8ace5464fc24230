package optimum

import (
	"context"
	"fmt"
	"math"
	"runtime"
	"slices"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/memory"
	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/internal/solve"
	"github.com/glmx/glmx/internal/tally"
)

// CheckMatrix refuses when so many square matrices of the given order would not fit in memory.
func (p *Problem) CheckMatrix(order int, copies float64, purpose string, remedy setting.Phrase) error {
	if order > 2000 {
		runtime.GC() // So that the last such matrix is gone before the next is made.
	}
	return p.X.Memory.Check(8*float64(order)*float64(order)*copies, fmt.Sprintf("%s needs a %d × %d matrix, which", purpose, order, order), remedy)
}

// LargestMatrix is the order of the largest Hessian that a limit on memory allows.
func (p *Problem) LargestMatrix() int { return int(math.Sqrt(min(p.X.Memory.Room(), 1e18) / 10)) }

// A plan is how a Hessian will be made, and at what price.
type plan struct {
	rows  int     // About how many are sampled; zero for all.
	cost  float64 // In passes. Zero says that it is best made during every pass through far rows.
	rides bool    // It is cheap enough to make during a pass on a guess.
}

// planHessian prices a Hessian of so many coefficients in so many columns. The constants are the
// nanoseconds that each kind of work takes on a core; only their ratios matter.
func (p *Problem) planHessian(coefficients, columns int, exact bool) plan {
	x, outputs := p.X, float64(p.Outputs)
	n, dense, size := float64(x.Rows), float64(min(x.Shape.Dense, columns)), float64(coefficients)
	pass := n*(10*outputs+0.7*float64(x.Shape.Dense)*max(1, outputs/3)+5*x.Indexed*outputs+p.TripCost()) + 40_000
	perRow := outputs * (outputs + 1) / 2 * (dense*dense/40 + 1.5*dense + x.Indexed*(dense+x.Indexed/2))
	if p.GramOnDevice() && p.Outputs == 1 {
		perRow = pass / n * (1 + dense/64)
	}
	// The excess falls by about coefficients/rows in each pass, so more rows soon stop paying.
	rows := max(3*size, min(1000*size, pass/perRow, n/6), 4096)
	cheap := pass
	if p.Resident == nil { // But here a pass saved is a trip saved, and an exact one comes with every pass.
		rows, cheap = max(rows, pass/perRow/16), pass/3
	}
	sampled := int(rows)
	if exact || rows > n/3 || n*perRow < cheap {
		rows, sampled = n, 0
	}
	cost := (rows*perRow + size*size*size/90 + 12*n*outputs*outputs) / pass
	if p.Resident != nil {
		return plan{rows: sampled, cost: cost}
	}
	rides := cost <= 2 && 8*size*size < memory.Negligible/4
	if rides && sampled == 0 && (cost < 0.5 || p.Exact) {
		return plan{0, 0, true}
	}
	return plan{sampled, cost + 1, rides}
}

// A rider has a Hessian made during a pass through far rows, when the solver is likely to want one there.
type rider struct {
	plan
	at []float64 // Of the last.
}

func (r *rider) board(p *Problem, coef []float64) {
	if r.at != nil && r.cost > 0 && p.Reach(linalg.Difference(coef, r.at)) <= solve.ReachStale {
		return
	}
	r.at = slices.Clone(coef)
	p.Expect(p.hessianQuestion(tally.Steering, r.at, p.Free, r.rows))
}

// hessianQuestion asks for a Hessian on a set of coefficients from about so many rows, or from all.
func (p *Problem) hessianQuestion(kind tally.Kind, coef []float64, set []int, rows int) tally.Gram {
	return tally.Gram{Weights: tally.Weights{Kind: kind, Coef: coef}, Set: set, Share: float64(rows) / float64(p.X.Rows)}
}

func (p *Problem) hessian(ctx context.Context, q tally.Gram) (linalg.Matrix, error) {
	if err := p.CheckMatrix(len(q.Set), 1.2, "this solver", "add a penalty with {Config.Lambda}, and use {Config.Solver auto}"); err != nil {
		return linalg.Matrix{}, err
	}
	h, err := p.Gram(ctx, q)
	if err == nil && p.Outputs > 1 {
		p.pinIntercepts(h, q.Set)
	}
	return h, err
}

// plainGram returns the Gram matrix under the rows' own weights, from about so many of them, or from all.
func (p *Problem) plainGram(ctx context.Context, columns []int, rows int) (linalg.Matrix, error) {
	if rows > p.X.Rows/3 {
		rows = 0
	}
	return p.Gram(ctx, tally.Gram{Set: columns, Share: float64(rows) / float64(p.X.Rows)})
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
