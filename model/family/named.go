package family

import (
	"cmp"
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
	case p.Theta != 0 && !f.spec.HasTheta:
		return f, fmt.Errorf("theta is for the negative-binomial family, not %s", name)
	}
	return f, f.spec.Err
}

// builtIn completes a family. The first of links is its default.
func builtIn(s Spec, l link.Link, links []link.Link, loss func(mu mean, s operands) *node) Family {
	s.Link = cmp.Or(l, links[0])
	if !slices.Contains(links, s.Link) {
		s.Err = fmt.Errorf("the %s family has no link %q: use one of %v", s.Name, string(s.Link), links)
	}
	s.Key = fmt.Sprint(s.Name, " ", s.Link, " ", s.Power)
	s.Loss = func(y, eta, theta *node) *node { return loss(mean{s.Link, eta}, operands{y, theta}) }
	return Family{&s}
}

// operands are a loss's inputs other than the mean.
type operands struct{ y, theta *node }

// quasi keeps a family's loss, gives up its likelihood, and estimates its dispersion.
func quasi(f Family) Family {
	s := f.Spec()
	s.Name, s.Dispersion, s.LogDensity = "quasi-"+s.Name, true, nil
	return Family{&s}
}
