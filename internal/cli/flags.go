package cli

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/model/family"
	"github.com/glmx/glmx/model/link"
	"github.com/glmx/glmx/train"
)

// modelFlags are those that fit, path and cv share.
type modelFlags struct {
	Target      string   `group:"Columns" placeholder:"COL" help:"The response."`
	Features    []string `group:"Columns" placeholder:"COL" help:"The predictors. The default is every column with no other role."`
	Formula     string   `group:"Columns" help:"In place of those two, as in R: 'y ~ a*b + log(c) + factor(d)'."`
	Categorical []string `group:"Columns" placeholder:"COL" help:"Numeric columns to take as levels. Text columns always are."`
	Reference   []string `group:"Columns" placeholder:"COL=LEVEL" help:"The reference level of a column."`
	Classes     []string `group:"Columns" placeholder:"NEG,POS" help:"Keep only rows with these target values. The first is the reference."`
	Positive    string   `group:"Columns" placeholder:"VALUE" help:"Set this value against all the others."`
	Weights     string   `group:"Columns" placeholder:"COL" help:"Precision weights, as R's weights=."`
	Freq        string   `group:"Columns" placeholder:"COL" help:"Each row stands for this many identical rows."`
	Trials      string   `group:"Columns" placeholder:"COL" help:"Binomial: the target counts successes out of this many."`
	Offset      string   `group:"Columns" placeholder:"COL" help:"Added to the linear predictor."`
	Exposure    string   `group:"Columns" placeholder:"COL" help:"Its logarithm is added to the linear predictor."`

	Family      string  `group:"Model" default:"binomial" help:"binomial, multinomial, gaussian, poisson, gamma, inverse-gaussian, negative-binomial, tweedie, quasi-poisson or quasi-binomial."`
	Link        string  `group:"Model" help:"logit, probit, cloglog, cauchit, log, identity, inverse or sqrt."`
	Power       float64 `group:"Model" placeholder:"P" help:"Tweedie's power."`
	Theta       float64 `group:"Model" placeholder:"T" help:"The negative binomial's shape. It is estimated when absent."`
	NoIntercept bool    `group:"Model" help:"Fit no intercept."`
	ClassWeight string  `group:"Model" placeholder:"balanced|NAME=W,…" help:"Multiply the weights by class."`

	L1Ratio       *float64 `group:"Penalty" name:"l1-ratio" placeholder:"A" help:"The lasso's share: 0 is ridge. The default is 0 for fit, and 1 for path and cv."`
	Standardize   bool     `group:"Penalty" help:"Penalise as if each column had variance 1."`
	PenaltyFactor []string `group:"Penalty" placeholder:"NAME=F" help:"Multiply the penalty of a term or column."`
	GroupLasso    bool     `group:"Penalty" help:"Let each term, such as a factor or a spline, enter whole or not at all."`
	Lower         []string `group:"Penalty" placeholder:"NAME=V" help:"A bound on the coefficients of a term or column, with or without a penalty."`
	Upper         []string `group:"Penalty" placeholder:"NAME=V" help:"Likewise."`

	Solver  string  `group:"Solver" default:"auto" help:"auto, newton, lbfgs, gd, or sgd, which is not exact."`
	Backend string  `group:"Solver" default:"auto" help:"auto, go, cpu or cuda."`
	Tol     float64 `group:"Solver" placeholder:"T" help:"Bound on the objective's relative excess over its minimum. The default is 1e-8, and 3e-7 along a path."`
	MaxIter int     `group:"Solver" placeholder:"N" help:"Running out of iterations is an error. For sgd, the epochs."`
	Memory  size    `group:"Solver" placeholder:"SIZE" help:"Stay below this, as in 2GB, by streaming. Data that would not fit in the free memory streams anyway."`
	Seed    uint64  `group:"Solver" placeholder:"N" help:"For the holdout and for folds."`
}

func (f *modelFlags) config(c *console) (config train.Config, err error) {
	config = train.Config{
		Target: f.Target, Features: f.Features, Formula: f.Formula, Categorical: f.Categorical,
		Classes: f.Classes, Positive: f.Positive, Weights: f.Weights, Freq: f.Freq, Trials: f.Trials, Offset: f.Offset,
		Exposure: f.Exposure, NoIntercept: f.NoIntercept, Standardize: f.Standardize, GroupLasso: f.GroupLasso, Balanced: f.ClassWeight == "balanced",
		Solver: f.Solver, Backend: f.Backend, Tol: f.Tol, MaxIter: f.MaxIter, Seed: f.Seed, Memory: int64(f.Memory), Progress: c.progress.update,
	}
	c.limitHeap(f.Memory)
	if config.Reference, err = parseReferences(f.Reference); err != nil {
		return config, err
	}
	if config.PenaltyFactors, err = parseNumbers("--penalty-factor", "NAME=FACTOR,…", f.PenaltyFactor); err != nil {
		return config, err
	}
	if config.Lower, err = parseNumbers("--lower", "NAME=VALUE,…", f.Lower); err != nil {
		return config, err
	}
	if config.Upper, err = parseNumbers("--upper", "NAME=VALUE,…", f.Upper); err != nil {
		return config, err
	}
	if f.L1Ratio != nil {
		config.L1Ratio = *f.L1Ratio
	}
	if config.Family, err = family.Named(f.Family, family.Parameters{Link: link.Link(f.Link), Power: f.Power, Theta: f.Theta}); err != nil {
		return config, usageError(setting.Flatten(err).OnCommandLine)
	}
	if f.ClassWeight != "" && !config.Balanced {
		config.ClassWeights, err = parseNumbers("--class-weight", "balanced or NAME=WEIGHT,…", strings.Split(f.ClassWeight, ","))
	}
	return config, err
}

// parsePairs gathers named values. It returns nil if there are none.
func parsePairs[T any](flag, form string, pairs []string, parse func(pair string) (name string, value T, ok bool)) (map[string]T, error) {
	var values map[string]T
	for _, pair := range pairs {
		name, value, ok := parse(pair)
		if !ok {
			return nil, usageError(fmt.Sprintf("%s takes %s and not %q", flag, form, pair))
		} else if _, repeated := values[name]; repeated {
			return nil, usageError(fmt.Sprintf("%s gives %q two values; keep one", flag, name))
		} else if values == nil {
			values = map[string]T{}
		}
		values[name] = value
	}
	return values, nil
}

func parseReferences(pairs []string) (map[string]string, error) {
	return parsePairs("--reference", "COL=LEVEL,…", pairs, func(pair string) (string, string, bool) { return strings.Cut(pair, "=") })
}

func parseNumbers(flag, form string, pairs []string) (map[string]float64, error) {
	for i := len(pairs) - 2; i >= 0; i-- { // The list was cut at every comma, and a name such as ns(x, 3) has one.
		if strings.Count(pairs[i], "(") > strings.Count(pairs[i], ")") && strings.Contains(pairs[i+1], ")") && !strings.Contains(pairs[i], "=") {
			pairs = slices.Concat(pairs[:i], []string{pairs[i] + "," + pairs[i+1]}, pairs[i+2:])
		}
	}
	return parsePairs(flag, form, pairs, func(pair string) (string, float64, bool) {
		at := strings.LastIndex(pair, "=") // A name may hold one.
		number, err := strconv.ParseFloat(pair[at+1:], 64)
		return pair[:max(at, 0)], number, at >= 0 && err == nil
	})
}

// notes tells the user what the fit did to the data, and how it could be faster.
func (c *console) notes(notes []string, advice string) {
	for _, note := range notes {
		c.note("%s", note)
	}
	if advice != "" {
		c.note("%s", advice)
	}
}
