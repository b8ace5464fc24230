// Package train fits generalized linear models: one fit, a path of penalties, or a path with
// cross-validation.
package train

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/infer"
	"github.com/glmx/glmx/internal/likelihood"
	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/model/family"
)

// Config describes a fit. The zero value is logistic regression with an intercept, no penalty and
// standard errors, of a source that names its own target, as [table.Slices] does.
type Config struct {
	Family family.Family // Zero means [family.Logistic].

	Target      string            // The response's column.
	Features    []string          // The predictors. Nil means every column with no other role.
	Formula     string            // In place of those two, as in "y ~ a*b + log(c)".
	Categorical []string          // Numeric columns to take as levels. Text columns always are.
	Reference   map[string]string // The reference level of a column. The default is the first.
	NoIntercept bool

	Classes  []string // Keep only rows of these classes. The first is the reference.
	Positive string   // Set this class against all the others.

	Weights      string             // A column of precision weights, as R's weights=.
	Freq         string             // A column of the number of identical rows that each stands for.
	Trials       string             // Binomial: the target counts successes out of this column.
	Offset       string             // A column that is added to the linear predictor.
	Exposure     string             // A column whose logarithm is.
	ClassWeights map[string]float64 // Multiply the weights of the named classes.
	Balanced     bool               // Give every class the same total weight.

	// The objective is the weighted mean of half the unit deviance, plus, for each coefficient b
	// but the intercept, Lambda·(L1Ratio·|b| + (1-L1Ratio)·b²/2).
	Lambda         float64
	L1Ratio        float64
	C              float64            // scikit-learn's spelling: Lambda = 1 / (C × total weight).
	Standardize    bool               // Penalise as if each column had variance 1.
	PenaltyFactors map[string]float64 // Multiply the penalty of the named terms or columns.
	// GroupLasso makes the L1 part Σ √(a term's columns)·‖its coefficients‖, over all classes, so that a term enters whole.
	GroupLasso bool
	// Lower and Upper bound the coefficients of the named terms or columns, with or without a penalty.
	Lower, Upper map[string]float64

	Firth         bool // Firth's bias-reduced fit, which is finite under separation.
	DropSeparated bool // Drop the rows of levels that alone separate, and fit the rest.

	Vcov      string   // "model", "hc0", "hc1", "hc3" or "none". The default is "model", or "none" with a penalty.
	Cluster   string   // A column of groups, for clustered standard errors.
	Clusters  []string // Further such columns, to cluster in two or more ways.
	Level     float64  // Of the intervals. Zero means 0.95.
	Profile   bool     // Profile-likelihood intervals, in place of Wald's.
	TestTerms bool     // A test of dropping each term: by the likelihood ratio, or Wald's with robust errors.
	Residuals bool     // Residuals, leverage and Cook's distance for each row.

	Holdout float64 // A stratified share of the rows to leave out, and to report on.
	Seed    uint64  // For the holdout and for folds.

	Solver  string  // "auto" (the default), "newton", "lbfgs", "gd", or "sgd", which stops short of the optimum.
	Backend string  // "auto" (the default), "go", "cpu" or "cuda". A named one is never replaced.
	Tol     float64 // Bound on the objective's relative excess over its minimum. Zero means 1e-8.
	MaxIter int     // Zero chooses by the solver. Running out is an error. For "sgd", the epochs.

	// Memory is a limit in bytes. Rows that would not fit in it, or with none in the machine's free
	// memory, stream through a temporary file, and give the same answer.
	Memory int64

	// Progress, if not nil, is called as the work goes on, by one goroutine at a time.
	Progress func(Progress)
}

const defaultTol = 1e-8

// mostWays bounds the ways of clustering, since each doubles the work.
const mostWays = 6

// Progress says how far a fit has come.
type Progress struct {
	Stage     string // "reading" counts rows, "fitting" iterations, and "path" penalties.
	Done      int
	Total     int     // An estimate; zero if there is none.
	Objective float64 // While fitting.
}

// A ConfigError says that the settings are wrong, whatever the data.
type ConfigError struct {
	Reason   string
	Settings []string // The fields that the reason names, such as "Config.Lambda".

	cause error
}

func newConfigError(cause error) *ConfigError {
	return &ConfigError{cause.Error(), setting.Flatten(cause).Settings, cause}
}

func (e *ConfigError) Error() string { return e.Reason }

func (e *ConfigError) Unwrap() error { return e.cause }

func (c *Config) penalised() bool { return c.Lambda > 0 || c.C > 0 }

func (c *Config) bounded() bool { return len(c.Lower)+len(c.Upper) > 0 }

func nonNegative(x float64) bool { return x >= 0 && !math.IsInf(x, 1) }

// A rule is a reason to refuse, and whether it applies.
type rule struct {
	broken bool
	reason setting.Phrase
}

func firstBroken(rules []rule) error {
	for _, r := range rules {
		if r.broken {
			return newConfigError(setting.Errorf("%s", r.reason))
		}
	}
	return nil
}

func checkChoice(name setting.Phrase, value string, choices ...string) error {
	if value == "" || slices.Contains(choices, value) {
		return nil
	}
	return newConfigError(setting.Errorf("unknown %s %q: use one of %s", name, value, strings.Join(choices, ", ")))
}

