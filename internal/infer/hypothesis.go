package infer

import (
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/model"
)

// ErrNoCovariance says that a model lacks what intervals and tests need.
var ErrNoCovariance = fmt.Errorf("the model has no covariance matrix: fit it with no penalty, standard errors, and from 1 to %d free coefficients",
	model.MaxSavedCovariance)

// TestHypotheses is train.Wald.
func TestHypotheses(m *model.Model, hypotheses []string) (test model.Test, contrasts []model.Coefficient, err error) {
	if m == nil || m.CovarianceRoot == nil {
		return test, nil, ErrNoCovariance
	}
	if len(hypotheses) == 0 {
		return test, nil, errors.New("there is no hypothesis to test")
	}
	reference, contrasts := ReferenceOf(m.Summary), make([]model.Coefficient, len(hypotheses))
	roots, values := Root{Matrix: linalg.New(len(hypotheses), len(m.CovarianceRoot)), Subtracted: m.Subtracted}, make([]float64, len(hypotheses))
	for h, text := range hypotheses {
		weights, value, err := evaluateHypothesis(text, m.Summary.Coefficients)
		if err != nil {
			return test, nil, fmt.Errorf("the hypothesis %s: %w", words.Quote(text), err)
		}
		for j, c := range m.Summary.Coefficients {
			if c.Held && weights[j] != 0 {
				return test, nil, fmt.Errorf("the hypothesis %s is about %s, which a bound holds; fit it without that bound", words.Quote(text), words.Quote(label(c)))
			}
		}
		for k, row := range m.CovarianceRoot {
			*roots.At(h, k) = linalg.Dot(row, weights)
		}
		values[h], contrasts[h] = value, model.Coefficient{Name: text, Estimate: &value}
		reference.Fill(&contrasts[h], math.Sqrt(m.Variance(weights)), reference.Quantile(m.Summary.Level))
	}
	chiSquared, err := roots.ChiSquared(context.Background(), values)
	if singular, ok := errors.AsType[*SingularError](err); ok {
		return test, nil, fmt.Errorf("the hypothesis %s tests nothing that the earlier ones do not, or there are too few clusters to test it; remove it",
			words.Quote(hypotheses[singular.Estimate]))
	} else if err != nil {
		return test, nil, err
	}
	test = reference.Test(chiSquared, float64(len(values)))
	test.Wald = true
	return test, contrasts, nil
}

var leadingNumber = regexp.MustCompile(`^(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,2})?`)

// evaluateHypothesis returns a weight for each coefficient, and the left side less the right.
// Names may hold any character, so the longest that matches is taken.
func evaluateHypothesis(text string, coefficients []model.Coefficient) (weights []float64, value float64, err error) {
	weights, names := make([]float64, len(coefficients)), make([]string, len(coefficients))
	for i, c := range coefficients {
		names[i] = label(c)
	}
	side, factor, named, empty := 1.0, 1.0, -1, true
	for rest := strings.TrimSpace(text); ; rest = strings.TrimSpace(rest) {
		number, name := leadingNumber.FindString(rest), longestPrefix(rest, names)
		switch {
		case name >= 0 && named < 0 && len(names[name]) > len(number):
			named, rest, empty = name, rest[len(names[name]):], false
		case number != "":
			parsed, _ := strconv.ParseFloat(number, 64) // It matched the pattern.
			factor, rest, empty = factor*parsed, rest[len(number):], false
		case strings.HasPrefix(rest, "*") && !empty:
			rest = rest[1:]
		case strings.HasPrefix(rest, "-") && empty:
			factor, rest = -factor, rest[1:]
		case !empty && (rest == "" || strings.ContainsAny(rest[:1], "+-") || rest[0] == '=' && side > 0):
			if named < 0 {
				value += side * factor
			} else if estimate := coefficients[named].Estimate; estimate != nil {
				weights[named], value = weights[named]+side*factor, value+side*factor**estimate
			} else {
				return nil, 0, fmt.Errorf("%s has no estimate", words.Quote(names[named]))
			}
			if rest == "" {
				return weights, value, nil
			} else if rest[0] == '=' {
				side = -1
			}
			factor, named, empty, rest = 1, -1, true, strings.TrimLeft(rest[:1], "+=")+rest[1:]
		default:
			word, _, _ := strings.Cut(rest, " ")
			return nil, 0, fmt.Errorf("it needs a coefficient or a number at %s; %s", words.Quote(rest), words.Suggest(word, names))
		}
	}
}

func longestPrefix(text string, names []string) int {
	best := -1
	for i, name := range names {
		if strings.HasPrefix(text, name) && (best < 0 || len(name) > len(names[best])) {
			best = i
		}
	}
	return best
}
