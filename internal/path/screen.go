package path

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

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

	at      place // The lasso's, on all columns.
	pulls   []float64
	earlier struct {
		grad   []float64
		lambda float64
	}
	unwatched []int         // Of the free columns.
	slopes    linalg.Matrix // Room for the rows' at each arrival.
	room      [2][]float64  // And for a solution.
	failed    bool          // The last check did.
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
	s.pulls = s.unit.Pulls(s.pulls, s.at.coef, s.at.grad, s.norms, a.solution.DualNorm)
	for _, j := range s.unwatched {
		if s.pulls[j] > hardest {
			hardest = s.pulls[j]
		}
	}
	return hardest
}

// candidates lists the columns that are in the model, and those that may enter by the given strength. It expects the gradient of
// the others to go on as it did since the last time: shrinking alike, and each wandering by the same share of its column's norm.
func (s *screen) candidates(lambda float64) []int {
	const deviations, fewest, spare = 4, 64, 0.95
	var then, both, now, count float64
	for j, before := range s.earlier.grad {
		if norm := s.norms[j]; norm > 0 && s.at.coef[j] == 0 {
			before, after := before/norm, s.at.grad[j]/norm
			then, both, now, count = then+before*before, both+before*after, now+after*after, count+1
		}
	}
	shrinkage, doubt := 1.0, 0.0
	if steps := math.Log(s.lambda/lambda) / math.Log(s.earlier.lambda/s.lambda); both > 0 && steps > 0 && steps < 4 {
		shrinkage = math.Pow(min(1, both/then), steps)
		doubt = deviations * steps * math.Sqrt(max(0, now-both*both/then)/count) / shrinkage
	}
	if !s.failed {
		s.earlier.grad, s.earlier.lambda = append(s.earlier.grad[:0], s.at.grad...), s.lambda
	}
	pulls, inModel := s.unit.Pulls(nil, s.at.coef, s.at.grad, s.norms, doubt), floats.Count(func(c float64) bool { return c != 0 }, s.at.coef)
	for j, pull := range s.pulls {
		if s.failed && pull > s.lambda {
			pulls[j] = math.Inf(1)
		}
	}
	return solve.Strongest(pulls, spare*lambda/shrinkage, fewest, max(16*fewest, 4*inModel))
}

// lookAhead watches the columns that may enter at the first few stops, and returns how many of them.
func (s *screen) lookAhead(ctx context.Context, stops []stop) (count int, err error) {
	const reach = 0.57
	most := min(12, int(s.X.Numbers())/s.X.Rows/8, int(min(s.Room()/4, 1e18))/8/s.X.Rows) // Each keeps its rows' slopes.
	for count = 1; count < min(most, len(stops)) && stops[count].lambda >= reach*s.lambda; {
		count++
	}
	kept := linalg.Pick(s.loss.Watched(), s.lasso.WorkingSet())
	chosen := s.candidates(stops[count-1].lambda)
	if s.failed {
		chosen = slices.Concat(chosen, s.loss.Watched())
	}
	if 10*len(chosen) > 9*len(s.Free) {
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
	was := slices.Repeat([]int{-1}, s.Size())
	for a, j := range s.loss.Watched() {
		was[j] = a
	}
	if err = s.watch(ctx, columns); err == nil {
		s.lasso.Renumber(linalg.Pick(was, columns), linalg.Pick(s.at.coef, columns), linalg.Pick(s.at.grad, columns), s.at.value)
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
	if s.slopes.Rows < len(stops) {
		s.slopes = linalg.New(len(stops), s.X.Rows)
	}
	net, slopes := s.net.On(s.loss.Watched()), s.slopes.View(0, 0, len(stops), s.X.Rows)
	for k, stop := range stops {
		var a arrival
		s.lasso.IsEven = stop.isEven && (k > 0 || !s.failed)
		a.solution, err = s.lasso.Minimize(ctx, net.At(stop.lambda), stop.options)
		if s.Likelihood.Side != 0 {
			err = s.CheckBoundary(ctx, s.whole(a.solution), err)
		}
		if err == nil {
			err = s.loss.Slopes(ctx, slopes.Row(k), a.solution.Evaluated)
		}
		if err == nil && s.isFold {
			a.heldOut, err = s.loss.HeldOut(ctx, a.solution.Coef)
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

// whole returns a solution on all columns, which lasts until the next.
func (s *screen) whole(r solve.Result) solve.Result {
	for k, coef := range []*[]float64{&r.Coef, &r.Evaluated} {
		own := *coef
		s.room[k] = slices.Grow(s.room[k][:0], s.Size())[:s.Size()]
		if clear(s.room[k]); own != nil {
			linalg.Place(s.room[k], s.loss.Watched(), own)
		}
		*coef = s.room[k]
	}
	return r
}
