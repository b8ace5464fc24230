package model

// InterceptName is the intercept's name among the coefficients.
const InterceptName = "(Intercept)"

// A Summary holds the statistics of a fit, as R's summary.glm defines them. A nil number is one
// that does not apply.
type Summary struct {
	Family       string        `json:"family"`
	Link         string        `json:"link"`
	Backend      string        `json:"backend"`
	Target       string        `json:"target"`
	Classes      []string      `json:"classes"`
	Rows         Rows          `json:"rows"`
	Coefficients []Coefficient `json:"coefficients"`

	LogLikelihood *float64 `json:"log_likelihood"`
	Deviance      float64  `json:"deviance"`
	NullDeviance  *float64 `json:"null_deviance"`
	AIC           *float64 `json:"aic"`
	BIC           *float64 `json:"bic"`
	DFResidual    *float64 `json:"df_residual"`
	DFNull        float64  `json:"df_null"`
	Dispersion    *float64 `json:"dispersion"`
	Theta         *float64 `json:"theta"`

	// Vcov is the kind of standard error: model, hc0, hc1, hc3, cluster or none.
	Vcov string `json:"vcov"`
	// Clusters are the ways in which errors are clustered.
	Clusters []Cluster `json:"clusters,omitempty"`
	// Statistic is "z", or "t" where the dispersion is estimated or errors are clustered.
	Statistic string  `json:"statistic"`
	Level     float64 `json:"level"` // Of the intervals.
	Profiled  bool    `json:"profiled,omitempty"`
	Firth     bool    `json:"firth,omitempty"`
	// Terms tests the dropping of each term, when that was asked for.
	Terms []Test `json:"terms,omitempty"`

	Lambda     float64 `json:"lambda"`
	L1Ratio    float64 `json:"l1_ratio"`
	GroupLasso bool    `json:"group_lasso,omitempty"`
	Objective  float64 `json:"objective"`
	Excess     float64 `json:"excess,omitempty"` // Relative to the optimum, where sgd stopped.
	Iterations int     `json:"iterations"`
	Passes     int     `json:"passes"` // Gradients taken over all rows.
	Seconds    Seconds `json:"seconds"`
	// Fingerprint is equal for fits to the same responses and weights.
	Fingerprint string `json:"fingerprint"`
	// Notes say what the fit did to the data, such as dropping rows.
	Notes []string `json:"notes,omitempty"`
}

// A Cluster is a column that groups the rows, and the number of its groups.
type Cluster struct {
	Name  string `json:"name"`
	Count int    `json:"count"`
}

// A Validation is the result of cross-validation.
type Validation struct {
	LambdaMin float64   `json:"lambda_min"` // The strength with the least mean deviance.
	Lambda1SE float64   `json:"lambda_1se"` // The largest within a standard error of that.
	Scores    []CVScore `json:"cv"`
}

// A CVScore is the weighted mean, over folds, of the held-out mean deviance at one strength.
type CVScore struct {
	Lambda       float64 `json:"lambda"`
	MeanDeviance float64 `json:"mean_deviance"`
	StdError     float64 `json:"std_error"`
	NonZero      int     `json:"non_zero"` // Coefficients on all rows, intercepts apart.
}

// A Sketch is equal for fits to the same rows.
type Sketch struct {
	// Order is a hash of the responses and the weights in their places.
	Order string `json:"order"`
	// Means has each column's weighted mean product with a hash of the response, and Sizes about its
	// root mean square. A large fit with no standard errors has neither.
	Means []float64 `json:"means,omitempty"`
	Sizes []float64 `json:"sizes,omitempty"`
}

func (s *Sketch) fits(columns int) bool {
	return len(s.Means) == len(s.Sizes) && (s.Means == nil || len(s.Means) == columns)
}

// Rows counts the rows of a fit or an evaluation.
type Rows struct {
	Used    int `json:"used"`
	Dropped int `json:"dropped"` // For a missing value.
}

// Seconds says where a fit's time went.
type Seconds struct {
	Read    float64 `json:"read"`    // Until the file's columns were in memory.
	Fit     float64 `json:"fit"`     // From there to the result.
	Compile float64 `json:"compile"` // The part of Fit spent only on starting the backend and compiling.
}

// A Coefficient is one row of the summary's table. Its Estimate is nil if earlier columns determine its column.
type Coefficient struct {
	Class     string   `json:"class,omitempty"`
	Name      string   `json:"name"`
	Kind      string   `json:"kind,omitempty"` // Of a marginal effect: "slope" or "change".
	Held      bool     `json:"held,omitempty"` // By a bound, in a fit with no penalty. It is then taken as known.
	Estimate  *float64 `json:"estimate"`
	StdError  *float64 `json:"std_error"`
	Statistic *float64 `json:"statistic"`
	PValue    *float64 `json:"p_value"`
	ConfLow   *float64 `json:"conf_low"`
	ConfHigh  *float64 `json:"conf_high"`
}

// A Test is a chi-squared test, or an F test where the dispersion is estimated or errors are clustered.
type Test struct {
	Name       string   `json:"name,omitempty"`
	Kind       string   `json:"test"` // "chisq" or "F".
	Statistic  float64  `json:"statistic"`
	DF         float64  `json:"df"`
	DFResidual *float64 `json:"df_residual"` // The denominator's, of an F test.
	PValue     float64  `json:"p_value"`
	Wald       bool     `json:"wald,omitempty"` // It rests on the covariance, and not on the likelihood.
}

// Covariance returns the covariance matrix of the estimates, in the order of Summary.Coefficients,
// or nil if the model does not keep it.
func (m *Model) Covariance() [][]float64 {
	if m.CovarianceRoot == nil || !m.ready {
		return nil
	}
	covariance := make([][]float64, len(m.Summary.Coefficients))
	for i := range covariance {
		covariance[i] = make([]float64, len(covariance))
		for k, row := range m.CovarianceRoot {
			if i < len(row) {
				scale := m.rootSign(k) * row[i]
				for j, v := range row {
					covariance[i][j] += scale * v
				}
			}
		}
	}
	return covariance
}

// Variance returns the variance of a weighted sum of the estimates, with one weight for each of
// Summary.Coefficients. It is zero if the model does not keep their covariance.
func (m *Model) Variance(weights []float64) (variance float64) {
	for k, row := range m.CovarianceRoot {
		part := dot(row[:min(len(row), len(weights))], weights)
		variance += m.rootSign(k) * part * part
	}
	return variance
}

func (m *Model) rootSign(row int) float64 {
	if row >= len(m.CovarianceRoot)-m.Subtracted {
		return -1
	}
	return 1
}

// Columns appends the row's value in each column to dst, the intercept's first, so that they line
// up with Summary.Coefficients of one class. It appends nothing if x has the wrong length.
func (m *Model) Columns(dst, x []float64) []float64 {
	x, room := m.inputsOf(x)
	defer room.release()
	if !m.ready || len(x) != len(m.Inputs) {
		return dst
	}
	if !m.NoIntercept {
		dst = append(dst, 1)
	}
	for j, t := range m.Terms {
		first := len(dst)
		if input, plain := t.PlainInput(); plain {
			dst = append(dst, x[input])
			continue
		}
		dst = append(dst, make([]float64, m.widths[j])...)
		for k := range t.Entries() {
			if column, value := t.Entry(x, k); column >= 0 {
				dst[first+column] = value
			}
		}
	}
	return dst
}
