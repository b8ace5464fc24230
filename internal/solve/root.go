package solve

import "math"

// Root finds where a rising function of x ≥ 0, which is zero at zero, reaches a level, to within a tolerance in its
// value. It is the secant method within a bracket, from a guess. Where f is NaN it steps back. The result is NaN
// if the level is not reached by a million.
func Root(f func(x float64) (float64, error), level, guess, tolerance float64) (float64, error) {
	const mostSteps, farthest, growth = 60, 1e6, 4
	low, high, last, lastValue := 0.0, math.Inf(1), 0.0, 0.0
	for i, x := 0, guess; i < mostSteps && x < farthest; i++ {
		value, err := f(x)
		if err != nil {
			return 0, err
		}
		next := x + (level-value)*(x-last)/(value-lastValue)
		switch {
		case math.IsNaN(value):
			x = (last + x) / 2
			continue
		case math.Abs(value-level) < tolerance:
			return next, nil
		case high-low < tolerance*x: // Rounding keeps the value from settling.
			return x, nil
		case value < level:
			low = x
		default:
			high = x
		}
		if !(next > low && next < min(high, growth*x)) {
			next = min((low+high)/2, growth*x)
		}
		last, lastValue, x = x, value, next
	}
	return math.NaN(), nil
}
