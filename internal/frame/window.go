package frame

import (
	"fmt"
	"math"

	"github.com/glmx/glmx/internal/gather"
	"github.com/glmx/glmx/internal/likelihood"
	"github.com/glmx/glmx/internal/sample"
	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/model/term"
	"github.com/glmx/glmx/table"
)

// A Window is a run of scanned rows. One that is asked more than once must hold all the rows, for it keeps its labels.
type Window struct {
	*gather.Columns
	Plan   *Plan
	Copied Copied // Its Gaps are the window's own. The rest is of the whole scan.
	Sparse []table.SparseRows

	labels *labelled
}

// Unlabelled returns the window without the labels that it keeps.
func (w Window) Unlabelled() *Window {
	w.labels = nil
	return &w
}

// An Editing is what surveys have found must be done to the rows.
type Editing struct {
	Dropped  [][]string                   // The separated cells of each term.
	Synonyms map[string]map[string]string // By column: the spellings of a number that stand for another, as 1.0 for 1.
}

// labelled is a window with the response and the weight of each row.
type labelled struct {
	*gather.Columns
	*gather.Labels
	held []float64

	// Until there is a frame, classes are coded by what the window itself holds.
	classes   []string // Nil if the response is a number.
	found     map[string]int
	fractions bool // Some response shows that it is a proportion.
}

// needs reports whether a row is fitted or held out.
func (w *labelled) needs(row int) bool { return w.Weight[row] > 0 || w.held != nil && w.held[row] > 0 }

func (w *labelled) isUsed(row int) bool { return w.Weight[row] > 0 }

// labelled labels and edits the rows, by a frame's model or, with nil, by what they hold. An editing only adds to earlier ones.
func (w *Window) labelled(m *model.Model, e Editing) (_ *labelled, err error) {
	if w.labels == nil {
		if w.labels, err = w.Plan.label(w, m); err != nil {
			return nil, err
		}
	}
	mergeSynonyms(w.Columns, e.Synonyms)
	w.Plan.dropCells(w.labels, e.Dropped)
	return w.labels, nil
}

// label decides which rows are used, and with what response and weight.
func (p *Plan) label(window *Window, m *model.Model) (w *labelled, err error) {
	w, missing := &labelled{Columns: window.Columns}, make([]bool, window.Rows)
	for _, g := range window.Copied.Gaps {
		missing[g.Row()-w.First] = missing[g.Row()-w.First] || !g.infinite()
	}
	labeller, target := p.labeller, p.labeller.Target(w.Columns)
	if w.Labels, err = labeller.Weigh(w.Columns, missing); err != nil {
		return nil, err
	}
	for _, in := range p.inputs {
		w.MarkGaps(w.Columns, in.column)
	}
	w.MarkGaps(w.Columns, append([]gather.Column{p.Fold}, p.clusters...)...)
	if m != nil {
		labeller.Classes, labeller.Response = m.Classes, m.Response
		labeller.Response.ClassWeights = nil // Encoding applies them.
	} else if labeller.Response.Value == nil && p.hasFractions(w, target.Numbers) {
		w.fractions, labeller.Response.Value = true, &term.Expr{Op: term.OpInput}
	}
	if labeller.Response.Value == nil && target.Codes == nil {
		target = new(new(table.Values).Levelled(target.Numbers))
	}
	if labeller.Response.Value == nil && m == nil {
		w.found = countLevels(target, func(i int) bool { return w.isUsed(i) && !w.Gap[i] })
		if labeller.Classes = p.chooseClasses(sortedLevels(w.found), &labeller.Response); len(labeller.Classes) > maxClasses {
			return nil, p.checkClasses(labeller.Classes, w.found)
		}
	}
	if err := labeller.Code(w.Labels, w.Columns, target); err != nil {
		return nil, err
	}
	for _, g := range window.Copied.Gaps {
		if row := g.Row() - w.First; g.infinite() && w.isUsed(row) {
			return nil, fmt.Errorf("%s: column %s is infinite; correct the cell, or empty it to drop the row", w.Locate(row), words.Quote(p.plain[g.column()].name))
		}
	}
	w.classes = labeller.Classes
	return w, p.holdOut(w)
}

// hasFractions reports whether a binomial response is a proportion, and not two classes that are
// named by numbers. Its range is checked later, with the row at hand.
func (p *Plan) hasFractions(w *labelled, response []float64) bool {
	chosen := p.Classes != nil || p.Positive != ""
	if chosen || p.Likelihood.Response.Kind != likelihood.Binary || !p.Likelihood.Dispersion && p.Weights == "" {
		return false
	}
	for i, y := range response {
		if w.Weight[i] > 0 && !w.Gap[i] && y != math.Trunc(y) && (p.Likelihood.Dispersion || y > 0 && y < 1) {
			return true
		}
	}
	return false
}

// holdOut moves a stratified share of the rows, which are all in hand, from Weight to held.
func (p *Plan) holdOut(w *labelled) error {
	if p.Holdout == 0 || w.Count.Used == 0 {
		return nil
	}
	w.held = make([]float64, len(w.Weight))
	used := w.Count.Used
	for _, rows := range sample.Strata(w.Y, w.Weight, len(w.classes), p.Seed) {
		for _, i := range rows[:max(0, min(int(math.Round(p.Holdout*float64(len(rows)))), len(rows)-1))] {
			w.held[i], w.Weight[i] = w.Weight[i], 0
			w.Count.Used--
		}
	}
	if w.Count.Used == used {
		return fmt.Errorf("a holdout of %g of %s holds none; raise it", p.Holdout, words.Count(used, "row"))
	}
	return nil
}

// releaseUnseen stops holding out the rows whose level is not known, and counts them.
func (w *labelled) releaseUnseen(index []int32) (count int) {
	for i, weight := range w.held {
		if weight > 0 && index[i] < 0 {
			w.held[i], count = 0, count+1
		}
	}
	return count
}
