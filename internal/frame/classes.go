package frame

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/glmx/glmx/internal/gather"
	"github.com/glmx/glmx/internal/likelihood"
	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/model/term"
)

// maxClasses is the most classes that a multinomial model may have.
const maxClasses = 10_000

// chooseClasses returns the classes of a response that has the given labels, and tells it how to treat the others.
// A class that the user named is spelt as it was found, if it was.
func (p *Plan) chooseClasses(found []string, r *model.Response) (classes []string) {
	find := gather.ClassIndex(found)
	spelt := func(class string) string {
		if i, ok := find(strings.TrimSpace(class)); ok {
			return found[i]
		}
		return class
	}
	switch {
	case p.Positive != "":
		r.OneVsRest = true
		return []string{"", spelt(p.Positive)}
	case p.Classes == nil:
		return append([]string{}, found...)
	}
	for _, class := range p.Classes {
		classes, r.Selected = append(classes, spelt(class)), true
	}
	return classes
}

// settleClasses sets the model's classes from the labels that were found, or finds that the response is a proportion.
func (p *Plan) settleClasses(m *model.Model, s *survey) error {
	r, found := &m.Response, sortedLevels(s.Found)
	if s.Fractions {
		r.Value = &term.Expr{Op: term.OpInput}
	}
	if r.Value != nil || len(found) == 0 {
		return nil
	}
	m.Classes = p.chooseClasses(found, r)
	named, by := m.Classes, setting.Phrase("{Config.Classes}")
	if r.OneVsRest {
		named, by = m.Classes[1:], "{Config.Positive}"
	}
	for i, class := range named {
		if s.Found[class] == 0 {
			return setting.Errorf("%s names %s, which column %s does not hold in any row that has weight and no gap; %s", by, words.Quote(class), words.Quote(r.Label), words.Suggest(class, found))
		} else if r.Selected && slices.Index(named, class) < i {
			return setting.Errorf("%s names %s twice", by, words.Quote(class))
		}
	}
	switch {
	case len(found) == 1:
		return p.oneClass(found[0])
	case r.OneVsRest && len(found) == 2:
		m.Classes[0], r.OneVsRest = found[1-slices.Index(found, m.Classes[1])], false
	case r.OneVsRest:
		m.Classes[0] = "not " + m.Classes[1]
	}
	return p.checkClasses(m.Classes, s.Found)
}

func (p *Plan) oneClass(class string) error {
	return setting.Errorf("%s: column %s has only one class, %s, in the rows that are used, and a fit needs two; check {Config.Target}",
		p.Header.Name, words.Quote(p.skeleton.Response.Label), words.Quote(class))
}

func (p *Plan) checkClasses(classes []string, counts map[string]int) error {
	label := p.skeleton.Response.Label
	if p.Classes == nil && !slices.Contains(p.Categorical, label) {
		if err := cmp.Or(p.checkGapCodes(label, counts), checkSpelling(p.Header.Name, label, counts)); err != nil {
			return err
		}
	}
	switch {
	case p.Likelihood.Response.Kind == likelihood.Binary && len(classes) != 2:
		return setting.Errorf("%s: column %s has %d classes (%s), and a binomial model takes two; keep two with {Config.Classes} NEG,POS, "+
			"set one against the rest with {Config.Positive}, give {Config.Trials} for counts, or choose another {Config.Family}, such as multinomial",
			p.Header.Name, words.Quote(label), len(classes), words.List(classes, 10))
	case len(classes) < 2:
		return p.oneClass(classes[0])
	case len(classes) > maxClasses || p.Classes == nil && p.Positive == "" && isIdentifier(counts):
		return setting.Errorf("%s: column %s has %d distinct values, too many for classes; choose a {Config.Family} for numbers, such as gaussian",
			p.Header.Name, words.Quote(label), len(classes))
	}
	return nil
}

// weighClasses records the classes' weights in the model, once rows have been set aside.
func (p *Plan) weighClasses(m *model.Model, s *survey) error {
	classes := m.Classes
	totals, find := make([]float64, len(classes)), gather.ClassIndex(classes)
	for _, label := range slices.Sorted(maps.Keys(s.Totals)) {
		if class, _ := find(label); classes != nil { // The rest, of one against the rest, are class 0.
			totals[class] += s.Totals[label].Sum + s.Totals[label].Error
		}
	}
	if class := slices.Index(totals, 0); class >= 0 {
		return setting.Errorf("%s: no rows of class %s are left to fit; use a penalty ({Config.Lambda}) or {Config.Firth}, which keep them",
			p.Header.Name, words.Quote(classes[class]))
	}
	if !p.Balanced && p.ClassWeights == nil {
		return nil
	}
	if classes == nil {
		return setting.Errorf("{Config.ClassWeights|--class-weight} needs a response of classes, and %s is not one", words.Quote(p.skeleton.Response.Label))
	}
	weights := slices.Repeat([]float64{1}, len(classes))
	for _, name := range slices.Sorted(maps.Keys(p.ClassWeights)) {
		class, ok := find(name)
		if !ok {
			return setting.Errorf("{Config.ClassWeights|--class-weight} names %s, which is no class; %s", words.Quote(name), words.Suggest(name, classes))
		}
		if weights[class] = p.ClassWeights[name]; !(weights[class] > 0) || math.IsInf(weights[class], 0) {
			return fmt.Errorf("the weight of class %s must be a positive number", words.Quote(name))
		}
	}
	if p.Balanced {
		all := floats.Sum(totals)
		for class, total := range totals {
			weights[class] *= all / (float64(len(classes)) * total)
		}
	}
	m.Response.ClassWeights = weights
	return nil
}