// complete fills in the defaults, and refuses settings that do not go together.
func (c *Config) complete(penalised bool) error {
	f := c.Family.Likelihood()
	if f.Err != nil {
		return newConfigError(f.Err)
	}
	c.Solver, c.Tol, c.Level = cmp.Or(c.Solver, "auto"), cmp.Or(c.Tol, defaultTol), cmp.Or(c.Level, 0.95)
	if c.Backend == "auto" {
		c.Backend = ""
	}
	if c.Cluster != "" {
		c.Cluster, c.Clusters = "", slices.Concat([]string{c.Cluster}, c.Clusters)
	}
	clustered := len(c.Clusters) > 0
	errorsAsked := c.Vcov != "" && c.Vcov != infer.None || clustered
	for name, factor := range c.PenaltyFactors {
		if !nonNegative(factor) {
			return newConfigError(setting.Errorf("{Config.PenaltyFactors|--penalty-factor} of %q must be zero or more", name))
		}
	}
	for name, bounds := range map[setting.Phrase]map[string]float64{"{Config.Lower}": c.Lower, "{Config.Upper}": c.Upper} {
		for term, bound := range bounds {
			if !linalg.IsFinite(bound) {
				return newConfigError(setting.Errorf("%s of %q must be a finite number; leave it out for no bound", name, term))
			}
		}
	}
	if err := cmp.Or(
		checkChoice("{Config.Solver}", c.Solver, "auto", "newton", "lbfgs", "gd", sgd),
		checkChoice("{Config.Backend}", c.Backend, "auto", backend.Go, backend.CPU, backend.CUDA),
		checkChoice("{Config.Vcov}", c.Vcov, infer.Model, infer.HC0, infer.HC1, infer.HC3, infer.None),
	); err != nil {
		return err
	}
	const inferential = "{Config.Vcov}, {Config.Clusters|--cluster}, {Config.Profile}, {Config.TestTerms}, {Config.Residuals} and {Config.Firth}"
	err := firstBroken([]rule{
		{c.Formula != "" && (c.Target != "" || c.Features != nil), "{Config.Formula} takes the place of {Config.Target} and {Config.Features}; give one or the other"},
		{c.Classes != nil && c.Positive != "", "give {Config.Classes} or {Config.Positive}, not both"},
		{c.Classes != nil && (len(c.Classes) < 2 || f.Response.Kind == likelihood.Binary && len(c.Classes) != 2), "{Config.Classes} takes two classes, the negative and then the positive, or more for a multinomial model"},
		{!nonNegative(c.Lambda) || !nonNegative(c.C), "{Config.Lambda} and {Config.C|-C} must be finite, and not negative"},
		{c.Lambda > 0 && c.C > 0, "{Config.Lambda} and {Config.C|-C} say the same thing; give one"},
		{!(c.L1Ratio >= 0 && c.L1Ratio <= 1), "{Config.L1Ratio} must be between 0 and 1"},
		{!penalised && (c.L1Ratio > 0 || c.PenaltyFactors != nil), "{Config.L1Ratio} and {Config.PenaltyFactors|--penalty-factor} shape a penalty; give its strength with {Config.Lambda} or {Config.C|-C}"},
		{c.GroupLasso && c.L1Ratio == 0, "{Config.GroupLasso} shapes the L1 part of a penalty, and there is none; give {Config.Lambda} and {Config.L1Ratio 1}, or leave it out"},
		{(c.L1Ratio > 0 || c.bounded()) && c.Solver != "auto" && c.Solver != "newton", "a lasso, {Config.Lower} and {Config.Upper} need {Config.Solver auto}"},
		{c.bounded() && (c.Firth || c.Profile || c.TestTerms), "{Config.Lower} and {Config.Upper} do not go with {Config.Firth}, {Config.Profile} or {Config.TestTerms}, which refit without bounds"},
		{!(c.Level > 0 && c.Level < 1), "{Config.Level} must be between 0 and 1, such as 0.95"},
		{!(c.Holdout >= 0 && c.Holdout < 1), "{Config.Holdout} must be a share below 1, such as 0.2"},
		{c.Memory < 0, "{Config.Memory} cannot be negative"},
		{!(c.Tol > 0 && c.Tol < 1) || c.MaxIter < 0, "{Config.Tol} must be between 0 and 1, and {Config.MaxIter} positive"},
		{penalised && (errorsAsked || c.Profile || c.TestTerms || c.Residuals || c.Firth), "standard errors, tests and residuals are for a fit with no penalty; leave out {Config.Lambda}, or else " + inferential},
		{c.Solver == sgd && (errorsAsked || c.Profile || c.TestTerms || c.Residuals || c.Firth || f.Given != nil), "standard errors, tests, residuals and estimating theta need an exact solver, not sgd; use {Config.Solver auto}, or leave out " + inferential},
		{len(c.Clusters) > mostWays || slices.Contains(c.Clusters, ""), setting.Phrase(fmt.Sprintf("{Config.Clusters|--cluster} takes the names of up to %d columns", mostWays))},
		{clustered && c.Vcov != "" && c.Vcov != infer.HC0, "{Config.Clusters|--cluster} chooses its own standard errors; leave out {Config.Vcov}"},
		{c.Profile && (clustered || c.Vcov != "" && c.Vcov != infer.Model), "{Config.Profile} goes with {Config.Vcov model}"},
		{c.Firth && f.Jeffreys == nil, "{Config.Firth} is for the binomial family with the logit link, and poisson with the log link"},
		{c.Firth && (c.Profile || c.TestTerms), "{Config.Profile} and {Config.TestTerms} use the plain likelihood, so they do not go with {Config.Firth}"},
		{f.Outputs() != 1 && (c.Vcov == infer.HC3 || c.Residuals), "a model with a linear predictor for each class has no leverage, so no HC3 errors or residuals by row; use {Config.Vcov hc1}"},
	})
	switch {
	case clustered:
		c.Vcov = infer.Cluster
	case penalised || c.Solver == sgd:
		c.Vcov = infer.None
	}
	c.Vcov = cmp.Or(c.Vcov, infer.Model)
	return err
}
