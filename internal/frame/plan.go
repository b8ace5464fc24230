// Package frame binds a formula to a table's columns. A [Plan] is made from the header alone. [Plan.Settle] then learns
// classes, levels and knots by questions whose answers add up over windows of rows, wherever those are, and gives a [Frame].
// An [Encoder] writes any window by that frame.
package frame

import (
	"cmp"
	"errors"
	"slices"

	"github.com/glmx/glmx/internal/cell"
	"github.com/glmx/glmx/internal/formula"
	"github.com/glmx/glmx/internal/gather"
	"github.com/glmx/glmx/internal/likelihood"
	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/model/term"
	"github.com/glmx/glmx/table"
)

// A Spec gives columns their roles. The fields that train.Config also has are described there.
type Spec struct {
	Likelihood *likelihood.Likelihood `json:"-"`

	Formula, Target, Positive                           string
	Features, Categorical, Classes, Clusters            []string
	Weights, Freq, Trials, Offset, Exposure, FoldColumn string
	References                                          map[string]string
	ClassWeights                                        map[string]float64
	Balanced, NoIntercept, DropSeparated                bool
	Holdout                                             float64
	Seed                                                uint64

	CheckLevels bool // Nothing holds the coefficients of separated levels.
}

// A Plan says what to read and where it will go. It does not change once it is made.
type Plan struct {
	Spec // With names as the file spells them.
	gather.Selection
	Parsed          *formula.Formula
	Places, Indexed int // Dense columns, and indexed entries, in a row.
	Fold            gather.Column

	skeleton model.Model // Without classes, levels and knots.
	labeller gather.Labeller
	inputs   []*input
	inputOf  map[inputKey]*input
	factorOf map[int]*input // By variable of the formula.
	keepsAll [][]bool       // By term and part: a factor has a column for its reference level too.
	plain    []plainColumn
	clusters []gather.Column
}

// An input is a column of the file as the model reads it.
type input struct {
	inputKey
	at       int           // Among the model's inputs.
	declared bool          // The user called it a factor.
	column   gather.Column // None if it goes straight into the blocks.
}

type inputKey struct {
	name, reference string
	factor          bool
}

// NewPlan plans the reading of a table.
func NewPlan(header *table.Header, spec Spec) (*Plan, error) {
	l := spec.Likelihood
	p := &Plan{
		Spec: spec, Selection: gather.Selection{Header: header}, inputOf: map[inputKey]*input{}, factorOf: map[int]*input{},
		skeleton: model.Model{Family: l.Name, Link: l.Link, Power: l.Power, Theta: l.Theta, Side: l.Side},
	}
	p.Target = cmp.Or(p.Target, p.Header.Target)
	p.Weights, p.Offset = cmp.Or(p.Weights, p.Header.Weights), cmp.Or(p.Offset, p.Header.Offset)
	p.Features, p.Categorical, p.Clusters = slices.Clone(p.Features), slices.Clone(p.Categorical), slices.Clone(p.Clusters)
	for _, names := range [][]string{p.Features, p.Categorical, p.Clusters} {
		for i, name := range names {
			if _, err := p.Header.Find(name); err != nil {
				return nil, err
			}
			names[i] = p.spelt(name)
		}
	}
	for _, step := range []func() error{p.planFormula, p.planResponse, p.planTerms, p.planOffsets, p.planGroups} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	p.skeleton.Raw, p.skeleton.Missing = p.rawRow(), p.Header.Missing
	return p, nil
}

func (p *Plan) planGroups() (err error) {
	for k, name := range p.Clusters {
		if slices.Index(p.Clusters, name) < k {
			return setting.Errorf("{Config.Clusters|--cluster} names %s twice", words.Quote(name))
		}
		way, err := p.Keep(name, true)
		if err != nil {
			return err
		}
		p.clusters = append(p.clusters, way)
	}
	p.Fold, err = p.Keep(p.FoldColumn, true)
	return err
}

// rawRow says where a caller's own rows have the inputs, unless they are just those. Any that the
// rows lack, such as an offset, follow them.
func (p *Plan) rawRow() *model.RawRow {
	raw, differs := &model.RawRow{Width: p.Header.RowWidth}, false
	for i, in := range p.inputs {
		place, _ := p.Header.Find(in.name) // It has been requested.
		if place >= p.Header.RowWidth {
			if in.factor && p.Header.Columns[place].Text {
				return nil
			}
			place, raw.Width = raw.Width, raw.Width+1
		}
		raw.Places, differs = append(raw.Places, place), differs || place != i || in.factor
	}
	if p.Header.RowWidth == 0 || !differs && raw.Width == len(p.inputs) {
		return nil
	}
	return raw
}

