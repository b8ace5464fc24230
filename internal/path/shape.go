package path

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/glmx/glmx/internal/param"
	"github.com/glmx/glmx/internal/penalty"
	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/model"
)

// Named is the shape of a penalty as a user gives it, by the names of terms and columns.
type Named struct {
	Factors, Lower, Upper map[string]float64
	Grouped               bool
}

// A Shape says how a penalty falls on each coefficient.
type Shape struct {
	Factors      []float64 // Zero exempts it.
	Lower, Upper []float64 // Both are nil if there are no bounds.
	Groups       [][]int   // The coefficients of each term, if terms enter whole.

	outputs int
}

// Of returns the shape for a model's terms. A column's own name overrides its term's. The first so many coefficients are held at zero.
func (n Named) Of(m *model.Model, params param.Map, held int) (s Shape, err error) {
	s = Shape{Factors: params.Spread(slices.Repeat([]float64{1}, params.X.Columns), 0), outputs: params.Outputs}
	for k := 0; !m.NoIntercept && k < params.Outputs; k++ {
		s.Factors[params.First(k)] = 0
	}
	if err := fill(s.Factors, m, params, n.Factors, "{Config.PenaltyFactors|--penalty-factor}"); err != nil {
		return s, err
	}
	if n.Grouped {
		for _, blocks := range params.Terms(m.Terms) {
			var group []int
			for _, block := range blocks {
				for j := block.From; j < block.To; j++ {
					group = append(group, j)
				}
			}
			s.Groups = append(s.Groups, group)
		}
	}
	if len(n.Lower)+len(n.Upper) == 0 {
		return s, nil
	}
	s.Lower, s.Upper = slices.Repeat([]float64{math.Inf(-1)}, params.Size()), slices.Repeat([]float64{math.Inf(1)}, params.Size())
	if err := fill(s.Lower, m, params, n.Lower, "{Config.Lower}"); err != nil {
		return s, err
	} else if err := fill(s.Upper, m, params, n.Upper, "{Config.Upper}"); err != nil {
		return s, err
	}
	for j, lower := range s.Lower {
		if j < held {
			s.Lower[j], s.Upper[j] = math.Inf(-1), math.Inf(1)
		}
		if lower > s.Upper[j] {
			names := m.ColumnNames()
			name := names[params.Column(j)-(params.X.Columns-len(names))]
			return s, setting.Errorf("{Config.Lower} of %s is %g, which is above its {Config.Upper} of %g", words.Quote(name), lower, s.Upper[j])
		}
	}
	return s, nil
}

// fill gives each coefficient the value that its own name has, or else its term's.
func fill(values []float64, m *model.Model, params param.Map, named map[string]float64, source setting.Phrase) error {
	if len(named) == 0 {
		return nil
	}
	tight := func(name string) string { return strings.ReplaceAll(name, ", ", ",") } // As a formula may have it.
	given, unused := map[string]float64{}, map[string]string{}
	for name, value := range named {
		given[tight(name)], unused[tight(name)] = value, name
	}
	for t, blocks := range params.Terms(m.Terms) {
		for own := range m.Terms[t].Width() {
			for _, name := range []string{m.Terms[t].Label(), m.Terms[t].ColumnName(m.Inputs, own)} {
				value, ok := given[tight(name)]
				for k := 0; ok && k < len(blocks); k++ {
					values[blocks[k].From+own] = value
				}
				delete(unused, tight(name))
			}
		}
	}
	if _, ok := unused[model.InterceptName]; ok && !m.NoIntercept {
		return setting.Errorf("%s names the intercept, which is always free; to hold it, fit a column of ones with {Config.NoIntercept}", source)
	} else if len(unused) > 0 {
		name := slices.Min(slices.Collect(maps.Values(unused)))
		return setting.Errorf("%s names %s, which is no term or column; %s", source, words.Quote(name), words.Suggest(name, m.ColumnNames()))
	}
	return nil
}

// IsBounded reports whether coefficient j has a bound.
func (s Shape) IsBounded(j int) bool {
	return s.Lower != nil && !(math.IsInf(s.Lower[j], -1) && math.IsInf(s.Upper[j], 1))
}

// penalty is a lasso and a ridge of strength 1, on coefficients that count in the given scales.
func (s Shape) penalty(scales []float64) penalty.Penalty {
	p := penalty.Penalty{L1: make([]float64, len(scales)), Ridge: make([]float64, len(scales)), Lower: s.Lower, Upper: s.Upper}
	for j, scale := range scales {
		p.L1[j], p.Ridge[j] = s.Factors[j]*scale, s.Factors[j]*scale*scale
	}
	for _, term := range s.Groups {
		group := slices.DeleteFunc(slices.Clone(term), p.Exempts)
		if len(group) < 2 {
			continue
		} else if p.Groups == nil {
			p.Groups = make([][]int, len(scales))
		}
		for _, j := range group {
			p.L1[j], p.Groups[j] = p.L1[j]*math.Sqrt(float64(len(group)/s.outputs)), group
		}
	}
	return p
}
