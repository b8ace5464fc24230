package load

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/glmx/glmx/internal/formula"
	"github.com/glmx/glmx/internal/likelihood"
	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/model/term"
)

func (l *loader) input(key inputKey) *input {
	if in := l.inputOf[key]; in != nil {
		return in
	}
	in := &input{name: key.name, at: len(l.inputs), factor: key.factor, reference: key.reference}
	l.inputOf[key], l.inputs = in, append(l.inputs, in)
	return in
}

func (l *loader) numericInput(column string) int { return l.input(inputKey{name: column}).at }

// keepInputs has the scan keep what an expression or a part reads.
func (l *loader) keepInputs(each func(use func(input int))) (err error) {
	each(func(at int) {
		if in := l.inputs[at]; in.values == nil && err == nil {
			in.values, err = l.Keep(in.name, in.factor)
		}
	})
	return err
}

func (l *loader) planPart(v int) term.Part {
	variable := &l.formula.Variables[v]
	part := term.Part{Label: variable.Label}
	if column, plain := variable.Column(); plain {
		name := l.formula.Columns[column]
		if declared := variable.Factor || slices.Contains(l.Categorical, name); declared || l.isText(name) {
			in := l.input(inputKey{name, cmp.Or(variable.Reference, l.References[name]), true})
			in.declared, l.factorOf[v] = in.declared || declared, in
			part.Factor = &term.Factor{Input: in.at}
			return part
		}
	}
	if part.Value = l.rebind(variable.Value, l.numericInput); variable.Basis != formula.NoBasis {
		part.Basis = &term.Basis{Width: variable.Degree}
	}
	return part
}

// planParts makes the terms. As in R, a comparison is a factor of FALSE and TRUE.
func (l *loader) planParts() {
	for _, variables := range l.formula.Terms {
		t := make(term.Term, len(variables))
		for i, v := range variables {
			t[i] = l.planPart(v)
		}
		l.model.Terms = append(l.model.Terms, t)
	}
	l.keepsAll = l.formula.KeepsAllLevels(func(v int) bool { return l.factorOf[v] != nil || l.formula.Variables[v].IsLogical() })
	for t, parts := range l.model.Terms {
		for i := range parts {
			if l.keepsAll[t][i] && parts[i].Factor == nil {
				parts[i].Basis = falseAndTrue()
			}
		}
	}
}

func (l *loader) planTerms() error {
	l.planParts()
	for _, t := range l.model.Terms {
		if at, plain := t.PlainInput(); plain {
			request, err := l.Request(l.inputs[at].name, false)
			if err != nil {
				return err
			}
			l.streamed = append(l.streamed, streamed{request, l.places, l.inputs[at].name})
			l.places++
			continue
		}
		for i := range t {
			if err := l.keepInputs(t[i].Inputs); err != nil {
				return err
			}
		}
		if t.Width() > term.MaxColumns {
			return errTooManyColumns
		} else if isIndexed(t) {
			l.indexed += t.Entries()
		} else {
			l.places += t.Width()
		}
	}
	for name := range l.References {
		if !slices.ContainsFunc(l.inputs, func(in *input) bool { return in.factor && in.name == name }) {
			return setting.Errorf("{Config.Reference} names %s, which is not a categorical predictor", words.Quote(name))
		}
	}
	return nil
}

var errTooManyColumns = fmt.Errorf("the terms expand to more than the limit of %d columns; use fewer interactions or levels", term.MaxColumns)

func isIndexed(t term.Term) bool {
	return slices.ContainsFunc(t, func(p term.Part) bool { return p.Factor != nil })
}

func (l *loader) planOffsets() error {
	f := l.formula
	if l.Offset != "" {
		f.Offsets = append(f.Offsets, f.Plain(l.Offset))
	}
	if l.Exposure != "" {
		f.Offsets = append(f.Offsets, formula.Variable{Label: l.Exposure, Value: term.Expr{Op: "log", Args: []term.Expr{f.Plain(l.Exposure).Value}}})
	}
	if len(f.Offsets) > 0 && (l.Likelihood.Response.Kind == likelihood.Class) {
		return errors.New("an offset would move every class alike, so a multinomial model takes none")
	}
	for _, offset := range f.Offsets {
		e := l.rebind(offset.Value, l.numericInput)
		if err := l.keepInputs(e.Inputs); err != nil {
			return err
		}
		l.model.Offsets = append(l.model.Offsets, *e)
	}
	return nil
}
