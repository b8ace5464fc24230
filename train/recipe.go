package train

import (
	"encoding/json"
	"errors"

	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/model/family"
)

// A recipe is the part of a Config that decides the optimum, as a model file holds it.
type recipe struct {
	Formula        string             `json:"formula,omitempty"`
	Categorical    []string           `json:"categorical,omitempty"`
	Reference      map[string]string  `json:"reference,omitempty"`
	Trials         string             `json:"trials,omitempty"`
	Offset         string             `json:"offset,omitempty"`
	Exposure       string             `json:"exposure,omitempty"`
	Standardize    bool               `json:"standardize,omitempty"`
	PenaltyFactors map[string]float64 `json:"penalty_factors,omitempty"`
	DropSeparated  bool               `json:"drop_separated,omitempty"`
	Lower          map[string]float64 `json:"lower,omitempty"`
	Upper          map[string]float64 `json:"upper,omitempty"`
}

func (j *job) recordRecipe(m *model.Model) (err error) {
	m.Recipe, err = json.Marshal(recipe{
		j.Formula, j.Categorical, j.Reference, j.Trials, j.Offset, j.Exposure, j.Standardize, j.PenaltyFactors, j.DropSeparated, j.Lower, j.Upper,
	})
	return err
}

// ConfigOf returns the settings that fit the same model again, to the same rows or to new ones.
// A theta that was estimated is held at its estimate, and a custom family is an error.
func ConfigOf(m *model.Model) (Config, error) {
	var r recipe
	if m == nil || m.Summary == nil || json.Unmarshal(m.Recipe, &r) != nil {
		return Config{}, errors.New("the model does not say how it was fitted")
	}
	f, err := family.Named(m.Family, family.Parameters{Link: m.Link, Power: m.Power, Theta: m.Theta})
	c := Config{
		Family: f, Formula: r.Formula, Categorical: r.Categorical, Reference: r.Reference, NoIntercept: m.NoIntercept,
		Weights: m.Response.Weights, Freq: m.Response.Freq, Trials: r.Trials, Offset: r.Offset, Exposure: r.Exposure,
		Lambda: m.Summary.Lambda, L1Ratio: m.Summary.L1Ratio, Standardize: r.Standardize, PenaltyFactors: r.PenaltyFactors,
		Firth: m.Summary.Firth, DropSeparated: r.DropSeparated, GroupLasso: m.Summary.GroupLasso, Lower: r.Lower, Upper: r.Upper,
	}
	if r.Formula == "" && !m.Sparse {
		c.Target, c.Features = m.Response.Label, []string{}
		for _, t := range m.Terms {
			c.Features = append(c.Features, t.Label())
		}
	}
	if m.Response.OneVsRest {
		c.Positive = m.Classes[1]
	} else {
		c.Classes = m.Classes
	}
	for class, weight := range m.Response.ClassWeights {
		if class == 0 {
			c.ClassWeights = map[string]float64{}
		}
		c.ClassWeights[m.Classes[class]] = weight
	}
	return c, err
}
