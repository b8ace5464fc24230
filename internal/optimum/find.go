package optimum

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/solve"
	"github.com/glmx/glmx/internal/tally"
	"github.com/glmx/glmx/model/link"
)

// Reasons for there being no optimum, besides [Separation] and those of package solve.
var (
	ErrNoStart  = errors.New("no start has a finite loss")
	ErrBoundary = errors.New("the optimum is on the boundary of the mean's range")
)

// Find minimizes the problem from scratch: from the null model, by way of a sample's optimum.
func (p *Problem) Find(ctx context.Context, options solve.Options) (result solve.Result, err error) {
	starts, err := p.NullStarts(ctx)
	if err != nil {
		return result, err
	}
	if len(starts) > 0 && (options.Method == solve.Auto || options.Method == "") {
		warm, err := p.sampleOptimum(ctx, starts[0])
		if err != nil {
			return result, err
		}
		if warm != nil {
			// A sample can mislead, so a failure from there is not believed until it is repeated.
			result, err = p.From(ctx, warm, options)
			if !solve.Failed(err) {
				return result, err
			}
		}
	}
	for _, start := range starts {
		if result, err = p.From(ctx, start, options); !errors.Is(err, solve.ErrStart) {
			return result, err
		}
	}
	return result, ErrNoStart
}

// From minimizes the problem from the given start.
func (p *Problem) From(ctx context.Context, start []float64, options solve.Options) (solve.Result, error) {
	if len(p.Free) == 0 {
		value, err := p.Eval(ctx, make([]float64, len(start)), start)
		if err == nil && !(math.Abs(value) <= math.MaxFloat64) {
			err = solve.ErrStart
		}
		return solve.Result{Coef: start, Evaluated: start, Objective: value}, err
	}
	if options.Settle = p.Ridge == nil; options.Settle {
		options.Diverging = func(direction []float64, last bool) error { return p.checkSeparation(ctx, direction, last) }
	}
	options.Polish = options.Polish || p.isBounded()
	search := *p
	if p.Resident == nil && options.Method != solve.LBFGS && options.Method != solve.GradientDescent {
		if plan := p.planHessian(len(p.Free), len(p.columnsOf(p.Free)), p.Exact); plan.rides {
			search.rider = &rider{plan: plan}
		}
	}
	result, err := solve.Minimize(ctx, &search, start, options)
	// The upper tail of cloglog falls so fast that its runaway takes short steps, and looks settled.
	if options.Settle && (solve.Stuck(err) || err == nil && (p.shared.sawWeak || p.shared.unbounded || p.Family.Link == link.CLogLog)) {
		err = cmp.Or(p.checkFadedRows(ctx, result.Evaluated), err)
	}
	return result, p.CheckBoundary(ctx, result, err)
}

// isBounded reports whether eta must stay on one side of zero.
func (p *Problem) isBounded() bool { return p.Family.Side() != 0 }

// CheckBoundary returns a search's error, or [ErrBoundary] if it ended against the edge of the mean's range.
func (p *Problem) CheckBoundary(ctx context.Context, result solve.Result, failure error) error {
	stuck := solve.Stuck(failure)
	if !p.isBounded() || failure != nil && !stuck {
		return failure
	}
	anyRow, atEdge, err := p.NearestZero(ctx, result.Evaluated)
	if err != nil {
		return err
	}
	// Only a response at the edge itself has a finite loss there.
	if stuck && anyRow < 1e-4*p.unit || atEdge < 1e-7*p.unit {
		return ErrBoundary
	}
	return failure
}

