package layout

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/glmx/glmx/internal/infer"
	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/score"
)

// mostShown is the length past which a penalised fit's table keeps only its largest coefficients.
const mostShown = 100

// Heading returns the lines that say what was fitted.
func Heading(s *model.Summary) []string {
	title := fmt.Sprintf("%s regression (%s link) of %s", strings.ToUpper(s.Family[:min(1, len(s.Family))])+s.Family[min(1, len(s.Family)):], s.Link, s.Target)
	if s.Family == "binomial" && s.Link == "logit" {
		title = "Logistic regression of " + s.Target
	}
	if s.Firth {
		title += ", by Firth's method"
	}
	lines := []string{Plain(title)}
	switch byClass := len(s.Coefficients) > 0 && s.Coefficients[0].Class != ""; {
	case byClass && s.Lambda == 0 && len(s.Classes) > 0:
		lines = append(lines, fmt.Sprintf("%d classes, against the reference class %s", len(s.Classes), words.Quote(s.Classes[0])))
	case !byClass && len(s.Classes) == 2:
		lines = append(lines, fmt.Sprintf("Positive class: %s (against %s)", words.Quote(s.Classes[1]), words.Quote(s.Classes[0])))
	}
	rows := fmt.Sprintf("Rows: %d", s.Rows.Used)
	if s.Rows.Dropped > 0 {
		rows += fmt.Sprintf(" (%d more dropped for missing values)", s.Rows.Dropped)
	}
	if lines = append(lines, rows); s.Lambda > 0 {
		line := fmt.Sprintf("Penalty: lambda %.6g, L1 ratio %g", s.Lambda, s.L1Ratio)
		if s.GroupLasso {
			line += ", on whole terms"
		}
		lines = append(lines, line)
	}
	return lines
}

// Statistics returns the lines that go below the coefficients.
func Statistics(s *model.Summary) (lines []string) {
	lines = append(lines, fmt.Sprintf("Null deviance:     %s on %s degrees of freedom", optional(s.NullDeviance, 6), count(s.DFNull)))
	residual := "Residual deviance: " + Number(s.Deviance, 6)
	if s.DFResidual != nil {
		residual += " on " + count(*s.DFResidual) + " degrees of freedom"
	}
	var facts []string
	for _, fact := range []struct {
		name  string
		value *float64
	}{{"Log-likelihood", s.LogLikelihood}, {"AIC", s.AIC}, {"BIC", s.BIC}, {"Theta", s.Theta}} {
		if fact.value != nil {
			facts = append(facts, fact.name+": "+Number(*fact.value, 6))
		}
	}
	if s.Statistic == "t" && s.Dispersion != nil && (s.Clusters == nil || *s.Dispersion != 1) {
		facts = append(facts, "Dispersion: "+Number(*s.Dispersion, 6))
	}
	if lines = append(lines, residual); facts != nil {
		lines = append(lines, strings.Join(facts, "   "))
	}
	if infer.IsRobust(s.Vcov) {
		lines = append(lines, "Standard errors: "+Plain(errorKind(s)))
	}
	if s.Excess > 0 {
		lines = append(lines, fmt.Sprintf("Not the optimum: sgd stopped at a relative excess of %.1e", s.Excess))
	}
	if s.Profiled {
		lines = append(lines, "Intervals: profile likelihood")
	}
	took := Number(s.Seconds.Fit, 2) + " s"
	if s.Iterations > 0 { // The model that cv chooses was found along its path.
		took = words.Count(s.Iterations, "iteration") + " in " + took
	}
	return append(lines, "Backend: "+Plain(s.Backend)+"; "+took)
}

func errorKind(s *model.Summary) string {
	var ways []string
	for _, way := range s.Clusters {
		ways = append(ways, fmt.Sprintf("%s (%s)", way.Name, words.Count(way.Count, "cluster")))
	}
	if ways == nil {
		return s.Vcov
	}
	return fmt.Sprintf("clustered by %s; t on %s degrees of freedom", strings.Join(ways, " and "), count(float64(infer.ReferenceOf(s))))
}

// IsAbridged reports whether a fit's table leaves out some coefficients.
func IsAbridged(s *model.Summary) bool { return s.Lambda > 0 && len(s.Coefficients) > mostShown }

