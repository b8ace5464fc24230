package load

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/glmx/glmx/internal/likelihood"
	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/model/term"
)

// maxClasses is the most classes that a multinomial model may have.
const maxClasses = 10_000

// settleClasses sets the model's classes from the labels that were found, or finds that the
// response is a proportion.
func (l *loader) settleClasses(s *survey) error {
	r, found := &l.model.Response, sortedLevels(s.Found)
	if s.Fractions {
		r.Value = &term.Expr{Op: term.OpInput}
	}
	if r.Value != nil || len(found) == 0 {
		return nil
	}
	find := classIndex(found)
	pick := func(name setting.Phrase, class string) (string, error) {
		if i, ok := find(strings.TrimSpace(class)); ok {
			return found[i], nil
		}
		return "", setting.Errorf("%s names %s, which column %s does not hold; %s", name, words.Quote(class), words.Quote(r.Label), words.Suggest(class, found))
	}
	switch {
	case l.Positive != "":
		positive, err := pick("{Config.Positive}", l.Positive)
		if err != nil {
			return err
		}
		l.model.Classes, r.OneVsRest = []string{"not " + positive, positive}, true
		if len(found) == 2 {
			l.model.Classes[0], r.OneVsRest = found[1-slices.Index(found, positive)], false
		}
	case l.Classes != nil:
		for _, name := range l.Classes {
			class, err := pick("{Config.Classes}", name)
			if err != nil {
				return err
			} else if slices.Contains(l.model.Classes, class) {
				return setting.Errorf("{Config.Classes} names %s twice", words.Quote(class))
			}
			l.model.Classes, r.Selected = append(l.model.Classes, class), true
		}
	default:
		l.model.Classes = found
	}
	if len(found) == 1 {
		return l.oneClass(found[0])
	}
	return l.checkClasses(l.model.Classes, s.Found)
}

func (l *loader) oneClass(class string) error {
	return setting.Errorf("%s: column %s has only one class, %s, in the rows that are used, and a fit needs two; check {Config.Target}",
		l.Header.Name, words.Quote(l.model.Response.Label), words.Quote(class))
}

func (l *loader) checkClasses(classes []string, counts map[string]int) error {
	label := l.model.Response.Label
	if l.Classes == nil && !slices.Contains(l.Categorical, label) {
		if err := cmp.Or(l.checkGapCodes(label, counts), checkSpelling(l.Header.Name, label, counts)); err != nil {
			return err
		}
	}
	switch {
	case (l.Likelihood.Response.Kind == likelihood.Binary) && len(classes) != 2:
		return setting.Errorf("%s: column %s has %d classes (%s), and a binomial model takes two; keep two with {Config.Classes} NEG,POS, "+
			"set one against the rest with {Config.Positive}, give {Config.Trials} for counts, or choose another {Config.Family}, such as multinomial",
			l.Header.Name, words.Quote(label), len(classes), words.List(classes, 10))
	case len(classes) < 2:
		return l.oneClass(classes[0])
	case len(classes) > maxClasses || l.Classes == nil && l.Positive == "" && isIdentifier(counts):
		return setting.Errorf("%s: column %s has %d distinct values, too many for classes; choose a {Config.Family} for numbers, such as gaussian",
			l.Header.Name, words.Quote(label), len(classes))
	}
	return nil
}

// weighClasses records the classes' weights in the model, once rows have been set aside.
func (l *loader) weighClasses(s *survey) error {
	classes := l.model.Classes
	totals, find := make([]float64, len(classes)), classIndex(classes)
	for _, label := range slices.Sorted(maps.Keys(s.Totals)) {
		if class, _ := find(label); classes != nil { // The rest, of one against the rest, are class 0.
			totals[class] += s.Totals[label]
		}
	}
	if class := slices.Index(totals, 0); class >= 0 {
		return setting.Errorf("%s: no rows of class %s are left to fit; use a penalty ({Config.Lambda}) or {Config.Firth}, which keep them",
			l.Header.Name, words.Quote(classes[class]))
	}
	if !l.Balanced && l.ClassWeights == nil {
		return nil
	}
	if classes == nil {
		return setting.Errorf("{Config.ClassWeights|--class-weight} needs a response of classes, and %s is not one", words.Quote(l.model.Response.Label))
	}
	weights := slices.Repeat([]float64{1}, len(classes))
	for _, name := range slices.Sorted(maps.Keys(l.ClassWeights)) {
		class, ok := find(name)
		if !ok {
			return setting.Errorf("{Config.ClassWeights|--class-weight} names %s, which is no class; %s", words.Quote(name), words.Suggest(name, classes))
		}
		if weights[class] = l.ClassWeights[name]; !(weights[class] > 0) || math.IsInf(weights[class], 0) {
			return fmt.Errorf("the weight of class %s must be a positive number", words.Quote(name))
		}
	}
	if l.Balanced {
		all := floats.Sum(totals)
		for class, total := range totals {
			weights[class] *= all / (float64(len(classes)) * total)
		}
	}
	l.model.Response.ClassWeights = weights
	return nil
}
