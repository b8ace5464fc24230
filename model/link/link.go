// Package link holds the link functions, which tie a model's mean to its linear predictor, in
// plain Go. It needs only the standard library.
package link

import (
	"fmt"
	"math"
	"slices"
)

// A Link maps the mean mu to the linear predictor eta. Its value is its name.
type Link string

// The links.
const (
	Logit    Link = "logit"    // eta = log(mu / (1-mu))
	Probit   Link = "probit"   // eta is the normal quantile of mu
	CLogLog  Link = "cloglog"  // eta = log(-log(1-mu))
	Cauchit  Link = "cauchit"  // eta is the Cauchy quantile of mu
	Log      Link = "log"      // eta = log(mu)
	Identity Link = "identity" // eta = mu
	Inverse  Link = "inverse"  // eta = 1/mu
	Sqrt     Link = "sqrt"     // eta = sqrt(mu)
)

// All lists the links.
func All() []Link { return []Link{Logit, Probit, CLogLog, Cauchit, Log, Identity, Inverse, Sqrt} }

// Check returns an error unless l is one of the links above.
func (l Link) Check() error {
	if !slices.Contains(All(), l) {
		return fmt.Errorf("unknown link %q: use one of %v", string(l), All())
	}
	return nil
}

// Mean returns mu for the given eta.
func (l Link) Mean(eta float64) float64 {
	if l == Logit { // Ahead of the switch, which searches through strings.
		return 1 / (1 + math.Exp(-eta))
	}
	switch l {
	case Probit:
		return math.Erfc(-eta/math.Sqrt2) / 2
	case CLogLog:
		return -math.Expm1(-math.Exp(eta))
	case Cauchit:
		return math.Atan2(1, -eta) / math.Pi
	case Log:
		return math.Exp(eta)
	case Identity:
		return eta
	case Inverse:
		return 1 / eta
	case Sqrt:
		return eta * eta
	}
	return math.NaN()
}

// Eta returns the linear predictor for the given mean.
func (l Link) Eta(mu float64) float64 {
	switch l {
	case Logit:
		return math.Log(mu / (1 - mu))
	case Probit:
		return -math.Sqrt2 * math.Erfcinv(2*mu)
	case CLogLog:
		return math.Log(-math.Log1p(-mu))
	case Cauchit:
		return -1 / math.Tan(math.Pi*mu)
	case Log:
		return math.Log(mu)
	case Identity:
		return mu
	case Inverse:
		return 1 / mu
	case Sqrt:
		return math.Sqrt(mu)
	}
	return math.NaN()
}

// HasUnits reports whether eta changes in scale, and not just by a shift, with the units of the response.
func (l Link) HasUnits() bool { return l == Identity || l == Inverse || l == Sqrt }
