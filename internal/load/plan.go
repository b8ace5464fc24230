package load

import (
	"cmp"
	"errors"
	"slices"

	"github.com/glmx/glmx/internal/cell"
	"github.com/glmx/glmx/internal/formula"
	"github.com/glmx/glmx/internal/likelihood"
	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/model/term"
	"github.com/glmx/glmx/table"
)

// An input is a column of the file as the model reads it.
type input struct {
	name      string
	at        int // Among the model's inputs.
	factor    bool
	declared  bool // The user called it a factor.
	reference string

	values *table.Values // Nil if it goes straight into the blocks.
	index  []int32       // A factor's final level in each row in hand,
	known  []int32       // and of each code.
}

type inputKey struct {
	name, reference string
	factor          bool
}

// A streamed column is a term of its own, which is copied into the blocks as it is read.
type streamed struct {
	request, place int
	name           string
}

// plan decides, from the header alone, what to read and where it will go.
func (l *loader) plan() error {
	l.Target = cmp.Or(l.Target, l.Header.Target)
	l.Weights, l.Offset = cmp.Or(l.Weights, l.Header.Weights), cmp.Or(l.Offset, l.Header.Offset)
	l.Features, l.Categorical, l.Clusters = slices.Clone(l.Features), slices.Clone(l.Categorical), slices.Clone(l.Clusters)
	for _, names := range [][]string{l.Features, l.Categorical, l.Clusters} {
		for i, name := range names {
			if _, err := l.Header.Find(name); err != nil {
				return err
			}
			names[i] = l.spelt(name)
		}
	}
	for _, step := range []func() error{l.planFormula, l.planResponse, l.planTerms, l.planOffsets, l.planGroups} {
		if err := step(); err != nil {
			return err
		}
	}
	l.model.Raw, l.model.Missing = l.rawRow(), l.Header.Missing
	return nil
}

func (l *loader) planGroups() (err error) {
	for k, name := range l.Clusters {
		if slices.Index(l.Clusters, name) < k {
			return setting.Errorf("{Config.Clusters|--cluster} names %s twice", words.Quote(name))
		}
		way, err := l.Keep(name, true)
		if err != nil {
			return err
		}
		l.clusters = append(l.clusters, way)
	}
	l.fold, err = l.Keep(l.FoldColumn, true)
	return err
}

// rawRow says where a caller's own rows have the inputs, unless they are just those. Any that the
// rows lack, such as an offset, follow them.
func (l *loader) rawRow() *model.RawRow {
	raw, differs := &model.RawRow{Width: l.Header.RowWidth}, false
	for i, in := range l.inputs {
		place, _ := l.Header.Find(in.name) // It has been requested.
		if place >= l.Header.RowWidth {
			if in.factor && l.Header.Columns[place].Text {
				return nil
			}
			place, raw.Width = raw.Width, raw.Width+1
		}
		raw.Places, differs = append(raw.Places, place), differs || place != i || in.factor
	}
	if l.Header.RowWidth == 0 || !differs && raw.Width == len(l.inputs) {
		return nil
	}
	return raw
}

func (l *loader) planFormula() (err error) {
	roles := slices.Clone(l.Clusters)
	for _, name := range []*string{&l.Target, &l.Weights, &l.Freq, &l.Trials, &l.Offset, &l.Exposure, &l.FoldColumn} {
		*name = l.spelt(*name)
		roles = append(roles, *name)
	}
	var others []string
	for _, column := range l.Header.Columns {
		if !column.Label && !slices.Contains(roles, column.Name) {
			others = append(others, column.Name)
		}
	}
	switch {
	case l.Header.Sparse > 0 && (l.Formula != "" || l.Features != nil || l.Categorical != nil):
		return setting.Errorf("sparse rows are used whole: leave out {Config.Formula}, {Config.Features} and {Config.Categorical}")
	case l.Formula != "":
		if l.formula, err = formula.Parse(l.Formula, others, l.spelt); err != nil {
			return err
		}
	case l.Target == "":
		return setting.Errorf("name the response with {Config.Target}, or give a {Config.Formula}")
	case slices.Contains(l.Features, l.Target):
		return setting.Errorf("%s is the target, so it cannot be a feature too; remove it from {Config.Features}", words.Quote(l.Target))
	case l.Features != nil:
		l.formula = formula.Additive(l.Target, l.Features)
	default:
		l.formula = formula.Additive(l.Target, others)
	}
	l.formula.Intercept = l.formula.Intercept && !l.NoIntercept
	l.model.NoIntercept = !l.formula.Intercept
	for _, name := range l.formula.Columns { // Even one that is only subtracted should be spelt right.
		if _, err := l.Header.Find(name); err != nil {
			return err
		}
	}
	return nil
}

// spelt returns a column's name as the file has it, so that names compare. An unknown one is reported later.
func (l *loader) spelt(name string) string {
	if name == "" {
		return ""
	}
	if at, err := l.Header.Find(name); err == nil {
		return l.Header.Columns[at].Name
	}
	return name
}

func (l *loader) isText(name string) bool {
	at, err := l.Header.Find(name)
	return err == nil && l.Header.Columns[at].Text
}

// rebind copies an expression, pointing it at other inputs.
func (l *loader) rebind(e term.Expr, inputOf func(column string) int) *term.Expr {
	return new(e.Rebound(func(column int) int { return inputOf(l.formula.Columns[column]) }))
}

func (l *loader) planResponse() (err error) {
	f, r := l.formula, &l.model.Response
	*r = model.Response{Label: f.Response.Label, Weights: l.Weights, Freq: l.Freq}
	inputOf := func(column string) int {
		if !slices.Contains(r.Columns, column) {
			r.Columns = append(r.Columns, column)
		}
		return slices.Index(r.Columns, column)
	}
	r.Value = l.rebind(f.Response.Value, inputOf)
	if f.Trials != nil {
		r.Trials = l.rebind(*f.Trials, inputOf)
	} else if l.Trials != "" {
		r.Trials = l.rebind(f.Plain(l.Trials).Value, inputOf)
	}
	_, plain := f.Response.Column()
	classes := plain && r.Trials == nil && ((l.Likelihood.Response.Kind == likelihood.Binary) || (l.Likelihood.Response.Kind == likelihood.Class))
	switch {
	case r.Trials != nil && !(l.Likelihood.Response.Kind == likelihood.Binary):
		return setting.Errorf("trials are for the binomial families, not %s; for a rate use {Config.Exposure}", l.Likelihood.Name)
	case !classes && (l.Classes != nil || l.Positive != "" || (l.Likelihood.Response.Kind == likelihood.Class)):
		return errors.New("classes need a binomial or multinomial family, and a response that is one column with no trials")
	case classes:
		r.Value = nil
	}
	isWord := func(class string) bool { return class != "" && !cell.Numeric(class) }
	text := classes && (l.isText(r.Columns[0]) || slices.Contains(l.Categorical, r.Columns[0]) ||
		isWord(l.Positive) || slices.ContainsFunc(l.Classes, isWord))
	l.response = *r
	l.labeller, err = NewLabeller(l.Columns, l.model, l.Likelihood, text)
	return err
}
