// Package fartest checks that rows which are not in memory give the fit that rows in memory do.
package fartest

import (
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/model/family"
	"github.com/glmx/glmx/model/link"
	"github.com/glmx/glmx/table"
	"github.com/glmx/glmx/train"
)

// A case is a fit to the columns of simulate.Shards, and a part of its error if it should fail.
type fitCase struct {
	train.Config
	fails string
}

func cases() map[string]fitCase {
	const sold, count, cost = "sold ~ x + z + region", "count ~ x + z + region", "cost ~ x + log(z) + region"
	ok := func(c train.Config) fitCase { return fitCase{Config: c} }
	return map[string]fitCase{
		"logistic":          ok(train.Config{Formula: sold}),
		"no errors":         ok(train.Config{Formula: sold, Vcov: "none"}),
		"probit":            ok(train.Config{Formula: sold, Family: family.Binomial(link.Probit), Weights: "w", Freq: "freq"}),
		"cloglog":           ok(train.Config{Formula: sold, Family: family.Binomial(link.CLogLog), Balanced: true}),
		"trials":            ok(train.Config{Formula: "hits ~ x*region", Trials: "trials"}),
		"proportions":       ok(train.Config{Formula: "share ~ x + z", Weights: "trials"}),
		"one against rest":  ok(train.Config{Formula: "kind ~ x", Positive: "k2"}),
		"two classes":       ok(train.Config{Formula: "kind ~ x + z", Classes: []string{"k2", "k0"}}),
		"multinomial":       ok(train.Config{Formula: "kind ~ x + z", Family: family.Multinomial(), Vcov: "hc1"}),
		"multinomial ridge": ok(train.Config{Formula: "kind ~ x + region", Family: family.Multinomial(), Lambda: 0.01}),
		"poisson":           ok(train.Config{Formula: count, Family: family.Poisson(""), Exposure: "days", Cluster: "shop"}),
		"two ways":          ok(train.Config{Formula: sold, Clusters: []string{"shop", "year"}, TestTerms: true, Freq: "freq"}),
		"indicator":         ok(train.Config{Formula: "cost ~ flag + x + I(days > 2):z", Family: family.Gamma("")}),
		"negative binomial": ok(train.Config{Formula: count, Family: family.NegativeBinomial("", 0), Exposure: "days"}),
		"tweedie":           ok(train.Config{Formula: count, Family: family.Tweedie("", 1.5), Vcov: "hc3"}),
		"gamma":             ok(train.Config{Formula: cost, Family: family.Gamma(""), Weights: "w", TestTerms: true}),
		"no intercept":      ok(train.Config{Formula: cost + " - 1", Family: family.Gaussian(link.Log)}),
		"bases":             ok(train.Config{Formula: "sold ~ ns(x, 4) + poly(z, 2) + ns(year, 2):region", Freq: "freq"}),
		"cubic in years":    ok(train.Config{Formula: "cost ~ year + I(year^2) + I(year^3)", Family: family.Gaussian("")}),
		"aliased":           ok(train.Config{Formula: sold + " + twice"}),
		"ridge":             ok(train.Config{Formula: sold + " + factor(shop)", Lambda: 0.01, Standardize: true}),
		"elastic net":       ok(train.Config{Formula: sold + " + factor(shop)", Lambda: 0.005, L1Ratio: 0.5}),
		"lbfgs":             ok(train.Config{Formula: sold, Solver: "lbfgs"}),
		"profile":           ok(train.Config{Formula: "sold ~ x", Profile: true}),
		"firth":             ok(train.Config{Formula: "sold ~ x + flag", Firth: true}),
		"drop separated":    ok(train.Config{Formula: "sold ~ x + closed", DropSeparated: true}),
		"separated level":   {train.Config{Formula: "sold ~ x + closed"}, `every row of "closed[c]"`},
		"separated column":  {train.Config{Formula: "sold ~ x + flag"}, `perfectly by "flag"`},
		"three classes":     {train.Config{Formula: "kind ~ x"}, "3 classes"},
		"a bad cell":        {train.Config{Formula: "sold ~ log(x)"}, "part-00.csv line"},
	}
}

// Compare fits every case, or the named ones, to near in memory and to far as adjust sets it up.
func Compare(t *testing.T, near, far table.Source, adjust func(*train.Config), names ...string) {
	for name, c := range cases() {
		if names != nil && !slices.Contains(names, name) {
			continue
		}
		t.Run(name, func(t *testing.T) {
			plain := c.Config
			plain.Backend = "go"
			want, wantErr := train.Fit(t.Context(), near, plain)
			adjust(&c.Config)
			got, err := train.Fit(t.Context(), far, c.Config)
			switch {
			case c.fails == "" && (err != nil || wantErr != nil):
				t.Fatalf("in memory: %v; far: %v", wantErr, err)
			case c.fails == "":
				Same(t, want.Model, got.Model)
			case err == nil || wantErr == nil || err.Error() != wantErr.Error() || !strings.Contains(err.Error(), c.fails):
				t.Errorf("in memory: %v; far: %v; want %q in both", wantErr, err, c.fails)
			}
		})
	}
}

// Same holds the objective to a relative 1e-8, and every other statistic to 1e-6.
func Same(t *testing.T, want, got *model.Model) {
	t.Helper()
	a, b := want.Summary, got.Summary
	if a.Rows != b.Rows || !slices.Equal(a.Classes, b.Classes) || len(a.Coefficients) != len(b.Coefficients) || len(a.Terms) != len(b.Terms) {
		t.Fatalf("rows %v, classes %q and %d coefficients; want %v, %q and %d", b.Rows, b.Classes, len(b.Coefficients), a.Rows, a.Classes, len(a.Coefficients))
	}
	check := func(what string, want, got *float64, tolerance float64) {
		t.Helper()
		if (want == nil) != (got == nil) {
			t.Errorf("%s is missing from one fit only", what)
		} else if want != nil && !(math.Abs(*got-*want) <= tolerance*(math.Abs(*want)+1e-3)) {
			t.Errorf("%s = %.12g, want %.12g", what, *got, *want)
		}
	}
	check("objective", &a.Objective, &b.Objective, 1e-8)
	for what, pair := range map[string][2]*float64{
		"null deviance": {a.NullDeviance, b.NullDeviance}, "log-likelihood": {a.LogLikelihood, b.LogLikelihood}, "BIC": {a.BIC, b.BIC},
		"dispersion": {a.Dispersion, b.Dispersion}, "theta": {a.Theta, b.Theta},
	} {
		check(what, pair[0], pair[1], 1e-6)
	}
	for j, c := range a.Coefficients {
		other := b.Coefficients[j]
		if c.Name != other.Name {
			t.Errorf("coefficient %d is %s, want %s", j, other.Name, c.Name)
		}
		check(c.Name, c.Estimate, other.Estimate, 1e-6)
		check(c.Name+"'s error", c.StdError, other.StdError, 1e-6)
		check(c.Name+"'s interval", c.ConfHigh, other.ConfHigh, 1e-5)
	}
	for j, input := range want.Inputs {
		if !reflect.DeepEqual(input, got.Inputs[j]) {
			t.Errorf("input %d is %v, want %v", j, got.Inputs[j], input)
		}
	}
	if (want.Dependence == nil) != (got.Dependence == nil) || !slices.Equal(a.Clusters, b.Clusters) {
		t.Errorf("dependence %v and clusters %v, want %v and %v", got.Dependence, b.Clusters, want.Dependence, a.Clusters)
	}
	for i, test := range a.Terms {
		check("the test of "+test.Name, &test.Statistic, &b.Terms[i].Statistic, 1e-6)
	}
}
