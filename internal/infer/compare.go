package infer

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/glmx/glmx/internal/nesting"
	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/model"
)

// Compare is train.Compare.
func Compare(a, b *model.Model) (model.Test, error) {
	for _, m := range []*model.Model{a, b} {
		if m == nil || m.Summary == nil || m.Summary.DFResidual == nil || m.Summary.Firth || m.Summary.Excess > 0 {
			return model.Test{}, setting.Errorf("the test needs plain maximum-likelihood fits: no penalty, no {Config.Firth} and no sgd")
		} else if slices.ContainsFunc(m.Summary.Coefficients, func(c model.Coefficient) bool { return c.Held }) {
			return model.Test{}, setting.Errorf("the test does not hold for a model with a coefficient at its bound; fit it without {Config.Lower} and {Config.Upper}, or with that column left out")
		}
	}
	small, large := a, b
	if parameters(a) > parameters(b) {
		small, large = b, a
	}
	if err := checkAlike(small, large); err != nil {
		return model.Test{}, err
	}
	within, err := nesting.Within(context.Background(), small, large, func(column int) bool { return large.Summary.Coefficients[column].Estimate == nil })
	switch {
	case err != nil:
		return model.Test{}, err
	case !haveSameRows(small.Sketch, large.Sketch, within):
		return model.Test{}, otherRows(small, large)
	case parameters(small) == parameters(large):
		return model.Test{}, errors.New("the models are the same, and not nested: the larger must have more than the smaller")
	case IsRobust(large.Summary.Vcov):
		return compareByWald(small, large, within)
	case IsRobust(small.Summary.Vcov):
		return model.Test{}, errors.New("only the smaller model has robust or clustered errors, and the test uses the larger's; fit that with them too")
	}
	return compareByLikelihood(small, large)
}

func estimated(m *model.Model) (count int) {
	for _, c := range m.Summary.Coefficients {
		if c.Estimate != nil {
			count++
		}
	}
	return count
}

// nuisance counts the estimated parameters besides the coefficients and the dispersion, as the AIC shows them.
func nuisance(m *model.Model) int {
	if s := m.Summary; s.Theta != nil && s.AIC != nil && s.LogLikelihood != nil {
		return int(math.Round(*s.AIC/2+*s.LogLikelihood)) - estimated(m)
	}
	return 0
}

// observations are the rows, each counted as often as its frequency.
func observations(m *model.Model) float64 { return *m.Summary.DFResidual + float64(estimated(m)) }

func parameters(m *model.Model) int { return estimated(m) + nuisance(m) }

func checkAlike(small, large *model.Model) error {
	switch {
	case small.Family != large.Family || small.Link != large.Link || small.Power != large.Power:
		return errors.New("the models differ in family or link, so neither is nested in the other; compare their AIC")
	case nuisance(large) == 0 && (nuisance(small) > 0 || small.Theta != large.Theta):
		return setting.Errorf("the models are not nested: the larger holds theta at a value that the smaller does not; estimate it in the larger, or give both one {theta|--theta}")
	case small.Summary.Fingerprint != large.Summary.Fingerprint || small.Summary.Rows.Used != large.Summary.Rows.Used || small.Outputs() != large.Outputs(),
		math.Abs(observations(small)/observations(large)-1) > 1e-9:
		return otherRows(small, large)
	}
	return nil
}

func otherRows(small, large *model.Model) error {
	return fmt.Errorf("the models were not fitted to the same rows, responses and weights (%d and %d rows); "+
		"fit both to one file, with the same holdout if any, and with no gap in any column of either", small.Summary.Rows.Used, large.Summary.Rows.Used)
}

// haveSameRows checks that the small model's columns sum as the map says that they should.
func haveSameRows(small, large *model.Sketch, within nesting.Map) bool {
	if small == nil || large == nil {
		return true
	} else if small.Means == nil || large.Means == nil {
		return small.Order == large.Order
	}
	for j, combination := range within.Columns {
		size := small.Sizes[j]
		for _, e := range combination {
			size += math.Abs(e.Value) * large.Sizes[e.Column]
		}
		if math.Abs(small.Means[j]-nesting.Dot(combination, large.Means)) > 1e-9*size {
			return false
		}
	}
	return true
}

func compareByLikelihood(a, b *model.Model) (model.Test, error) {
	small, large := a.Summary, b.Summary
	fall := small.Deviance - large.Deviance
	if a.Theta != b.Theta && small.LogLikelihood != nil && large.LogLikelihood != nil {
		fall = 2 * (*large.LogLikelihood - *small.LogLikelihood) // Deviances under two shapes do not compare.
	}
	switch {
	case fall < -1e-6*(1+math.Abs(small.Deviance)):
		return model.Test{}, errors.New("the larger model fits worse, so they are not nested on the same rows; compare their AIC")
	case large.Dispersion == nil || *large.Dispersion == 0:
		return model.Test{}, errors.New("the larger model fits exactly, so there is no dispersion to test against")
	}
	return ReferenceOf(large).Test(fall / *large.Dispersion, float64(parameters(b)-parameters(a))), nil
}

func compareByWald(small, large *model.Model, within nesting.Map) (model.Test, error) {
	if large.CovarianceRoot == nil {
		return model.Test{}, ErrNoCovariance
	} else if nuisance(large) > nuisance(small) {
		return model.Test{}, errors.New("robust errors do not cover theta, so they cannot test it; estimate it in both models, or in neither")
	}
	listed, columns := large.Summary.Coefficients, len(large.Summary.Coefficients)/max(1, large.Outputs()-1)
	estimates, free := make([]float64, len(listed)), []int(nil)
	for a, c := range listed {
		if c.Estimate != nil {
			estimates[a], free = *c.Estimate, append(free, a)
		}
	}
	var (
		span    [][]float64
		aliased bool
	)
	dense := func(combination []nesting.Entry, class int) []float64 {
		along := make([]float64, len(free))
		for _, e := range combination {
			if a, found := slices.BinarySearch(free, class*columns+e.Column); found {
				along[a] = e.Value
			} else {
				aliased = aliased || !isEmpty(large, e.Column)
			}
		}
		return along
	}
	for a, c := range small.Summary.Coefficients {
		if c.Estimate != nil {
			span = append(span, dense(within.Columns[a%len(within.Columns)], a/len(within.Columns)))
		}
	}
	root, estimates := RootOf(large).Pick(estimates, free)
	for a, offset := range dense(within.Offset, 0) {
		estimates[a] -= offset
	}
	if aliased {
		return model.Test{}, errors.New("the smaller model needs a column that has no estimate in the larger; put the smaller's terms first in the larger's formula")
	}
	return ReferenceOf(large.Summary).TestWithin(context.Background(), root, estimates, span)
}

// isEmpty reports whether a column is known to have been zero in every row, as that of an empty cell is.
func isEmpty(m *model.Model, column int) bool {
	return m.Sketch != nil && m.Sketch.Sizes != nil && m.Sketch.Sizes[column] == 0
}
