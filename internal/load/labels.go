package load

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

	gapsIn map[string]int // By column.
}

// A Labeller reads labels in the same way for fitting and for evaluation.
type Labeller struct {
	columns       *Columns
	model         *model.Model
	family        *likelihood.Likelihood
	inputs        []*table.Values
	weights, freq *table.Values
}

// NewLabeller asks columns for what m.Response names. Text has the classes read as text.
func NewLabeller(columns *Columns, m *model.Model, f *likelihood.Likelihood, text bool) (l *Labeller, err error) {
	l = &Labeller{columns: columns, model: m, family: f, inputs: make([]*table.Values, len(m.Response.Columns))}
	for i, name := range m.Response.Columns {
		if l.inputs[i], err = columns.Keep(name, text); err != nil {
			return nil, err
		}
	}
	if l.weights, err = columns.Keep(m.Response.Weights, false); err != nil {
		return nil, err
	}
	l.freq, err = columns.Keep(m.Response.Freq, false)
	return l, err
}

// Read labels the rows, once the scan has ended. Gap marks those that lack a predictor.
func (l *Labeller) Read(gap []bool) (*Labels, error) {
	labels, err := l.weigh(gap, map[string]int{})
	if err != nil {
		return nil, err
	}
	if err = l.code(labels); err == nil && labels.Count.Used == 0 {
		err = noRows(l.columns.Header.Name, labels.gapsIn)
	}
	return labels, err
}

// weigh sets the weights that columns give, and finds the gaps in the response.
func (l *Labeller) weigh(gap []bool, gapsIn map[string]int) (*Labels, error) {
	labels := &Labels{Y: make([]float64, len(gap)), Weight: slices.Repeat([]float64{1}, len(gap)), Gap: gap, gapsIn: gapsIn}
	names := []string{l.model.Response.Weights, l.model.Response.Freq}
	for k, column := range []*table.Values{l.weights, l.freq} {
		if column == nil {
			continue
		}
		for i, w := range column.Numbers {
			switch {
			case math.IsNaN(w):
				gap[i] = true
				gapsIn[names[k]]++
			case w < 0 || math.IsInf(w, 0):
				return nil, fmt.Errorf("%s: the weight in column %s is %g, but a weight cannot be negative or infinite; correct it, "+
					"or make it 0 to leave the row out", l.columns.Locate(i), words.Quote(names[k]), w)
			default:
				labels.Weight[i] *= w
			}
		}
	}
	if l.freq != nil {
		labels.Freq = l.freq.Numbers
	}
	for k, input := range l.inputs {
		gapsIn[l.model.Response.Columns[k]] = markGaps(gap, input)
	}
	return labels, nil
}

func markGaps(gap []bool, v *table.Values) (count int) {
	for i, number := range v.Numbers {
		if math.IsNaN(number) {
			gap[i], count = true, count+1
		}
	}
	for i, code := range v.Codes {
		if code < 0 {
			gap[i], count = true, count+1
		}
	}
	return count
}

// emptiest says which column has the most gaps, if any is known to have some.
func emptiest(gapsIn map[string]int) string {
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

// code sets Y, and takes the weight from rows that cannot be used.
func (l *Labeller) code(labels *Labels) error {
	code := l.codeNumbers
	if l.model.Response.Value == nil {
		code = l.codeClasses
	}
	if err := code(labels); err != nil {
		return err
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
	return nil
}

// ErrNoRows says that every row of a table was left out.
var ErrNoRows = errors.New("has no rows to use")

func noRows(table string, gapsIn map[string]int) error {
	return fmt.Errorf("%s %w: each has a missing value%s, no weight or another class; "+
		"fill the gaps, or choose other columns", table, ErrNoRows, emptiest(gapsIn))
}

// classIndex finds a class by its text or, failing that, by its number.
func classIndex(classes []string) func(label string) (int, bool) {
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

func (l *Labeller) codeClasses(labels *Labels) error {
	r, target, find := &l.model.Response, l.inputs[0], classIndex(l.model.Classes)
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
				l.columns.Locate(i), words.Quote(target.Levels[code]), words.Quote(r.Label), words.List(l.model.Classes, 10))
		}
	}
	return nil
}

func (l *Labeller) codeNumbers(labels *Labels) error {
	r, x := &l.model.Response, make([]float64, len(l.inputs))
	if r.Trials != nil {
		labels.Trials = make([]float64, len(labels.Y))
	}
	for i, w := range labels.Weight {
		if w == 0 || labels.Gap[i] {
			continue
		}
		for k, input := range l.inputs {
			x[k] = input.Numbers[i]
		}
		y := r.Value.Eval(x)
		if r.Trials != nil {
			trials := r.Trials.Eval(x)
			if !(y >= 0 && y <= trials) || math.IsInf(trials, 0) {
				return fmt.Errorf("%s: %s has %g successes in %g trials; they must lie between 0 and the trials, which cannot be negative",
					l.columns.Locate(i), words.Quote(r.Label), y, trials)
			}
			labels.Trials[i], labels.Weight[i], y = trials, w*trials, y/cmp.Or(trials, 1)
		}
		if math.IsNaN(y) || math.IsInf(y, 0) {
			return fmt.Errorf("%s: the response %s is %g; correct or remove the row", l.columns.Locate(i), words.Quote(r.Label), y)
		}
		if !l.family.Response.Support.Contains(y) {
			return setting.Errorf("%s: the response %s is %g, and the %s family takes values %v; correct the row or choose another {Config.Family}",
				l.columns.Locate(i), words.Quote(r.Label), y, l.family.Name, l.family.Response.Support)
		}
		labels.Y[i] = y
	}
	return nil
}
