package chart

import (
	"errors"
	"math"
	"slices"

	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/score"
)

// typicalRow has the median of each number, and the commonest level of each factor. If the fit does not
// determine that row, as when the commonest town is not in the commonest region, it is the nearest real one.
func typicalRow(s *score.Scored) ([]float64, error) {
	x, step := make([]float64, len(s.Model.Inputs)), 1+len(s.Y)/20_000
	for j, input := range s.Model.Inputs {
		if s.Inputs[j] == nil {
			return nil, errors.New("this picture needs all of the model's inputs, as dense columns")
		}
		var values []float64
		counts := make([]int, len(input.Levels))
		for i := 0; i < len(s.Y); i++ {
			if s.Weight[i] > 0 {
				if values = append(values, s.Inputs[j][i]); input.Categorical() {
					counts[int(s.Inputs[j][i])]++
				}
				i += step - 1
			}
		}
		slices.Sort(values)
		if x[j] = values[len(values)/2]; input.Categorical() {
			x[j] = float64(slices.Index(counts, slices.Max(counts)))
		}
	}
	if errors.Is(s.Model.Check(x), model.ErrUndetermined) {
		return nearestRow(s, x), nil
	}
	return x, nil
}

func nearestRow(s *score.Scored, to []float64) []float64 {
	distances := make([]float64, len(s.Y))
	for j, input := range s.Model.Inputs {
		low, high := extent(s, j, 0)
		for i, value := range s.Inputs[j] {
			if !input.Categorical() {
				distances[i] += math.Abs(value-to[j]) / (high - low)
			} else if value != to[j] {
				distances[i]++
			}
		}
	}
	nearest := -1
	for i, w := range s.Weight {
		if w > 0 && (nearest < 0 || distances[i] < distances[nearest]) {
			nearest = i
		}
	}
	x := make([]float64, len(to))
	for j := range x {
		x[j] = s.Inputs[j][nearest]
	}
	return x
}

// errCannotMove is for a picture along a column that others determine.
var errCannotMove = setting.Errorf("the fit does not determine the mean as the column moves with the rest held still; try {Options.Kind coefficients}")

// extent is the range of an input over the rows that are used, with a margin.
func extent(s *score.Scored, input int, margin float64) (low, high float64) {
	low, high = math.Inf(1), math.Inf(-1)
	for i, w := range s.Weight {
		if w > 0 {
			low, high = min(low, s.Inputs[input][i]), max(high, s.Inputs[input][i])
		}
	}
	if margin *= high - low; high == low {
		margin = max(0.5, math.Abs(low)/100)
	}
	return low - margin, high + margin
}
