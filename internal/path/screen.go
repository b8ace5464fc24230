package path

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/optimum"
	"github.com/glmx/glmx/internal/tally"
)

// screen walks a wide dense lasso on copies of the few columns that can enter, for as long as they
// are few. The other columns' conditions are checked at each proof's dual point, for several strengths
// in one pass, and the walk goes back to the first that fails.
func (w *walker) screen(ctx context.Context) error {
	p := w.problem
	if p.net.L1Ratio == 0 || len(p.Params.Predictors) > 1 || !p.CanNarrow() {
		return nil
	}
	coef, grad := p.lasso.Point()
	for width, stalls := 128, 0; w.done < len(w.order); {
		columns, kept := p.rankColumns(coef, grad)
		for width < kept+max(kept, p.X.Columns/40, 64) {
			width *= 2
		}
		if 4*width > p.X.Columns {
			_, err := p.lasso.Start(ctx, coef)
			return err
		}
		var err error
		before := w.done
		columns = slices.Sorted(slices.Values(columns[:min(width, len(columns))]))
		if coef, grad, err = w.walkOn(ctx, columns, width, coef); err != nil {
			return err
		}
		if stalls++; w.done > before {
			stalls = 0
		} else if stalls > 1 { // More columns are on the brink than the copy holds.
			width *= 2
		}
	}
	return nil
}

// rankColumns lists the free columns: those that are in the model, and then the others by how hard they pull.
func (p *Problem) rankColumns(coef, grad []float64) (columns []int, inModel int) {
	pull := make([]float64, len(coef))
	for _, j := range p.Free {
		if pull[j] = math.Abs(grad[j]) / p.net.Weight(j); coef[j] != 0 || !p.isPenalised(j) {
			pull[j], inModel = math.Inf(1), inModel+1
		}
	}
	columns = slices.Clone(p.Free)
	slices.SortFunc(columns, func(a, b int) int { return cmp.Or(cmp.Compare(pull[b], pull[a]), a-b) })
	return columns, inModel
}

// walkOn walks on the given columns until another should enter. It returns the point where it
// stopped, and the gradient there in all columns.
func (w *walker) walkOn(ctx context.Context, columns []int, width int, start []float64) (coef, grad []float64, err error) {
	const batch = 6
	p := w.problem
	narrow, err := p.narrowed(ctx, columns, width, start)
	if err != nil {
		return nil, nil, err
	}
	defer narrow.Set.Free()
	for more := true; more && w.done < len(w.order); {
		var (
			points [][]float64
			norms  []float64
		)
		slopes := linalg.New(batch, p.X.Rows)
		for turn := w.done; more && turn < min(w.done+batch, len(w.order)); turn++ {
			solution, err := narrow.MoveTo(ctx, w.lambdas[w.order[turn]], p.Spec.Options)
			if err != nil {
				return nil, nil, err
			}
			slope, err := narrow.Slopes(ctx, solution.Evaluated)
			if err != nil {
				return nil, nil, err
			}
			copy(slopes.Row(len(points)), slope[0])
			norms = append(norms, solution.DualNorm)
			whole := make([]float64, p.Size())
			linalg.Place(whole, columns, solution.Coef)
			points, solution.Coef = append(points, whole), whole
			if more, err = w.announce(ctx, turn, solution, narrow); err != nil {
				return nil, nil, err
			}
		}
		gradients, err := p.Gradients(ctx, slopes)
		if err != nil {
			return nil, nil, err
		}
		for k, point := range points {
			if p.lambda = w.lambdas[w.order[w.done]]; p.mayEnter(gradients, k, norms[k], columns) {
				return point, gradients.View(0, k, gradients.Rows, 1).Transposed().Row(0), nil
			}
			w.done++
		}
	}
	w.done = len(w.order)
	return nil, nil, nil
}

// mayEnter reports whether a column that was left out could break its optimality condition at a dual
// point that is within a norm of the k-th gradient's.
func (p *Problem) mayEnter(gradients linalg.Matrix, k int, norm float64, columns []int) bool {
	return slices.ContainsFunc(p.Free, func(j int) bool {
		if l1 := p.lambda * p.net.Weight(j) * p.net.L1Ratio; math.Abs(*gradients.At(j, k))+norm*p.ColumnNorm(j) <= l1 {
			return false
		}
		_, kept := slices.BinarySearch(columns, j)
		return !kept
	})
}

// narrowed returns the problem on a copy of some columns, started at coef. The caller frees its set.
func (p *Problem) narrowed(ctx context.Context, columns []int, width int, coef []float64) (*Problem, error) {
	view := tally.Narrow{Columns: columns, Width: width}
	if p.Spec.AnyBackend && !p.Cost.RepaysCompiling(width) {
		view.Backend = backend.Go
	}
	rows, err := p.Through(ctx, view)
	if err != nil {
		return nil, err
	}
	pick := func(all []float64) []float64 {
		return append(linalg.Pick(all, columns), make([]float64, width-len(columns))...)
	}
	n := *p
	n.Problem, n.net.Factor, n.net.Scale = optimum.NewProblem(rows, true), pick(p.net.Factor), pick(p.net.Scale)
	n.ExactUpTo, n.lasso = p.ExactUpTo, newLasso(n.Problem)
	if _, err = n.lasso.Start(ctx, pick(coef)); err != nil {
		rows.Free()
	}
	return &n, err
}