func (p *Plan) planFormula() (err error) {
	roles := slices.Clone(p.Clusters)
	for _, name := range []*string{&p.Target, &p.Weights, &p.Freq, &p.Trials, &p.Offset, &p.Exposure, &p.FoldColumn} {
		*name = p.spelt(*name)
		roles = append(roles, *name)
	}
	var others []string
	for _, column := range p.Header.Columns {
		if !column.Label && !slices.Contains(roles, column.Name) {
			others = append(others, column.Name)
		}
	}
	switch {
	case p.Header.Sparse > 0 && (p.Formula != "" || p.Features != nil || p.Categorical != nil):
		return setting.Errorf("sparse rows are used whole: leave out {Config.Formula}, {Config.Features} and {Config.Categorical}")
	case p.Formula != "":
		if p.Parsed, err = formula.Parse(p.Formula, others, p.spelt); err != nil {
			return err
		}
	case p.Target == "":
		return setting.Errorf("name the response with {Config.Target}, or give a {Config.Formula}")
	case slices.Contains(p.Features, p.Target):
		return setting.Errorf("%s is the target, so it cannot be a feature too; remove it from {Config.Features}", words.Quote(p.Target))
	case p.Features != nil:
		p.Parsed = formula.Additive(p.Target, p.Features)
	default:
		p.Parsed = formula.Additive(p.Target, others)
	}
	p.Parsed.Intercept = p.Parsed.Intercept && !p.NoIntercept
	p.skeleton.NoIntercept = !p.Parsed.Intercept
	for _, name := range p.Parsed.Columns { // Even one that is only subtracted should be spelt right.
		if _, err := p.Header.Find(name); err != nil {
			return err
		}
	}
	return nil
}

// spelt returns a column's name as the file has it, so that names compare. An unknown one is reported later.
func (p *Plan) spelt(name string) string {
	if name == "" {
		return ""
	}
	if at, err := p.Header.Find(name); err == nil {
		return p.Header.Columns[at].Name
	}
	return name
}

func (p *Plan) isText(name string) bool {
	at, err := p.Header.Find(name)
	return err == nil && p.Header.Columns[at].Text
}

// rebind copies an expression, pointing it at other inputs.
func (p *Plan) rebind(e term.Expr, inputOf func(column string) int) *term.Expr {
	return new(e.Rebound(func(column int) int { return inputOf(p.Parsed.Columns[column]) }))
}

func (p *Plan) planResponse() (err error) {
	f, r := p.Parsed, &p.skeleton.Response
	*r = model.Response{Label: f.Response.Label, Weights: p.Weights, Freq: p.Freq}
	inputOf := func(column string) int {
		if !slices.Contains(r.Columns, column) {
			r.Columns = append(r.Columns, column)
		}
		return slices.Index(r.Columns, column)
	}
	r.Value = p.rebind(f.Response.Value, inputOf)
	if f.Trials != nil {
		r.Trials = p.rebind(*f.Trials, inputOf)
	} else if p.Trials != "" {
		r.Trials = p.rebind(f.Plain(p.Trials).Value, inputOf)
	}
	_, plain := f.Response.Column()
	kind := p.Likelihood.Response.Kind
	classes := plain && r.Trials == nil && kind != likelihood.Number
	switch {
	case r.Trials != nil && kind != likelihood.Binary:
		return setting.Errorf("trials are for the binomial families, not %s; for a rate use {Config.Exposure}", p.Likelihood.Name)
	case !classes && (p.Classes != nil || p.Positive != "" || kind == likelihood.Class):
		return errors.New("classes need a binomial or multinomial family, and a response that is one column with no trials")
	case classes:
		r.Value = nil
	}
	isWord := func(class string) bool { return class != "" && !cell.Numeric(class) }
	text := classes && (p.isText(r.Columns[0]) || slices.Contains(p.Categorical, r.Columns[0]) ||
		isWord(p.Positive) || slices.ContainsFunc(p.Classes, isWord))
	p.labeller, err = gather.NewLabeller(&p.Selection, *r, nil, p.Likelihood, text)
	return err
}
