package train

import (
	"github.com/glmx/glmx/internal/infer"
	"github.com/glmx/glmx/model"
)

// Compare tests whether the larger of two nested models fits better: by the likelihood ratio, by an F
// test where the dispersion is estimated, or by Wald's test if the larger has robust or clustered
// errors. They must have been fitted to the same rows.
func Compare(a, b *model.Model) (model.Test, error) { return infer.Compare(a, b) }

// A WaldTest tests linear hypotheses about the coefficients, together and one by one.
type WaldTest struct {
	model.Test
	// Contrasts estimate each hypothesis's left side less its right.
	Contrasts []model.Coefficient `json:"contrasts"`
}

// Wald tests hypotheses such as "age = 0" or "race[black] - 2*race[other] = 1", with the model's
// own covariance. A multinomial coefficient is named "class:name".
func Wald(m *model.Model, hypotheses ...string) (*WaldTest, error) {
	test, contrasts, err := infer.TestHypotheses(m, hypotheses)
	if err != nil {
		return nil, err
	}
	return &WaldTest{test, contrasts}, nil
}
