package load

import (
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/glmx/glmx/internal/likelihood"
	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/model/term"
	"github.com/glmx/glmx/table"
)

// A window is the labels of the rows in hand.
type window struct {
	*Labels
	held []float64

	// Until the model is settled, classes are coded by what the window itself holds.
	classes   []string // Nil if the response is a number.
	found     map[string]int
	fractions bool // Some response shows that it is a proportion.
}

// needs reports whether a row is fitted or held out.
func (w *window) needs(row int) bool { return w.Weight[row] > 0 || w.held != nil && w.held[row] > 0 }

// A labelling is what windows are told beyond the spec.
type labelling struct {
	Model    *model.Model // Nil until it is settled.
	Dropped  [][]string   // The separated cells of each term.
	Synonyms synonyms
}

// eachWindow puts all the rows in hand, a window at a time.
func (l *loader) eachWindow(ctx context.Context, how labelling, use func(*window) error) (err error) {
	if l.shelf == nil {
		if l.whole == nil {
			if l.whole, err = l.label(how); err != nil {
				return err
			}
		}
		l.mergeSynonyms(how.Synonyms)
		l.dropCells(l.whole, how.Dropped)
		return use(l.whole)
	}
	for _, shelved := range l.shelf.windows {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := l.unshelve(shelved); err != nil {
			return err
		}
		w, err := l.label(how)
		if err != nil {
			return err
		}
		l.mergeSynonyms(how.Synonyms)
		l.dropCells(w, how.Dropped)
		if err := use(w); err != nil {
			return err
		}
	}
	return nil
}

// label decides which of the rows in hand are used, and with what response and weight.
func (l *loader) label(how labelling) (w *window, err error) {
	missing, gapsIn := make([]bool, l.Rows), map[string]int{}
	for _, g := range l.gaps {
		missing[g.row()-l.First] = missing[g.row()-l.First] || !g.infinite()
	}
	for _, in := range l.inputs {
		if in.values != nil {
			gapsIn[in.name] = markGaps(missing, in.values)
		}
	}
	for k, way := range l.clusters {
		gapsIn[l.Clusters[k]] = markGaps(missing, way)
	}
	if l.fold != nil {
		gapsIn[l.FoldColumn] = markGaps(missing, l.fold)
	}
	w = new(window)
	if w.Labels, err = l.labeller.weigh(missing, gapsIn); err != nil {
		return nil, err
	}
	labeller, coding := *l.labeller, model.Model{Response: l.response}
	if how.Model != nil {
		coding.Classes, coding.Response = how.Model.Classes, how.Model.Response
		coding.Response.ClassWeights = nil // Finishing applies them.
	}
	if labeller.model = &coding; coding.Response.Value == nil {
		if err := l.readClasses(w, &labeller, how); err != nil {
			return nil, err
		}
	}
	if err := labeller.code(w.Labels); err != nil {
		return nil, err
	}
	for _, g := range l.gaps {
		if row := g.row() - l.First; g.infinite() && w.Weight[row] > 0 {
			return nil, fmt.Errorf("%s: column %s is infinite; correct the cell, or empty it to drop the row", l.Locate(row), words.Quote(l.streamed[g.column()].name))
		}
	}
	w.classes = coding.Classes
	return w, l.holdOut(w)
}

// readClasses gives the labeller its target as levels and, before the model is settled, classes
// that suit this window; or finds that the response is a proportion here.
func (l *loader) readClasses(w *window, labeller *Labeller, how labelling) error {
	coding, target, chosen := labeller.model, labeller.inputs[0], l.Classes != nil || l.Positive != ""
	if target.Codes == nil {
		if how.Model == nil && !chosen && l.hasFractions(w, target.Numbers) {
			w.fractions = true
			coding.Response.Value = &term.Expr{Op: term.OpInput}
			return nil
		}
		levelled := new(table.Values).Levelled(target.Numbers)
		target, labeller.inputs = &levelled, []*table.Values{&levelled}
	}
	if how.Model != nil {
		return nil
	}
	w.found = countLevels(target, func(i int) bool { return w.Weight[i] > 0 && !w.Gap[i] })
	found := sortedLevels(w.found)
	find := classIndex(found)
	spelt := func(class string) string {
		if i, ok := find(strings.TrimSpace(class)); ok {
			return found[i]
		}
		return class
	}
	switch {
	case l.Positive != "":
		coding.Classes, coding.Response.OneVsRest = []string{"", spelt(l.Positive)}, true
	case l.Classes != nil:
		for _, class := range l.Classes {
			coding.Classes, coding.Response.Selected = append(coding.Classes, spelt(class)), true
		}
	case len(found) > maxClasses:
		return l.checkClasses(found, w.found)
	default:
		coding.Classes = append([]string{}, found...)
	}
	return nil
}

// hasFractions reports whether a binomial response is a proportion, and not two classes that are
// named by numbers. Its range is checked later, with the row at hand.
func (l *loader) hasFractions(w *window, response []float64) bool {
	if !(l.Likelihood.Response.Kind == likelihood.Binary) || !l.Likelihood.Dispersion && l.Weights == "" {
		return false
	}
	for i, y := range response {
		if w.Weight[i] > 0 && !w.Gap[i] && y != math.Trunc(y) && (l.Likelihood.Dispersion || y > 0 && y < 1) {
			return true
		}
	}
	return false
}
