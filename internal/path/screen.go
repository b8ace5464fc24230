package path

import (
	"context"
	"slices"

	"github.com/glmx/glmx/internal/columnar"
	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/penalty"
	"github.com/glmx/glmx/internal/solve"
)

// A screen keeps a lasso to the few columns that may enter. The others' conditions are checked at each proof's dual
// point, for several strengths in one trip through X, and the walk goes back to the first that fails.
type screen struct {
	*Problem
	loss  *columnar.Loss
	unit  penalty.Penalty // At strength 1, so that a pull is the strength at which a column would enter.
	norms []float64

	at        place // The lasso's, on all columns.
	pulls     []float64
	unwatched []int // Of the free columns.
	failed    bool  // The last check did.
}

// A place is a point, with the loss and its gradient there.
type place struct {
	coef, grad []float64
	value      float64
}

// An arrival is a stop that has been solved on the watched columns.
type arrival struct {
	place
	solution solve.Result
	heldOut  float64
}

func (s *screen) start(ctx context.Context, coef []float64) ([]float64, error) {
	s.unit, s.norms, s.pulls = s.net.At(1), s.ColumnNorms(), nil
	if err := s.watch(ctx, slices.DeleteFunc(slices.Clone(s.Free), func(j int) bool { return coef[j] == 0 })); err != nil {
		return nil, err
	} else if _, err := s.lasso.Start(ctx, linalg.Pick(coef, s.loss.Watched())); err != nil {
		return nil, err
	}
	a, slopes := arrival{}, linalg.New(1, s.X.Rows)
	a.coef, a.grad, a.value = s.lasso.Point()
	if err := s.loss.Slopes(ctx, slopes.Row(0), a.coef); err != nil {
		return nil, err
	}
	gradients, err := s.loss.Gradients(ctx, s.unwatched, slopes)
	if err == nil {
		s.moveTo(a, gradients, 0)
	}
	return s.at.grad, err
}

func (s *screen) watch(ctx context.Context, columns []int) error {
	watched := make([]bool, s.Size())
	for _, j := range columns {
		watched[j] = true
	}
	s.unwatched = slices.DeleteFunc(append(s.unwatched[:0], s.Free...), func(j int) bool { return watched[j] })
	return s.loss.Watch(ctx, columns)
}

// moveTo takes in an arrival, whose gradient in the other columns is the k-th, and returns the hardest pull among them.
func (s *screen) moveTo(a arrival, gradients linalg.Matrix, k int) (hardest float64) {
	if s.at.value = a.value; s.pulls == nil {
		s.at.coef, s.at.grad = make([]float64, s.Size()), make([]float64, s.Size())
	}
	linalg.Place(s.at.coef, s.loss.Watched(), a.coef)
	linalg.Place(s.at.grad, s.loss.Watched(), a.grad)
	for i, j := range s.unwatched {
		s.at.grad[j] = *gradients.At(i, k)
	}
	s.pulls = s.unit.Pulls(s.at.coef, s.at.grad, s.norms, a.solution.DualNorm)
	for _, j := range s.unwatched {
		if s.pulls[j] > hardest {
			hardest = s.pulls[j]
		}
	}
	return hardest
}

// lookAhead watches the columns that may enter at the first few stops, and returns how many of them.
func (s *screen) lookAhead(ctx context.Context, stops []stop) (count int, err error) {
	const reach, leastWatched = 0.65, 256
	most := min(12, int(s.X.Numbers())/s.X.Rows/8, int(min(s.Room()/4, 1e18))/8/s.X.Rows) // Each keeps its rows' slopes.
	for count = 1; count < min(most, len(stops)) && stops[count].lambda >= reach*s.lambda; {
		count++
	}
	kept := linalg.Pick(s.loss.Watched(), s.lasso.WorkingSet())
	inModel, entering := 0, 0
	for j, pull := range s.pulls {
		if s.at.coef[j] != 0 {
			inModel++
		} else if pull > stops[0].lambda {
			entering++
		}
	}
	// Pulls seldom rise faster than the strength falls.
	least := stops[count-1].lambda * min(0.9, max(0.7, stops[count-1].lambda/s.lambda))
	chosen := solve.Strongest(s.pulls, least, leastWatched/4, max(leastWatched, 2*inModel, 3*entering))
	if s.failed {
		chosen = slices.Concat(chosen, s.loss.Watched())
	}
	if 4*len(chosen) > 3*len(s.Free) {
		chosen = s.Free
	}
	isKept, columns := make([]bool, s.Size()), kept
	for _, j := range kept {
		isKept[j] = true
	}
	for _, j := range chosen {
		if !isKept[j] {
			columns, isKept[j] = append(columns, j), true
		}
	}
	if err = s.watch(ctx, columns); err == nil {
		s.lasso.Renumber(linalg.Pick(s.at.coef, columns), linalg.Pick(s.at.grad, columns), s.at.value)
	}
	return count, err
}

func (s *screen) follow(ctx context.Context, stops []stop, visit Visitor) error {
	for done := 0; done < len(stops); {
		count, err := s.lookAhead(ctx, stops[done:])
		if err != nil {
			return err
		}
		arrivals, gradients, err := s.solve(ctx, stops[done:done+count])
		if err != nil {
			return err
		}
		for k, a := range arrivals {
			s.lambda = stops[done].lambda
			if s.failed = s.moveTo(a, gradients, k) > s.lambda; s.failed {
				break
			}
			if more, err := visit(done, s.whole(a.solution), a.heldOut); !more || err != nil {
				return err
			}
			done++
		}
	}
	return nil
}

// solve returns an arrival at each stop, and their gradients in the unwatched columns.
func (s *screen) solve(ctx context.Context, stops []stop) (arrivals []arrival, gradients linalg.Matrix, err error) {
	net, slopes := s.net.On(s.loss.Watched()), linalg.New(len(stops), s.X.Rows)
	for k, stop := range stops {
		var a arrival
		a.solution, err = s.lasso.Minimize(ctx, net.At(stop.lambda), stop.options)
		if s.Likelihood.Side != 0 {
			err = s.CheckBoundary(ctx, s.whole(a.solution), err)
		}
		if err == nil {
			err = s.loss.Slopes(ctx, slopes.Row(k), a.solution.Evaluated)
		}
		if err == nil && s.isFold {
			a.heldOut, err = s.loss.HeldOut(ctx, a.solution.Evaluated)
		}
		if err != nil {
			return nil, gradients, err
		}
		a.coef, a.grad, a.value = s.lasso.Point()
		arrivals = append(arrivals, a)
	}
	gradients, err = s.loss.Gradients(ctx, s.unwatched, slopes)
	return arrivals, gradients, err
}

// whole returns a solution on all columns.
func (s *screen) whole(r solve.Result) solve.Result {
	for _, coef := range []*[]float64{&r.Coef, &r.Evaluated} {
		own := *coef
		if *coef = make([]float64, s.Size()); own != nil {
			linalg.Place(*coef, s.loss.Watched(), own)
		}
	}
	return r
}
