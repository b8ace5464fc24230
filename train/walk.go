package train

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/objective"
	"github.com/glmx/glmx/internal/optimum"
	"github.com/glmx/glmx/internal/solve"
	"github.com/glmx/glmx/internal/tally"
)

// A visitor is given the solution at lambdas[i] and its mean deviance on held-out rows, if there
// are any, and says whether to go on. If screening proves to have missed a column, it is called
// again for the same i.
type visitor func(i int, solution solve.Result, heldOut float64) (more bool, err error)

// A walker solves a problem from the strongest penalty to the weakest.
type walker struct {
	*job
	problem *penalised
	lambdas []float64
	order   []int
	done    int // Of order.
	stage   string
	visit   visitor
}

func (j *job) walk(ctx context.Context, p *penalised, lambdas []float64, stage string, visit visitor) error {
	w := &walker{job: j, problem: p, lambdas: lambdas, order: make([]int, len(lambdas)), stage: stage, visit: visit}
	for i := range w.order {
		w.order[i] = i
	}
	slices.SortStableFunc(w.order, func(a, b int) int { return cmp.Compare(lambdas[b], lambdas[a]) })
	p.Patience = float64(len(lambdas)) / 4
	if err := w.screen(ctx); err != nil {
		return err
	}
	for ; w.done < len(w.order); w.done++ {
		solution, err := p.moveTo(ctx, lambdas[w.order[w.done]], w.options())
		if err != nil {
			return err
		}
		if more, err := w.announce(ctx, w.done, solution, p); !more || err != nil {
			return err
		}
	}
	return nil
}

func (w *walker) announce(ctx context.Context, turn int, solution solve.Result, p *penalised) (bool, error) {
	w.report(Progress{Stage: w.stage, Done: turn + 1, Total: len(w.order), Objective: solution.Objective})
	if p.test == nil {
		return w.visit(w.order[turn], solution, 0)
	}
	value, err := p.ValueOn(ctx, p.test, solution.Evaluated)
	if err != nil {
		return false, err
	}
	return w.visit(w.order[turn], solution, 2*value)
}

// screen walks a wide dense lasso on copies of the few columns that can enter, for as long as they
// are few. The other columns' conditions are checked at each proof's dual point, for several strengths
// in one trip through the data, and the walk goes back to the first that fails.
func (w *walker) screen(ctx context.Context) error {
	p := w.problem
	if p.l1Ratio == 0 || p.Outputs > 1 || p.X.Shape.Width > 0 || p.Resident == nil || p.Resident.X.Backend.Remote() {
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
func (p *penalised) rankColumns(coef, grad []float64) (columns []int, inModel int) {
	pull := make([]float64, len(coef))
	for _, j := range p.Free {
		if pull[j] = math.Abs(grad[j]) / (p.factor[j] * p.scale[j]); coef[j] != 0 || !p.isPenalised(j) {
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
	narrow, free, err := w.narrowed(ctx, columns, width, start)
	if err != nil {
		return nil, nil, err
	}
	defer free()
	for more := true; more && w.done < len(w.order); {
		var (
			points [][]float64
			norms  []float64
		)
		slopes := linalg.New(batch, p.X.Rows)
		for turn := w.done; more && turn < min(w.done+batch, len(w.order)); turn++ {
			solution, err := narrow.moveTo(ctx, w.lambdas[w.order[turn]], w.options())
			if err != nil {
				return nil, nil, err
			}
			slope, err := narrow.Resident.ByRow(ctx, solution.Evaluated, objective.Slope, 0)
			if err != nil {
				return nil, nil, err
			}
			linalg.Axpy(slopes.Row(len(points)), 1/p.Total, slope[0])
			norms = append(norms, solution.DualNorm)
			whole := make([]float64, p.Size())
			for a, j := range columns {
				whole[j] = solution.Coef[a]
			}
			points, solution.Coef = append(points, whole), whole
			if more, err = w.announce(ctx, turn, solution, narrow); err != nil {
				return nil, nil, err
			}
		}
		gradients, err := p.Resident.X.TransposeTimesAll(ctx, slopes)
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
func (p *penalised) mayEnter(gradients linalg.Matrix, k int, norm float64, columns []int) bool {
	return slices.ContainsFunc(p.Free, func(j int) bool {
		if l1, _ := p.strengths(p.lambda, j); math.Abs(*gradients.At(j, k))+norm*p.ColumnNorm(j) <= l1 {
			return false
		}
		_, kept := slices.BinarySearch(columns, j)
		return !kept
	})
}

// narrowed returns the problem on a copy of some columns, started at coef, and a function that frees it.
func (w *walker) narrowed(ctx context.Context, columns []int, width int, coef []float64) (_ *penalised, _ func(), err error) {
	p, be := w.problem, w.problem.Resident.X.Backend
	if w.Backend == "" && p.X.Rows*width < 6<<20 { // Compiling for each width would cost more than it saves.
		if be, err = backend.Open(backend.Go); err != nil {
			return nil, nil, err
		}
	}
	x, err := p.Resident.X.Select(ctx, be, columns, width)
	if err != nil {
		return nil, nil, err
	}
	var training, test *tally.Set
	free := func() { training.Free(); test.Free(); x.Free() }
	defer func() {
		if err != nil {
			free()
		}
	}()
	if training, err = p.OnColumns(ctx, x); err == nil && p.test != nil {
		test, err = p.test.OnColumns(ctx, x)
	}
	if err != nil {
		return nil, nil, err
	}
	pick := func(all []float64) []float64 {
		some := make([]float64, width)
		for a, j := range columns {
			some[a] = all[j]
		}
		return some
	}
	n := &penalised{Problem: optimum.NewProblem(training, true), test: test, l1Ratio: p.l1Ratio, factor: pick(p.factor), scale: pick(p.scale), lambda: p.lambda}
	n.Patience, n.lasso = p.Patience, newLasso(n.Problem)
	_, err = n.lasso.Start(ctx, pick(coef))
	return n, free, err
}
