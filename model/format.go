package model

import (
	"cmp"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/model/link"
	"github.com/glmx/glmx/model/term"
)

// format2 is the layout of the file, which docs/deploying.md describes. A reader refuses any member or name that it
// does not know, so a new feature adds a member, and leaves it out of the models that do not use it.
type format2 struct {
	common
	Outcome    Outcome     `json:"outcome"`
	Designs    []design    `json:"designs"`
	Predictors []predictor `json:"predictors"`
	Scalars    []scalar    `json:"scalars,omitempty"`
}

// common holds the members that both formats have.
type common struct {
	Family         string         `json:"family"`
	Classes        []string       `json:"classes,omitempty"`
	Response       Response       `json:"response"`
	Inputs         []term.Input   `json:"inputs,omitzero"`
	Missing        []string       `json:"missing,omitempty"`
	Raw            *RawRow        `json:"raw,omitempty"`
	Sparse         bool           `json:"sparse,omitzero"`
	CovarianceRoot [][]float64    `json:"covariance_root,omitempty"`
	Subtracted     int            `json:"subtracted,omitzero"`
	Summary        *Summary       `json:"summary,omitempty"`
	Validation     *Validation    `json:"validation,omitempty"`
	Sketch         *Sketch        `json:"sketch,omitempty"`
	Recipe         jsontext.Value `json:"recipe,omitzero"`
}

// A design turns the inputs into columns. Predictors may share one, as a multinomial model's do.
type design struct {
	Terms       []term.Term `json:"terms,omitzero"` // Left out for sparse rows: they are just the inputs, and may be millions.
	Offsets     []term.Expr `json:"offsets,omitempty"`
	NoIntercept bool        `json:"no_intercept,omitzero"`
	Dependence  *Dependence `json:"dependence,omitempty"`
}

type predictor struct {
	Name      string    `json:"name"`
	Link      link.Link `json:"link"`
	Side      float64   `json:"side,omitzero"`
	Design    int       `json:"design"`
	Intercept float64   `json:"intercept"`
	Blocks    []block   `json:"blocks"`
}

// A block holds one predictor's coefficients for one term.
type block struct {
	Term string    `json:"term"`
	Coef []float64 `json:"coef"`
}

// A scalar is a parameter that is the same in every row.
type scalar struct {
	Name  string  `json:"name"`
	Value float64 `json:"value"`
}

func (m *Model) scalars() map[string]*float64 {
	return map[string]*float64{"power": &m.Power, "theta": &m.Theta}
}

func (m *Model) predictorNames() []string {
	names := slices.Clone(m.MeanClasses())
	for k, class := range names {
		names[k] = cmp.Or(class, "mean")
	}
	return names
}

// sparseBlock names the one block of a model of sparse rows.
const sparseBlock = "(sparse)"

// blocks cuts one predictor's coefficients by term.
func (m *Model) blocks(coef []float64) []block {
	if m.Sparse {
		return []block{{sparseBlock, coef}}
	}
	blocks := make([]block, len(m.Terms))
	for j, t := range m.Terms {
		blocks[j], coef = block{t.Label(), coef[:t.Width()]}, coef[t.Width():]
	}
	return blocks
}

func (m *Model) hasBlocks(blocks []block) bool {
	if m.Sparse {
		return len(blocks) == 1 && blocks[0].Term == sparseBlock && len(blocks[0].Coef) == len(m.Terms)
	}
	return slices.EqualFunc(blocks, m.Terms, func(b block, t term.Term) bool { return b.Term == t.Label() && len(b.Coef) == t.Width() })
}

