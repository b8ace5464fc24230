package gather

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"golang.org/x/text/unicode/norm"

	"github.com/glmx/glmx/internal/cell"
	"github.com/glmx/glmx/internal/likelihood"
	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/model/term"
	"github.com/glmx/glmx/table"
)

// Labels are the response and the weight of every row. Rows that are left out stay in place, with
// weight zero, so that everything lines up with the input.
type Labels struct {
	Y      []float64 // A number, a proportion, or the index of a class.
	Weight []float64 // The product of the weight, the frequency, the trials and the class's weight.
	Freq   []float64 // Nil means ones.
	Trials []float64 // Nil means ones.
	Gap    []bool    // The row lacks a value that the model uses.
	Count  model.Rows

	GapsIn map[string]int // By column.
}

// A Labeller reads labels. Its exported fields may be changed in a copy.
type Labeller struct {
	Response model.Response
	Classes  []string

	likelihood    *likelihood.Likelihood
	inputs        []Column
	weights, freq Column
}

// NewLabeller has a scan keep what a response names. Text has the classes read as text.
func NewLabeller(s *Selection, r model.Response, classes []string, f *likelihood.Likelihood, text bool) (l Labeller, err error) {
	l = Labeller{Response: r, Classes: classes, likelihood: f, inputs: make([]Column, len(r.Columns))}
	for i, name := range r.Columns {
		if l.inputs[i], err = s.Keep(name, text); err != nil {
			return l, err
		}
	}
	if l.weights, err = s.Keep(r.Weights, false); err != nil {
		return l, err
	}
	l.freq, err = s.Keep(r.Freq, false)
	return l, err
}

// Target returns the response's one column, if it is one of classes.
func (l Labeller) Target(c *Columns) *table.Values {
	if l.Response.Value != nil {
		return nil
	}
	return &c.Values(l.inputs[0]).Values
}

// Read labels all the rows of a table. Gap marks those that lack a predictor.
func (l Labeller) Read(c *Columns, gap []bool) (*Labels, error) {
	labels, err := l.Weigh(c, gap)
	if err != nil {
		return nil, err
	}
	if err = l.Code(labels, c, l.Target(c)); err == nil && labels.Count.Used == 0 {
		err = NoRows(c.Header.Name, labels.GapsIn)
	}
	return labels, err
}

// Weigh returns labels with the weights that columns give, and the gaps in those and in the response.
func (l Labeller) Weigh(c *Columns, gap []bool) (*Labels, error) {
	labels := &Labels{Y: make([]float64, len(gap)), Weight: slices.Repeat([]float64{1}, len(gap)), Gap: gap, GapsIn: map[string]int{}}
	for _, column := range []*Kept{c.Values(l.weights), c.Values(l.freq)} {
		for i := 0; column != nil && i < len(gap); i++ {
			if w := column.Numbers[i]; w < 0 || math.IsInf(w, 0) {
				return nil, fmt.Errorf("%s: the weight in column %s is %g, but a weight cannot be negative or infinite; correct it, "+
					"or make it 0 to leave the row out", c.Locate(i), words.Quote(column.Name), w)
			} else if !math.IsNaN(w) {
				labels.Weight[i] *= w
			}
		}
	}
	if freq := c.Values(l.freq); freq != nil {
		labels.Freq = freq.Numbers
	}
	labels.MarkGaps(c, l.weights, l.freq)
	labels.MarkGaps(c, l.inputs...)
	return labels, nil
}

// MarkGaps marks the rows that lack a value in any of the columns.
func (labels *Labels) MarkGaps(c *Columns, columns ...Column) {
	for _, column := range columns {
		v, count := c.Values(column), 0
		if v == nil {
			continue
		}
		for i, number := range v.Numbers {
			if math.IsNaN(number) {
				labels.Gap[i], count = true, count+1
			}
		}
		for i, code := range v.Codes {
			if code < 0 {
				labels.Gap[i], count = true, count+1
			}
		}
		labels.GapsIn[v.Name] = count
	}
}

// Emptiest says which column has the most gaps, if any is known to have some.
func Emptiest(gapsIn map[string]int) string {
	name, most := "", 0
	for _, column := range slices.Sorted(maps.Keys(gapsIn)) {
		if gapsIn[column] > most {
			name, most = column, gapsIn[column]
		}
	}
	if most == 0 {
		return ""
	}
	return fmt.Sprintf(" (column %s lacks %d)", words.Quote(name), most)
}

