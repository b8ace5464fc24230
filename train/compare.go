package train

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/glmx/glmx/internal/infer"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/model/term"
)

// Compare tests whether the larger of two nested models fits better: by the likelihood ratio, or
// by an F test where the dispersion is estimated. They must have been fitted to the same rows.
func Compare(a, b *model.Model) (model.Test, error) {
	for _, m := range []*model.Model{a, b} {
		if m == nil || m.Summary == nil || m.Summary.DFResidual == nil || m.Summary.Firth || m.Summary.Excess > 0 {
			return model.Test{}, errors.New("the test needs plain maximum-likelihood fits: no penalty, no --firth and no sgd")
		}
	}
	if *a.Summary.DFResidual < *b.Summary.DFResidual {
		a, b = b, a
	}
	small, large := a.Summary, b.Summary
	tested, fall := math.Round(*small.DFResidual-*large.DFResidual), small.Deviance-large.Deviance
	if a.Theta != b.Theta && small.LogLikelihood != nil && large.LogLikelihood != nil {
		fall = 2 * (*large.LogLikelihood - *small.LogLikelihood) // Deviances under two shapes do not compare.
	}
	switch stray := slices.IndexFunc(a.Terms, func(t term.Term) bool { return !spans(b, a, t) }); {
	case a.Family != b.Family || a.Link != b.Link || a.Power != b.Power:
		return model.Test{}, errors.New("the models differ in family or link, so neither is nested in the other; compare their AIC")
	case small.Fingerprint != large.Fingerprint || small.Rows.Used != large.Rows.Used:
		return model.Test{}, fmt.Errorf("the models were not fitted to the same responses and weights (%d and %d rows); "+
			"fit both to rows that have no gap in any column of either", small.Rows.Used, large.Rows.Used)
	case stray >= 0:
		return model.Test{}, fmt.Errorf("the models are not nested: only the smaller has the term %q; compare their AIC", a.Terms[stray].Label())
	case tested == 0 || fall < -1e-6*(1+math.Abs(small.Deviance)) || len(b.Offsets) > len(a.Offsets):
		return model.Test{}, errors.New("the models are not nested: one must have all that the other has, and more; compare their AIC")
	case large.Dispersion == nil || *large.Dispersion == 0:
		return model.Test{}, errors.New("the larger model fits exactly, so there is no dispersion to test against")
	}
	return infer.ReferenceOf(large).Test(fall / *large.Dispersion, tested), nil
}

// spans reports whether some term of large can express a term of small: each part has to be there
// too, or the levels or a basis of its one input.
func spans(large, small *model.Model, t term.Term) bool {
	inputsOf := func(m *model.Model, p term.Part) (names []string) {
		p.Inputs(func(i int) { names = append(names, m.Inputs[i].Name) })
		return slices.Compact(names)
	}
	return slices.ContainsFunc(large.Terms, func(candidate term.Term) bool {
		return !slices.ContainsFunc(t, func(want term.Part) bool {
			return !slices.ContainsFunc(candidate, func(have term.Part) bool {
				flexible := have.Factor != nil || have.Basis != nil && want.Factor == nil
				return have.Label == want.Label && want.Factor == nil || flexible && slices.Equal(inputsOf(large, have), inputsOf(small, want))
			})
		})
	})
}