// toFile lays out a model that has passed [Model.check]. It shares the model's memory.
func (m *Model) toFile() *format2 {
	f := &format2{
		common: common{
			Family: m.Family, Classes: m.Classes, Response: m.Response, Inputs: m.Inputs, Missing: m.Missing, Raw: m.Raw, Sparse: m.Sparse,
			CovarianceRoot: m.CovarianceRoot, Subtracted: m.Subtracted, Summary: m.Summary, Validation: m.Validation, Sketch: m.Sketch, Recipe: m.Recipe,
		},
		Outcome: m.Outcome(),
		Designs: []design{{m.Terms, m.Offsets, m.NoIntercept, m.Dependence}},
	}
	if m.Sparse {
		f.Designs[0].Terms = nil
	}
	columns := len(m.Coef) / m.Outputs()
	for k, name := range m.predictorNames() {
		blocks := m.blocks(m.Coef[k*columns:][:columns])
		f.Predictors = append(f.Predictors, predictor{Name: name, Link: m.Link, Side: m.Side, Intercept: m.Intercept[k], Blocks: blocks})
	}
	for _, name := range slices.Sorted(maps.Keys(m.scalars())) {
		if value := *m.scalars()[name]; value != 0 {
			f.Scalars = append(f.Scalars, scalar{name, value})
		}
	}
	return f
}

// withDesign returns a model that still lacks its link and its parameters.
func (c *common) withDesign(d design) *Model {
	if c.Sparse {
		indices := len(c.Inputs)
		for _, offset := range d.Offsets {
			offset.Inputs(func(input int) { indices = max(0, min(indices, input)) })
		}
		d.Terms = term.PlainTerms(c.Inputs[:indices])
	}
	return &Model{
		Family: c.Family, Classes: c.Classes, Response: c.Response, Inputs: c.Inputs, Missing: c.Missing, Raw: c.Raw, Sparse: c.Sparse,
		CovarianceRoot: c.CovarianceRoot, Subtracted: c.Subtracted, Summary: c.Summary, Validation: c.Validation, Sketch: c.Sketch, Recipe: c.Recipe,
		Terms: d.Terms, Offsets: d.Offsets, NoIntercept: d.NoIntercept, Dependence: d.Dependence,
	}
}

// model refuses what the layout can say and a [Model] cannot.
func (f *format2) model() (*Model, error) {
	if len(f.Designs) == 0 || len(f.Predictors) == 0 {
		return nil, errors.New("it has no predictor")
	}
	m := f.withDesign(f.Designs[0])
	m.Link, m.Side = f.Predictors[0].Link, f.Predictors[0].Side
	if f.Outcome != m.Outcome() {
		return nil, fmt.Errorf("its outcome %s is unknown", words.Quote(string(f.Outcome)))
	}
	for _, s := range f.Scalars {
		field := m.scalars()[s.Name]
		if field == nil {
			return nil, fmt.Errorf("its parameter %s is unknown", words.Quote(s.Name))
		}
		*field = s.Value
	}
	names := m.predictorNames()
	for k, p := range f.Predictors {
		if k >= len(names) || p.Name != names[k] || p.Design != 0 || p.Link != m.Link || p.Side != m.Side {
			return nil, fmt.Errorf("its predictor %s is of an unknown kind", words.Quote(p.Name))
		}
		if !m.hasBlocks(p.Blocks) {
			return nil, fmt.Errorf("the blocks of its predictor %s do not match the terms", words.Quote(p.Name))
		}
		m.Intercept, m.Coef = append(m.Intercept, p.Intercept), slices.Grow(m.Coef, len(p.Blocks))
		for _, b := range p.Blocks {
			m.Coef = append(m.Coef, b.Coef...)
		}
	}
	return m, m.Prepare()
}

// format1 has one design and one link, and all the coefficients in one list. It is only read.
type format1 struct {
	common
	design
	Link      link.Link `json:"link"`
	Side      float64   `json:"side"`
	Power     float64   `json:"power"`
	Theta     float64   `json:"theta"`
	Intercept []float64 `json:"intercept"`
	Coef      []float64 `json:"coef"`
}

func (f *format1) model() (*Model, error) {
	m := f.withDesign(f.design)
	m.Link, m.Side, m.Power, m.Theta, m.Intercept, m.Coef = f.Link, f.Side, f.Power, f.Theta, f.Intercept, f.Coef
	return m, m.Prepare()
}
