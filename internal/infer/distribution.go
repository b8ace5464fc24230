// Package infer computes standard errors, tests and diagnostics at an optimum, as R defines them.
package infer

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mathext"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/model"
)

// Number returns a pointer to x, or nil if x is not finite.
func Number(x float64) *float64 {
	if !linalg.IsFinite(x) {
		return nil
	}
	return &x
}

// A Reference is the distribution of an estimate over its standard error: Student's t with so many
// degrees of freedom, or the normal if that is zero.
type Reference float64

// ReferenceOf returns the distribution that a summary uses.
func ReferenceOf(s *model.Summary) Reference {
	if len(s.Clusters) > 0 {
		return Reference(slices.MinFunc(s.Clusters, func(a, b model.Cluster) int { return a.Count - b.Count }).Count - 1)
	}
	if s.Statistic == "t" && s.DFResidual != nil {
		return Reference(*s.DFResidual)
	}
	return 0
}

// Quantile returns the half-width of an interval at the given level, in standard errors.
func (df Reference) Quantile(level float64) float64 {
	z := distuv.UnitNormal.Quantile((1 + level) / 2)
	switch {
	case df == 0:
		return z
	case df > 1e6: // The incomplete beta function loses digits here, and one term of the expansion does not.
		return z + (z*z*z+z)/(4*float64(df))
	}
	return distuv.StudentsT{Sigma: 1, Nu: float64(df)}.Quantile((1 + level) / 2)
}

// Test refers a chi-squared statistic to its distribution, or to F where there are degrees of freedom.
func (df Reference) Test(chiSquared, tested float64) model.Test {
	chiSquared = max(chiSquared, 0)
	if df == 0 {
		return model.Test{Kind: "chisq", Statistic: chiSquared, DF: tested, PValue: mathext.GammaIncRegComp(tested/2, chiSquared/2)}
	}
	residual := float64(df)
	return model.Test{
		Kind: "F", Statistic: chiSquared / tested, DF: tested, DFResidual: &residual,
		PValue: mathext.RegIncBeta(residual/2, tested/2, residual/(residual+chiSquared)),
	}
}

// Fill completes a coefficient from its estimate and standard error. Quantile is from [Reference.Quantile].
func (df Reference) Fill(c *model.Coefficient, stdError, quantile float64) {
	estimate := *c.Estimate
	c.StdError, c.Statistic = Number(stdError), Number(estimate/stdError)
	c.ConfLow, c.ConfHigh = Number(estimate-quantile*stdError), Number(estimate+quantile*stdError)
	if z := c.Statistic; z != nil && df == 0 {
		c.PValue = Number(math.Erfc(math.Abs(*z) / math.Sqrt2))
	} else if z != nil {
		c.PValue = Number(df.Test(*z**z, 1).PValue)
	}
}
