// Package train fits generalized linear models: one fit, a path of penalties, or a path with
// cross-validation. Messages name settings as the command line does: --lambda is [Config.Lambda].
package train

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/infer"
	"github.com/glmx/glmx/internal/solve"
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
type ConfigError struct{ Reason string }

func (e *ConfigError) Error() string { return e.Reason }

func (c *Config) penalised() bool { return c.Lambda > 0 || c.C > 0 }

func nonNegative(x float64) bool { return x >= 0 && !math.IsInf(x, 1) }

// A rule is a reason to refuse, and whether it applies.
type rule struct {
	broken bool
	reason string
}

func firstBroken(rules []rule) error {
	for _, r := range rules {
		if r.broken {
			return &ConfigError{r.reason}
		}
	}
	return nil
}

// complete fills in the defaults, and refuses settings that do not go together.
func (c *Config) complete(penalised bool) error {
	f := c.Family.Spec()
	if f.Err != nil {
		return &ConfigError{f.Err.Error()}
	}
	c.Solver, c.Tol, c.Level = cmp.Or(c.Solver, "auto"), cmp.Or(c.Tol, defaultTol), cmp.Or(c.Level, 0.95)
	if c.Backend == "auto" {
		c.Backend = ""
	}
	if c.Cluster != "" {
		c.Cluster, c.Clusters = "", slices.Concat([]string{c.Cluster}, c.Clusters)
	}
	clustered := len(c.Clusters) > 0
	methods := []solve.Method{solve.Auto, solve.Newton, solve.LBFGS, solve.GradientDescent, sgd}
	errorsAsked := c.Vcov != "" && c.Vcov != infer.None || clustered
	for name, factor := range c.PenaltyFactors {
		if !nonNegative(factor) {
			return &ConfigError{fmt.Sprintf("the penalty factor of %q must be zero or more", name)}
		}
	}
	err := firstBroken([]rule{
		{!slices.Contains(methods, solve.Method(c.Solver)), fmt.Sprintf("unknown solver %q: use one of %v", c.Solver, methods)},
		{c.Backend != "" && !slices.Contains(backend.Kinds, c.Backend), fmt.Sprintf("unknown backend %q: use auto, go, cpu or cuda", c.Backend)},
		{!slices.Contains([]string{"", infer.Model, infer.HC0, infer.HC1, infer.HC3, infer.None}, c.Vcov), fmt.Sprintf("unknown --vcov %q: use model, hc0, hc1, hc3 or none", c.Vcov)},
		{c.Formula != "" && (c.Target != "" || c.Features != nil), "--formula takes the place of --target and --features; give one or the other"},
		{c.Classes != nil && c.Positive != "", "give --classes or --positive, not both"},
		{c.Classes != nil && (len(c.Classes) < 2 || f.Binary && len(c.Classes) != 2), "--classes takes two classes, the negative and then the positive, or more for a multinomial model"},
		{!nonNegative(c.Lambda) || !nonNegative(c.C), "--lambda and -C must be finite, and not negative"},
		{c.Lambda > 0 && c.C > 0, "--lambda and -C say the same thing; give one"},
		{!(c.L1Ratio >= 0 && c.L1Ratio <= 1), "--l1-ratio must be between 0 and 1"},
		{!penalised && (c.L1Ratio > 0 || c.PenaltyFactors != nil), "--l1-ratio and --penalty-factor shape a penalty; give its strength with --lambda or -C"},
		{c.L1Ratio > 0 && c.Solver != "auto" && c.Solver != "newton", "a lasso needs --solver auto"},
		{!(c.Level > 0 && c.Level < 1), "--level must be between 0 and 1, such as 0.95"},
		{!(c.Holdout >= 0 && c.Holdout < 1), "--holdout must be a share below 1, such as 0.2"},
		{c.Memory < 0, "--memory cannot be negative"},
		{!(c.Tol > 0 && c.Tol < 1) || c.MaxIter < 0, "--tol must be between 0 and 1, and --max-iter positive"},
		{penalised && (errorsAsked || c.Profile || c.TestTerms || c.Residuals || c.Firth), "standard errors, tests, residuals and --firth are for a fit with no penalty"},
		{c.Solver == sgd && (errorsAsked || c.Profile || c.TestTerms || c.Residuals || c.Firth || f.HasTheta && f.Theta == 0), "standard errors, tests, residuals, --firth and estimating theta need an exact solver, not sgd"},
		{len(c.Clusters) > mostWays || slices.Contains(c.Clusters, ""), fmt.Sprintf("--cluster takes the names of up to %d columns", mostWays)},
		{clustered && c.Vcov != "" && c.Vcov != infer.HC0, "--cluster chooses its own standard errors; leave out --vcov"},
		{c.Profile && (clustered || c.Vcov != "" && c.Vcov != infer.Model), "--profile goes with --vcov model"},
		{c.Firth && (!f.Canonical() || f.Dispersion || f.Multiclass), "--firth is for the binomial family with the logit link, and poisson with the log link"},
		{c.Firth && (c.Profile || c.TestTerms), "--profile and --test-terms use the plain likelihood, so they do not go with --firth"},
		{f.Multiclass && (c.Vcov == infer.HC3 || c.Residuals), "a multinomial model has no leverage, so no HC3 errors or residuals by row; use --vcov hc1"},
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

var errNoSource = errors.New("the source is nil")
