package family

import (
	"fmt"
	"maps"
	"slices"

	"github.com/glmx/glmx/model/link"
)

// Parameters are the settings that [Named] passes on. Zero values are the defaults.
type Parameters struct {
	Link  link.Link
	Power float64 // For "tweedie".
	Theta float64 // For "negative-binomial".
}

var byName = map[string]func(Parameters) Family{
	"binomial":          func(p Parameters) Family { return Binomial(p.Link) },
	"quasi-binomial":    func(p Parameters) Family { return QuasiBinomial(p.Link) },
	"multinomial":       func(p Parameters) Family { return multinomial(p.Link) },
	"gaussian":          func(p Parameters) Family { return Gaussian(p.Link) },
	"poisson":           func(p Parameters) Family { return Poisson(p.Link) },
	"quasi-poisson":     func(p Parameters) Family { return QuasiPoisson(p.Link) },
	"gamma":             func(p Parameters) Family { return Gamma(p.Link) },
	"inverse-gaussian":  func(p Parameters) Family { return InverseGaussian(p.Link) },
	"negative-binomial": func(p Parameters) Family { return NegativeBinomial(p.Link, p.Theta) },
	"tweedie":           func(p Parameters) Family { return Tweedie(p.Link, p.Power) },
}

// Names lists the built-in families.
func Names() []string { return slices.Sorted(maps.Keys(byName)) }

// Named returns a built-in family by the name that the command line and saved models use.
func Named(name string, p Parameters) (Family, error) {
	build, ok := byName[name]
	if !ok {
		return Family{}, fmt.Errorf("unknown family %q: use one of %v", name, Names())
	}
	f := build(p)
	switch {
	case p.Power != 0 && name != "tweedie":
		return f, fmt.Errorf("a power is for the tweedie family, not %s", name)
	case p.Theta != 0 && name != "negative-binomial":
		return f, fmt.Errorf("theta is for the negative-binomial family, not %s", name)
	}
	return f, f.likelihood.Err
}
