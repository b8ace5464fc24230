package load

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/model/term"
	"github.com/glmx/glmx/table"
)

// MaxClasses is the most classes that a multinomial model may have.
const MaxClasses = 10_000

// findClasses sets the model's classes from the rows that will be used, or finds that the
// response is a proportion.
func (l *loader) findClasses(labels *Labels) error {
	r, target := &l.model.Response, l.labeller.inputs[0]
	chosen := l.Classes != nil || l.Positive != ""
	if target.Codes == nil {
		if !chosen && l.Family.Binary && (l.Family.Dispersion || r.Weights != "") && areProportions(target.Numbers) {
			r.Value = &term.Expr{Op: term.OpInput}
			return nil
		}
		levelled := new(table.Values).Levelled(target.Numbers)
		target = &levelled
		l.labeller.inputs[0] = target
	}
	counts := countLevels(target, func(i int) bool { return labels.Weight[i] > 0 && !labels.Gap[i] })
	found := sortedLevels(counts)
	if len(found) == 0 {
		l.model.Classes = []string{"", ""} // Coding then says that no rows are left.
		return nil
	}
	find := classIndex(found)
	pick := func(flag, class string) (string, error) {
		if i, ok := find(strings.TrimSpace(class)); ok {
			return found[i], nil
		}
		return "", fmt.Errorf("%s names %s, which column %s does not hold; %s", flag, words.Quote(class), words.Quote(r.Label), words.Suggest(class, found))
	}
	switch {
	case l.Positive != "":
		positive, err := pick("--positive", l.Positive)
		if err != nil {
			return err
		}
		l.model.Classes, r.OneVsRest = []string{"not " + positive, positive}, true
		if len(found) == 2 {
			l.model.Classes[0], r.OneVsRest = found[1-slices.Index(found, positive)], false
		}
	case l.Classes != nil:
		for _, name := range l.Classes {
			class, err := pick("--classes", name)
			if err != nil {
				return err
			} else if slices.Contains(l.model.Classes, class) {
				return fmt.Errorf("--classes names %s twice", words.Quote(class))
			}
			l.model.Classes, r.Selected = append(l.model.Classes, class), true
		}
	default:
		l.model.Classes = found
	}
	if len(found) == 1 {
		return l.oneClass(found[0])
	}
	return l.checkClasses(counts)
}

func (l *loader) oneClass(class string) error {
	return fmt.Errorf("%s: column %s has only one class, %s, in the rows that are used, and a fit needs two; check --target",
		l.Header.Name, words.Quote(l.model.Response.Label), words.Quote(class))
}

func (l *loader) checkClasses(counts map[string]int) error {
	classes, label := l.model.Classes, l.model.Response.Label
	if l.Classes == nil && !slices.Contains(l.Categorical, label) {
		if err := checkSpelling(l.Header.Name, label, counts); err != nil {
			return err
		}
	}
	switch {
	case l.Family.Binary && len(classes) != 2:
		return fmt.Errorf("%s: column %s has %d classes (%s), and a binomial model takes two; keep two with --classes NEG,POS, "+
			"set one against the rest with --positive, give --trials for counts, or choose another --family, such as multinomial",
			l.Header.Name, words.Quote(label), len(classes), words.List(classes, 10))
	case len(classes) < 2:
		return l.oneClass(classes[0])
	case len(classes) > MaxClasses || l.Classes == nil && l.Positive == "" && isIdentifier(counts):
		return fmt.Errorf("%s: column %s has %d distinct values, too many for classes; choose a --family for numbers, such as gaussian",
			l.Header.Name, words.Quote(label), len(classes))
	}
	return nil
}

func areProportions(numbers []float64) bool {
	return !slices.ContainsFunc(numbers, func(y float64) bool { return y < 0 || y > 1 }) &&
		slices.ContainsFunc(numbers, func(y float64) bool { return y > 0 && y < 1 })
}

// classTotals sums the weights of each class.
func (d *Data) classTotals() []float64 {
	totals := make([]float64, len(d.Model.Classes))
	for i, w := range d.Weight {
		totals[int(d.Y[i])] += w
	}
	return totals
}

// weighClasses multiplies the weights by those of the classes, and records them in the model.
func (l *loader) weighClasses(d *Data) error {
	if !l.Balanced && l.ClassWeights == nil {
		return nil
	}
	classes := l.model.Classes
	if classes == nil {
		return fmt.Errorf("--class-weight needs a response of classes, and %s is not one", words.Quote(l.model.Response.Label))
	}
	weights, find := slices.Repeat([]float64{1}, len(classes)), classIndex(classes)
	for _, name := range slices.Sorted(maps.Keys(l.ClassWeights)) {
		class, ok := find(name)
		if !ok {
			return fmt.Errorf("--class-weight names %s, which is no class; %s", words.Quote(name), words.Suggest(name, classes))
		}
		if weights[class] = l.ClassWeights[name]; !(weights[class] > 0) || math.IsInf(weights[class], 0) {
			return fmt.Errorf("the weight of class %s must be a positive number", words.Quote(name))
		}
	}
	if l.Balanced {
		totals, all := d.classTotals(), 0.0
		for _, total := range totals {
			all += total
		}
		for class, total := range totals {
			weights[class] *= all / (float64(len(classes)) * total)
		}
	}
	for i, y := range d.Y {
		if d.Weight[i] *= weights[int(y)]; d.Held != nil {
			d.Held[i] *= weights[int(y)]
		}
	}
	l.model.Response.ClassWeights = weights
	return nil
}

// Strata returns the rows that have weight, shuffled, and grouped by class if there are classes.
func (d *Data) Strata(seed uint64) [][]int {
	strata := make([][]int, max(1, len(d.Model.Classes)))
	for i, w := range d.Weight {
		if w > 0 {
			class := min(int(d.Y[i]), len(strata)-1)
			strata[max(class, 0)] = append(strata[max(class, 0)], i)
		}
	}
	rng := rand.New(rand.NewPCG(seed, 0))
	for _, rows := range strata {
		rng.Shuffle(len(rows), func(a, b int) { rows[a], rows[b] = rows[b], rows[a] })
	}
	return strata
}

// holdOut moves a stratified share of the rows from Weight to Held.
func (l *loader) holdOut(d *Data) error {
	if l.Holdout == 0 {
		return nil
	}
	d.Held = make([]float64, len(d.Weight))
	used := d.Count.Used
	for _, rows := range d.Strata(l.Seed) {
		for _, i := range rows[:max(0, min(int(math.Round(l.Holdout*float64(len(rows)))), len(rows)-1))] {
			d.Held[i], d.Weight[i] = d.Weight[i], 0
			d.Count.Used--
		}
	}
	if d.Count.Used == used {
		return fmt.Errorf("a holdout of %g of %s holds none; raise it", l.Holdout, words.Count(used, "row"))
	}
	return nil
}

// checkClassesRemain runs after rows were set aside.
func (l *loader) checkClassesRemain(d *Data) error {
	if l.model.Classes == nil {
		return nil
	}
	if class := slices.Index(d.classTotals(), 0); class >= 0 {
		return fmt.Errorf("%s: no rows of class %s are left to fit; use a penalty (--lambda) or --firth, which keep them",
			l.Header.Name, words.Quote(l.model.Classes[class]))
	}
	return nil
}