// sampleOptimum returns a start that is as near the optimum as a sample can tell, or nil.
func (p *Problem) sampleOptimum(ctx context.Context, start []float64) ([]float64, error) {
	size := len(p.Free)
	rows := min(max(300*size, 8192), max(p.X.Rows/16, min(12*size, p.X.Rows/8)))
	if size <= p.Outputs || p.Resident != nil && !p.isEnough(rows) {
		return nil, nil
	}
	if p.GramOnDevice() { // A GPU's sample has no values by row, so its Curvature must come whole from the device.
		if columns := p.columnsOf(p.Free); len(columns) > 1000 || !p.isRectangular(columns) {
			return nil, nil
		}
	}
	sample, err := p.Sample(ctx, rows)
	if sample == nil {
		return nil, err
	}
	defer sample.Free()
	if rows = sample.X.Rows; sample.Resident.IsThinned() {
		rows /= 16
	} else if p.Resident == nil && !p.isEnough(rows) {
		return nil, nil
	}
	rough := p.On(sample)
	rough.rough = true
	// The sample's own optimum is off by about coefficients/rows, so there is no use in going nearer.
	result, err := solve.Minimize(ctx, rough, start, solve.Options{Tol: 0.05 * float64(size) / float64(rows), MaxIter: 30, Rough: true})
	if solve.Failed(err) {
		return nil, nil
	}
	return result.Coef, err
}

// isEnough reports whether fitting a sample of so many rows first would pay.
func (p *Problem) isEnough(rows int) bool {
	size := len(p.Free)
	return (p.X.Rows >= 50_000 || p.Resident == nil) && rows >= 12*size && (p.X.Shape.Width == 0 || rows >= 100*size)
}

// NullStarts returns coefficients that give every row about the mean response, the best first.
func (p *Problem) NullStarts(ctx context.Context) ([][]float64, error) {
	zero := make([]float64, p.Size())
	if p.Outputs > 1 {
		return [][]float64{p.classShares(zero)}, nil
	}
	mean := p.MeanY
	if p.Family.Start != nil {
		mean = p.Family.Start(mean)
	}
	eta := p.Family.Link.Eta(mean)
	if !(math.Abs(eta) <= math.MaxFloat64) && p.Family.Support.Min < 0 {
		eta = p.Family.Link.Eta(p.SizeY)
	}
	if !(math.Abs(eta) <= math.MaxFloat64) {
		if p.X.Intercept && !p.Family.Custom {
			return nil, &Separation{}
		}
		return [][]float64{zero}, nil
	}
	var starts [][]float64
	if !p.X.Intercept && !p.isBounded() && p.Family.Link != link.Inverse && p.Family.Link != link.Sqrt {
		starts = append(starts, zero)
		if p.Family.Link != link.Log || len(p.Free) > 2000 {
			return starts, nil
		}
	}
	constant, err := p.constant(ctx)
	if err != nil {
		return nil, err
	}
	for _, offset := range slices.Backward(p.typicalOffsets()) {
		start := make([]float64, p.Size())
		linalg.Axpy(start, eta-offset, constant)
		starts = append([][]float64{start}, starts...)
	}
	return starts, nil
}

func (p *Problem) classShares(coef []float64) []float64 {
	for k := 1; k < p.Outputs && p.X.Intercept; k++ {
		coef[k*p.X.Columns] = math.Log(p.ClassTotals[k] / p.ClassTotals[0])
	}
	return coef
}

// constant returns coefficients that put eta as near to 1 as the free columns can.
func (p *Problem) constant(ctx context.Context) ([]float64, error) {
	if p.X.Intercept {
		return append([]float64{1}, make([]float64, p.Size()-1)...), nil
	}
	if err := p.CheckMatrix(len(p.Free), 1.2, "a start with no intercept", "keep the intercept"); err != nil {
		return nil, err
	}
	norms := p.Pick(p.X.MeanSquare)
	for a, square := range norms {
		norms[a] = math.Sqrt(square)
	}
	factor, err := p.refinedFactor(ctx, tally.Weights{}, p.Free, norms)
	if err != nil {
		return nil, err
	}
	constant, _, err := p.Moments(ctx, tally.Weights{})
	if err == nil {
		p.onFree(constant, factor.SolveOnStrong)
	}
	return constant, err
}

// typicalOffsets returns the mean offset, and then the extremes, one of which keeps a bounded mean in range.
func (p *Problem) typicalOffsets() []float64 {
	if !p.HasOffset() {
		return []float64{0}
	}
	mean := p.MeanOffset
	if exposure := math.Log(p.MeanExposure); p.Family.Link == link.Log && !math.IsInf(exposure, 0) {
		mean = exposure // Then it is the mean of the exposures that matters.
	}
	return []float64{mean, p.HighOffset, p.LowOffset}
}
