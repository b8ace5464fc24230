package frame

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/glmx/glmx/internal/basis"
	"github.com/glmx/glmx/internal/formula"
	"github.com/glmx/glmx/internal/gather"
	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/model/term"
)

func (p *Plan) input(key inputKey) *input {
	if in := p.inputOf[key]; in != nil {
		return in
	}
	in := &input{inputKey: key, at: len(p.inputs)}
	p.inputOf[key], p.inputs = in, append(p.inputs, in)
	return in
}

func (p *Plan) numericInput(column string) int { return p.input(inputKey{name: column}).at }

// keepInputs has the scan keep what an expression or a part reads.
func (p *Plan) keepInputs(each func(use func(input int))) (err error) {
	each(func(at int) {
		if in := p.inputs[at]; in.column == 0 && err == nil {
			in.column, err = p.Keep(in.name, in.factor)
		}
	})
	return err
}

func (p *Plan) planPart(v int) term.Part {
	variable := &p.Parsed.Variables[v]
	part := term.Part{Label: variable.Label}
	if column, plain := variable.Column(); plain {
		name := p.Parsed.Columns[column]
		if declared := variable.Factor || slices.Contains(p.Categorical, name); declared || p.isText(name) {
			in := p.input(inputKey{name, cmp.Or(variable.Reference, p.References[name]), true})
			in.declared, p.factorOf[v] = in.declared || declared, in
			part.Factor = &term.Factor{Input: in.at}
			return part
		}
	}
	if part.Value = p.rebind(variable.Value, p.numericInput); variable.Basis != formula.NoBasis {
		part.Basis = &term.Basis{Width: variable.Degree}
	}
	return part
}

// planParts makes the terms. As in R, a comparison is a factor of FALSE and TRUE.
func (p *Plan) planParts() {
	for _, variables := range p.Parsed.Terms {
		t := make(term.Term, len(variables))
		for i, v := range variables {
			t[i] = p.planPart(v)
		}
		p.skeleton.Terms = append(p.skeleton.Terms, t)
	}
	p.keepsAll = p.Parsed.KeepsAllLevels(func(v int) bool { return p.factorOf[v] != nil || p.Parsed.Variables[v].IsLogical() })
	for t, parts := range p.skeleton.Terms {
		for i := range parts {
			if p.keepsAll[t][i] && parts[i].Factor == nil {
				parts[i].Basis = basis.FalseAndTrue()
			}
		}
	}
}

func (p *Plan) planTerms() error {
	p.planParts()
	for _, t := range p.skeleton.Terms {
		if at, plain := t.PlainInput(); plain {
			request, err := p.Request(p.inputs[at].name, false)
			if err != nil {
				return err
			}
			p.plain = append(p.plain, plainColumn{request, p.Places, p.inputs[at].name})
			p.Places++
			continue
		}
		for i := range t {
			if err := p.keepInputs(t[i].Inputs); err != nil {
				return err
			}
		}
		if t.Width() > term.MaxColumns {
			return errTooManyColumns
		} else if isIndexed(t) {
			p.Indexed += t.Entries()
		} else {
			p.Places += t.Width()
		}
	}
	for name := range p.References {
		if !slices.ContainsFunc(p.inputs, func(in *input) bool { return in.factor && in.name == name }) {
			return setting.Errorf("{Config.Reference} names %s, which is not a categorical predictor", words.Quote(name))
		}
	}
	return nil
}

var errTooManyColumns = fmt.Errorf("the terms expand to more than the limit of %d columns; use fewer interactions or levels", term.MaxColumns)

func isIndexed(t term.Term) bool {
	return slices.ContainsFunc(t, func(part term.Part) bool { return part.Factor != nil })
}

func (p *Plan) planOffsets() error {
	f := p.Parsed
	if p.Offset != "" {
		f.Offsets = append(f.Offsets, f.Plain(p.Offset))
	}
	if p.Exposure != "" {
		f.Offsets = append(f.Offsets, formula.Variable{Label: p.Exposure, Value: term.Expr{Op: "log", Args: []term.Expr{f.Plain(p.Exposure).Value}}})
	}
	if len(f.Offsets) > 0 && p.Likelihood.ForClasses != nil {
		return errors.New("an offset would move every class alike, so a multinomial model takes none")
	}
	for _, offset := range f.Offsets {
		e := p.rebind(offset.Value, p.numericInput)
		if err := p.keepInputs(e.Inputs); err != nil {
			return err
		}
		p.skeleton.Offsets = append(p.skeleton.Offsets, *e)
	}
	return nil
}

// Size estimates, by the levels that have been read, how many columns X has, and the bytes of the levels that name them.
func (p *Plan) Size(c *gather.Columns) (columns, levelBytes float64) {
	columns = float64(1 + p.Places)
	for t := 0; p.Indexed > 0 && t < len(p.skeleton.Terms); t++ {
		if !isIndexed(p.skeleton.Terms[t]) {
			continue
		}
		width := float64(p.skeleton.Terms[t].Entries())
		for _, v := range p.Parsed.Terms[t] {
			if in := p.factorOf[v]; in != nil {
				width *= float64(len(c.Values(in.column).Levels))
			}
		}
		columns += width
	}
	for _, in := range p.factorOf {
		levelBytes += float64(c.Values(in.column).LevelBytes)
	}
	return columns, levelBytes
}
