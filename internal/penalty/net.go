package penalty

// An ElasticNet is a penalty but for its strength.
type ElasticNet struct {
	// Penalty is that of a lasso and a ridge together, each of strength 1.
	Penalty
	L1Ratio float64
}

// On returns the net on some of the coefficients.
func (e ElasticNet) On(set []int) ElasticNet { return ElasticNet{e.Penalty.On(set), e.L1Ratio} }

// At returns the penalty of the given strength.
func (e ElasticNet) At(lambda float64) Penalty {
	p := e.Penalty
	p.L1, p.Ridge = make([]float64, len(e.L1)), make([]float64, len(e.L1))
	for j := range p.L1 {
		p.L1[j], p.Ridge[j] = lambda*e.L1Ratio*e.L1[j], lambda*(1-e.L1Ratio)*e.Ridge[j]
	}
	if lambda*e.L1Ratio == 0 {
		p.Groups = nil
	}
	return p
}
