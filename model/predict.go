package model

import "math"

// Linear returns the linear predictor of a row, without allocating. For a model of table.Slices, x is
// a row as X has them, with the offset after it if there is one. For any other it has a value for
// each of m.Inputs: a number, or the index of a level. [Model.Row] builds either kind.
//
// The result is NaN if the row has no prediction, for the reason that [Model.Check] gives, and for a
// multinomial model, which has [Model.Linears].
func (m *Model) Linear(x []float64) float64 {
	if m.direct && m.ready && len(x) == len(m.Coef) {
		return m.inRange(m.Intercept[0] + dot(x, m.Coef))
	}
	if len(m.Intercept) != 1 {
		return math.NaN()
	}
	var one [1]float64
	return m.Linears(one[:0], x)[0]
}

// Mean returns the expected response of a row.
func (m *Model) Mean(x []float64) float64 { return m.Link.Mean(m.Linear(x)) }

// Probability returns the probability of a binomial model's positive class, m.Classes[1]. It is NaN
// for any other model.
func (m *Model) Probability(x []float64) float64 {
	if !m.binomial {
		return math.NaN()
	}
	return m.Mean(x)
}

// Linears appends each of the row's linear predictors to dst.
func (m *Model) Linears(dst, x []float64) []float64 {
	x, room := m.inputsOf(x)
	defer room.release()
	determined := m.determines(x)
	for k := range m.Intercept {
		dst = append(dst, m.linear(x, k, determined))
	}
	return dst
}

// Means appends each of the row's means to dst, as [Model.ToMeans] has them.
func (m *Model) Means(dst, x []float64) []float64 {
	all := m.Linears(dst, x)
	m.ToMeans(all[len(dst):])
	return all
}

func (m *Model) linear(x []float64, output int, determined bool) float64 {
	if !determined {
		return math.NaN()
	}
	return m.inRange(m.unchecked(x, output))
}

// inRange turns a linear predictor that is infinite, or on the wrong side, into NaN.
func (m *Model) inRange(eta float64) float64 {
	if !(m.Side*eta >= 0) || math.Abs(eta) > math.MaxFloat64 {
		return math.NaN()
	}
	return eta
}

func (m *Model) unchecked(x []float64, output int) float64 {
	eta := m.Intercept[output]
	if m.plain {
		return eta + dot(x, m.Coef[output*len(x):])
	}
	coef := m.Coef[output*(len(m.Coef)/len(m.Intercept)):]
	for j, t := range m.Terms {
		if input, plain := t.PlainInput(); plain {
			eta, coef = eta+coef[0]*x[input], coef[1:]
			continue
		}
		for k := range t.Entries() {
			if column, value := t.Entry(x, k); column >= 0 {
				eta += coef[column] * value
			} else {
				eta += 0 * value // Keeps a NaN.
			}
		}
		coef = coef[m.widths[j]:]
	}
	for i := range m.Offsets {
		eta += m.Offsets[i].Eval(x)
	}
	return eta
}

// dot keeps four sums, so that each addition need not wait for the last.
func dot(x, coef []float64) float64 {
	var s0, s1, s2, s3 float64
	coef = coef[:len(x)]
	i := 0
	for ; i+8 <= len(x); i += 8 {
		a, b := (*[8]float64)(x[i:i+8]), (*[8]float64)(coef[i:i+8])
		s0, s1 = s0+(a[0]*b[0]+a[4]*b[4]), s1+(a[1]*b[1]+a[5]*b[5])
		s2, s3 = s2+(a[2]*b[2]+a[6]*b[6]), s3+(a[3]*b[3]+a[7]*b[7])
	}
	for ; i < len(x); i++ {
		s0 += x[i] * coef[i]
	}
	return (s0 + s1) + (s2 + s3)
}