// Code sets Y, and takes the weight from rows that cannot be used. For classes, target has their labels as levels.
func (l Labeller) Code(labels *Labels, c *Columns, target *table.Values) (err error) {
	if l.Response.Value == nil {
		err = l.codeClasses(labels, c, target)
	} else {
		err = l.codeNumbers(labels, c)
	}
	for i, w := range labels.Weight {
		switch {
		case w > 0 && labels.Gap[i]:
			labels.Weight[i], labels.Y[i] = 0, 0
			labels.Count.Dropped++
		case w > 0:
			labels.Count.Used++
		}
	}
	return err
}

// ErrNoRows says that every row of a table was left out.
var ErrNoRows = errors.New("has no rows to use")

// NoRows returns an [ErrNoRows].
func NoRows(table string, gapsIn map[string]int) error {
	return fmt.Errorf("%s %w: each has a missing value%s, no weight or another class; "+
		"fill the gaps, or choose other columns", table, ErrNoRows, Emptiest(gapsIn))
}

// ClassIndex finds a class by its text or, failing that, by its number.
func ClassIndex(classes []string) func(label string) (int, bool) {
	index := term.IndexLevels(classes)
	return func(label string) (int, bool) {
		if i, ok := index.Find(norm.NFC.String(label)); ok {
			return i, true
		}
		if number, ok := cell.Number(label, '.'); ok {
			return index.Find(cell.Format(number))
		}
		return 0, false
	}
}

func (l Labeller) codeClasses(labels *Labels, c *Columns, target *table.Values) error {
	r, find := &l.Response, ClassIndex(l.Classes)
	classOf := make([]int, len(target.Levels))
	for i, level := range target.Levels {
		class, known := find(level)
		if classOf[i] = class; !known && !r.OneVsRest {
			classOf[i] = -1
		}
	}
	for i, code := range target.Codes {
		if code < 0 {
			continue
		}
		switch class := classOf[code]; {
		case class >= 0:
			if labels.Y[i] = float64(class); r.ClassWeights != nil {
				labels.Weight[i] *= r.ClassWeights[class]
			}
		case r.Selected:
			labels.Weight[i] = 0
		case labels.Weight[i] > 0 && !labels.Gap[i]:
			return fmt.Errorf("%s: the label %s in column %s is not one of the model's classes, %s; correct or remove the row",
				c.Locate(i), words.Quote(target.Levels[code]), words.Quote(r.Label), words.List(l.Classes, 10))
		}
	}
	return nil
}

func (l Labeller) codeNumbers(labels *Labels, c *Columns) error {
	r, x := &l.Response, make([]float64, len(l.inputs))
	if r.Trials != nil {
		labels.Trials = make([]float64, len(labels.Y))
	}
	for i, w := range labels.Weight {
		if w == 0 || labels.Gap[i] {
			continue
		}
		for k, input := range l.inputs {
			x[k] = c.Values(input).Numbers[i]
		}
		y := r.Value.Eval(x)
		if r.Trials != nil {
			trials := r.Trials.Eval(x)
			if !(y >= 0 && y <= trials) || math.IsInf(trials, 0) {
				return fmt.Errorf("%s: %s has %g successes in %g trials; they must lie between 0 and the trials, which cannot be negative",
					c.Locate(i), words.Quote(r.Label), y, trials)
			}
			labels.Trials[i], labels.Weight[i], y = trials, w*trials, y/cmp.Or(trials, 1)
		}
		if math.IsNaN(y) || math.IsInf(y, 0) {
			return fmt.Errorf("%s: the response %s is %g; correct or remove the row", c.Locate(i), words.Quote(r.Label), y)
		}
		if !l.likelihood.Response.Support.Contains(y) {
			return setting.Errorf("%s: the response %s is %g, and the %s family takes values %v; correct the row or choose another {Config.Family}",
				c.Locate(i), words.Quote(r.Label), y, l.likelihood.Name, l.likelihood.Response.Support)
		}
		labels.Y[i] = y
	}
	return nil
}