// CoefficientTable lays out a fit's coefficients, and says what it left out, if anything.
func CoefficientTable(s *model.Summary) (table Table, omitted string) {
	shown := s.Coefficients
	if IsAbridged(s) {
		size := func(c model.Coefficient) float64 { return math.Abs(*cmp.Or(c.Estimate, new(float64))) }
		shown = slices.DeleteFunc(slices.Clone(shown), func(c model.Coefficient) bool { return size(c) == 0 })
		zeros := len(s.Coefficients) - len(shown)
		if len(shown) > mostShown {
			slices.SortStableFunc(shown, func(a, b model.Coefficient) int { return cmp.Compare(size(b), size(a)) })
			shown = shown[:mostShown]
		}
		omitted = fmt.Sprintf("Not shown: %d zeros and %d smaller coefficients.", zeros, len(s.Coefficients)-zeros-len(shown))
	}
	ratio := map[string]string{"logit": "Odds ratio", "log": "Ratio"}[s.Link]
	return Estimates(shown, s, ratio), omitted
}

// Estimates lays out estimates with their errors. If ratio is not empty, it heads a column of
// their exponentials, and the intervals are of those.
func Estimates(estimates []model.Coefficient, s *model.Summary, ratio string) Table {
	withErrors := slices.ContainsFunc(estimates, func(c model.Coefficient) bool { return c.StdError != nil })
	t := Table{Header: []string{"", "Estimate"}}
	if withErrors {
		t.Header = append(t.Header, "Std. error", s.Statistic, "p")
	}
	if ratio != "" {
		t.Header = append(t.Header, ratio)
	}
	scaled := func(x *float64) string {
		if x != nil && ratio != "" {
			return Number(math.Exp(*x), 4)
		}
		return optional(x, 4)
	}
	if withErrors {
		t.Header = append(t.Header, fmt.Sprintf("%.4g%%", 50-50*s.Level), fmt.Sprintf("%.4g%%", 50+50*s.Level))
	}
	for _, c := range estimates {
		row := []string{Label(c), optional(c.Estimate, 5)}
		if withErrors {
			row = append(row, optional(c.StdError, 5), optional(c.Statistic, 3), pValue(c.PValue))
		}
		if ratio != "" {
			row = append(row, scaled(c.Estimate))
		}
		if withErrors {
			row = append(row, scaled(c.ConfLow), scaled(c.ConfHigh))
		}
		t.Add(row...)
	}
	return t
}

// Effects lays out marginal effects, and says which are slopes and which changes.
func Effects(effects []model.Coefficient, s *model.Summary) Table {
	t := Estimates(effects, s, "")
	t.Header = slices.Insert(t.Header, 1, "Kind")
	for i, e := range effects {
		t.Rows[i] = slices.Insert(t.Rows[i], 1, e.Kind)
	}
	return t
}

// Label is a coefficient's name, after its class if it has one.
func Label(c model.Coefficient) string {
	if c.Class != "" {
		return c.Class + ":" + c.Name
	}
	return c.Name
}

// Tests lays out tests of one kind.
func Tests(heading string, tests ...model.Test) Table {
	t := Table{Header: []string{heading, "df", "Chi-squared", "p"}}
	for _, test := range tests {
		df := count(test.DF)
		if test.DFResidual != nil {
			t.Header[2], df = "F", df+", "+count(*test.DFResidual)
		}
		if test.Wald && !strings.HasPrefix(t.Header[2], "Wald") {
			t.Header[2] = "Wald " + strings.Replace(t.Header[2], "Chi", "chi", 1)
		}
		t.Add(test.Name, df, Number(test.Statistic, 5), pValue(&test.PValue))
	}
	return t
}

// MetricTables lays out the totals and, for classes, the confusion matrix and each class's scores.
func MetricTables(m *score.Metrics) []Table {
	totals := Table{Header: []string{"Rows", strconv.Itoa(m.Rows)}}
	for _, metric := range []struct {
		name  string
		value *float64
	}{{"Accuracy", m.Accuracy}, {"Log loss", m.LogLoss}, {"AUC", m.AUC}, {"Mean deviance", m.MeanDeviance}, {"RMSE", m.RMSE}, {"MAE", m.MAE}} {
		if metric.value != nil {
			totals.Add(metric.name, Number(*metric.value, 4))
		}
	}
	if m.PerClass == nil {
		return []Table{totals}
	}
	confusion := Table{Header: []string{"Truth \\ predicted"}}
	classes := Table{Header: []string{"Class", "Precision", "Recall", "F1", "Support"}}
	for k, c := range m.PerClass {
		row := []string{c.Name}
		for _, weight := range m.Confusion[k] {
			row = append(row, count(weight))
		}
		confusion.Header = append(confusion.Header, c.Name)
		confusion.Add(row...)
		classes.Add(c.Name, fmt.Sprintf("%.4f", c.Precision), fmt.Sprintf("%.4f", c.Recall), fmt.Sprintf("%.4f", c.F1), count(c.Support))
	}
	return []Table{totals, confusion, classes}
}
