package model

import (
	"cmp"
	"math"
)

// An Outcome says how a row's linear predictors become its means. It is all that scoring knows of a family.
type Outcome string

// The outcomes.
const (
	OutcomeMean        Outcome = "mean"        // One predictor, whose link gives the mean.
	OutcomeProbability Outcome = "probability" // The same, and the mean is the chance of the positive class, or of a success.
	OutcomeSoftmax     Outcome = "softmax"     // A predictor for each class, whose means are the classes' probabilities.
)

var outcomes = map[string]Outcome{"binomial": OutcomeProbability, "quasi-binomial": OutcomeProbability, "multinomial": OutcomeSoftmax}

// Outcome returns that of the model's family. A custom family's is [OutcomeMean].
func (m *Model) Outcome() Outcome { return cmp.Or(outcomes[m.Family], OutcomeMean) }

// Multinomial reports whether the model has a linear predictor for each class.
func (m *Model) Multinomial() bool { return m.Outcome() == OutcomeSoftmax }

// MeanClasses gives, for each of a row's means, the class that sets it apart from the others: "" for a lone mean.
func (m *Model) MeanClasses() []string {
	if m.Multinomial() {
		return m.Classes
	}
	return []string{""}
}

// ToMeans turns a row's linear predictors into its means, in place: the expected response, or each class's probability.
func (m *Model) ToMeans(eta []float64) {
	if m.outcome == OutcomeSoftmax {
		Softmax(eta)
		return
	}
	for k := range eta {
		eta[k] = m.Link.Mean(eta[k])
	}
}

// Softmax turns a multinomial model's linear predictors into probabilities, in place.
func Softmax(eta []float64) {
	top, sum := math.Inf(-1), 0.0
	for _, v := range eta {
		top = max(top, v)
	}
	for k, v := range eta {
		eta[k] = math.Exp(v - top)
		sum += eta[k]
	}
	for k := range eta {
		eta[k] /= sum
	}
}

// Probabilities appends the probability of each of m.Classes to dst. A model that is neither binomial
// nor multinomial gets two NaNs.
func (m *Model) Probabilities(dst, x []float64) []float64 {
	if m.outcome != OutcomeSoftmax {
		p := m.Probability(x)
		return append(dst, 1-p, p)
	}
	return m.Means(dst, x)
}

// Class returns the most probable class, or "" if the row cannot be scored or there are no classes.
// Of two classes that are equally probable, it is the positive one.
func (m *Model) Class(x []float64) string {
	best, top := "", math.Inf(-1)
	switch {
	case m.outcome == OutcomeSoftmax:
		x, room := m.inputsOf(x)
		defer room.release()
		determined := m.determines(x)
		for k, class := range m.Classes {
			if eta := m.linear(x, k, determined); eta > top {
				best, top = class, eta
			}
		}
	case len(m.Classes) == 2:
		if p := m.Probability(x); p >= 0.5 {
			best = m.Classes[1]
		} else if p < 0.5 {
			best = m.Classes[0]
		}
	}
	return best
}
