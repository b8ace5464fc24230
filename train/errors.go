package train

import (
	"errors"

	"github.com/glmx/glmx/internal/frame"
	"github.com/glmx/glmx/internal/optimum"
	"github.com/glmx/glmx/internal/path"
	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/internal/solve"
	"github.com/glmx/glmx/internal/watch"
	"github.com/glmx/glmx/internal/words"
)

// Ways in which a fit ends without an optimum. Match them with [errors.Is].
var (
	ErrNotConverged = errors.New("the fit did not converge")
	ErrBoundary     = errors.New("the optimum lies on the boundary of the mean's range")
)

// ErrChanged says that a file was written to while it was read, or while its rows streamed. Match it with [errors.Is].
var ErrChanged = watch.ErrChanged

// A SeparationError says that some rows can be fitted perfectly, so that the best coefficients are
// infinite. Match it with [errors.As].
type SeparationError struct {
	// Columns carry the separation, as coefficients are named. None do if every response is at one
	// end of its range.
	Columns []string
	// Levels says that each of Columns is a level that separates by itself.
	Levels bool

	firth bool // Firth's fit is a remedy.
}

func (e *SeparationError) Error() string { return e.Unwrap().Error() }

// Unwrap returns the message, which names the settings that are remedies.
func (e *SeparationError) Unwrap() error {
	remedy := setting.Phrase("or add a penalty with {Config.Lambda}")
	if e.firth {
		remedy = "use {Config.Firth}, " + remedy
	}
	switch {
	case len(e.Columns) == 0:
		return setting.Errorf("the response is at one end of its range in every row, so there is no finite fit; check {Config.Target} and {Config.Family}")
	case e.Levels:
		return setting.Errorf("separation: the response is at one end of its range in every row of %s, so there is no finite estimate; "+
			"merge levels, drop those rows with {Config.DropSeparated}, %s", words.List(e.Columns, 1000), remedy)
	}
	return setting.Errorf("separation: some rows are predicted perfectly by %s, so there is no finite estimate; remove a column, %s",
		words.List(e.Columns, 8), remedy)
}

// explain puts a failure in the user's terms.
func (j *job) explain(err error) error {
	f, penalty := j.Family.Likelihood(), setting.Phrase("add a penalty with {Config.Lambda}")
	if j.penalised {
		penalty = "strengthen the penalty"
	}
	firth := f.Jeffreys != nil && !j.bounded()
	if dependent, ok := errors.AsType[*path.DependentError](err); ok {
		return setting.Errorf("the other columns determine %s, and with {Config.Lower} or {Config.Upper} it matters which is dropped; remove one, or %s",
			words.List(j.namesOf(dependent.Columns), 8), setting.Phrase("penalise them a little with {Config.Lambda}"))
	}
	if levels, ok := errors.AsType[*frame.SeparatedLevels](err); ok {
		return &SeparationError{Columns: levels.Names, Levels: true, firth: firth}
	}
	if separation, ok := errors.AsType[*optimum.Separation](err); ok {
		return &SeparationError{Columns: j.namesOf(separation.Columns), firth: firth}
	}
	switch {
	case errors.Is(err, optimum.ErrBoundary):
		return setting.Errorf("%w: with the %s link the best fit puts some row's mean at its limit, where standard errors do not hold; "+
			"use the family's default {link|--link}", ErrBoundary, f.Link)
	case errors.Is(err, optimum.ErrNoStart), errors.Is(err, solve.ErrStart):
		return setting.Errorf("%w: no start was found that keeps every row's mean in range for the %s link; "+
			"keep the intercept, check the offset, or use another {link|--link}", ErrNotConverged, f.Link)
	case errors.Is(err, solve.ErrIterations):
		remedy := setting.Phrase("raise {Config.MaxIter}")
		if j.Solver != string(solve.Auto) {
			remedy += ", use {Config.Solver auto}"
		}
		return setting.Errorf("%w within the limit on iterations; %s, or %s", ErrNotConverged, remedy, penalty)
	case errors.Is(err, solve.ErrStalled):
		return setting.Errorf("%w: no step lowers the loss, yet the optimality test fails, as happens close to separation; "+
			"remove nearly dependent columns, or %s", ErrNotConverged, penalty)
	}
	return err
}
