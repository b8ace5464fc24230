package model

import (
	"errors"
	"fmt"
	"math"

	"github.com/glmx/glmx/internal/words"
)

// Reasons why a row that has all its values has no prediction. Match them with [errors.Is].
var (
	// ErrUndetermined is for a row in a cell that the fit had no rows of, or off a dependence among its columns.
	ErrUndetermined = errors.New("the fit does not determine the row's prediction")
	// ErrOutOfRange is for a mean that the family cannot have, such as a probability above 1.
	ErrOutOfRange = errors.New("the row's mean is outside the family's range")
)

// A Dependence is a combination of the columns that was zero in every row of the fit. It is a random
// mixture of all such, so a row is estimable just when it is zero there too.
type Dependence struct {
	Intercept float64   `json:"intercept"`
	Coef      []float64 `json:"coef"`
	Tolerance float64   `json:"tolerance"`
}

// Holds reports whether the combination is zero, given its value and the sum of its terms' magnitudes.
func (d *Dependence) Holds(sum, size float64) bool { return math.Abs(sum) <= d.Tolerance+1e-12*size }

// determines reports whether x has a value for each input, and keeps to the dependence.
func (m *Model) determines(x []float64) bool {
	d := m.Dependence
	if fits := m.ready && len(x) == len(m.Inputs); !fits || d == nil {
		return fits
	}
	sum, size, coef := d.Intercept, math.Abs(d.Intercept), d.Coef
	for j, t := range m.Terms {
		for k := range t.Entries() {
			if column, value := t.Entry(x, k); column >= 0 {
				sum, size = sum+coef[column]*value, size+math.Abs(coef[column]*value)
			}
		}
		coef = coef[m.widths[j]:]
	}
	return d.Holds(sum, size)
}

// Check says why a row has no prediction, or returns nil if it has one.
func (m *Model) Check(x []float64) error {
	given := len(x)
	x, room := m.inputsOf(x)
	defer room.release()
	if !m.ready || len(x) != len(m.Inputs) {
		return fmt.Errorf("a row of %s does not suit the model", words.Count(given, "value"))
	}
	if err := m.checkValues(x); err != nil {
		return err
	}
	if !m.determines(x) {
		return ErrUndetermined
	}
	for k := range m.Intercept {
		if eta := m.unchecked(x, k); !finite(eta) {
			return errors.New("the prediction overflows")
		} else if m.Side*eta < 0 {
			return ErrOutOfRange
		}
	}
	return nil
}

func (m *Model) checkValues(x []float64) error {
	for i, input := range m.Inputs {
		if math.IsNaN(x[i]) {
			return fmt.Errorf("%s has no value", words.Quote(input.Name))
		}
		if input.Categorical() && (x[i] < 0 || x[i] >= float64(len(input.Levels)) || x[i] != math.Trunc(x[i])) {
			return fmt.Errorf("%s has a level that is not in the model", words.Quote(input.Name))
		}
	}
	for _, t := range m.Terms {
		for k := range t.Entries() {
			if _, value := t.Entry(x, k); !finite(value) {
				return fmt.Errorf("%s is %g", words.Quote(t.Label()), value)
			}
		}
	}
	for _, e := range m.Offsets {
		if value := e.Eval(x); !finite(value) {
			var names []string
			e.Inputs(func(i int) { names = append(names, m.Inputs[i].Name) })
			return fmt.Errorf("the offset from %s is %g, as it is for an exposure of zero or less", words.List(names, 5), value)
		}
	}
	return nil
}

func finite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }
