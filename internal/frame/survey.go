package frame

import (
	"context"
	"encoding/gob"
	"maps"
	"slices"

	"github.com/glmx/glmx/internal/basis"
	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/reduce"
	"github.com/glmx/glmx/model"
)

// Rows are scanned rows, wherever they are.
type Rows = reduce.Rows[*Window]

// A Question is asked of them.
type Question = reduce.Question[*Window]

func init() {
	for _, message := range []any{surveying{}, new(survey), probing{}, new(basis.Summary)} {
		gob.Register(message)
	}
}

// surveying asks for a survey.
type surveying struct{ Editing Editing }

// A survey is what must be known of all the rows before any can be encoded.
type survey struct {
	Rows  int
	Count model.Rows
	Gaps  map[string]int // By column.

	Found     map[string]int   // The rows of each label, before any are left out for it.
	Totals    map[string]total // The weight of each class.
	Fractions bool             // The response is a proportion.

	Levels   []map[string]int    // By input.
	Strays   []map[string]string // By input: where a level is that may be a mistyped number.
	Cells    []map[string]string // By term: the response that all rows of a cell have, or mixed.
	Clusters []map[string]int    // By way of clustering.
	Folds    map[string]int

	Spellings map[string]string // Of the levels of all inputs.
	Varied    map[int]int       // Above zero for a kept input that has some number besides 0 and 1.
}

func (q surveying) Answer(_ context.Context, window *Window) (reduce.Answer, error) {
	w, err := window.labelled(nil, q.Editing)
	if err != nil {
		return nil, err
	}
	p := window.Plan
	s := &survey{
		Rows: w.Rows, Count: w.Count, Gaps: maps.Clone(w.GapsIn), Found: w.found, Fractions: w.fractions,
		Levels: make([]map[string]int, len(p.inputs)), Strays: make([]map[string]string, len(p.inputs)), Cells: p.surveyCells(w),
	}
	for _, column := range p.plain { // The first window speaks for all, also where the column is kept too.
		if gaps := window.Copied.GapsIn[column.place]; gaps > 0 && w.First == 0 {
			s.Gaps[column.name] = gaps
		} else if gaps > 0 {
			delete(s.Gaps, column.name)
		}
	}
	if len(w.classes) > 0 {
		totals := make([]total, len(w.classes))
		for i, weight := range w.Weight {
			totals[int(w.Y[i])] = totals[int(w.Y[i])].plus(total{Sum: weight})
		}
		s.Totals = map[string]total{}
		for class, own := range totals {
			s.Totals[w.classes[class]] = own.plus(s.Totals[w.classes[class]])
		}
	}
	for i, in := range p.inputs {
		if values := w.Values(in.column); in.factor {
			s.Levels[i], s.Strays[i] = w.surveyLevels(in)
			s.Spellings = merge(s.Spellings, maps.Clone(values.Spellings), first)
		} else if values != nil && !design.IsIndicator(values.Numbers, w.Weight, 0) {
			s.Varied = addCounts(s.Varied, map[int]int{i: 1})
		}
	}
	for _, way := range p.clusters {
		s.Clusters = append(s.Clusters, countLevels(&w.Values(way).Values, w.isUsed))
	}
	if fold := w.Values(p.Fold); fold != nil {
		s.Folds = countLevels(&fold.Values, w.isUsed)
	}
	return s, nil
}

func (s *survey) Merge(answer reduce.Answer) reduce.Answer {
	more := answer.(*survey)
	s.Rows, s.Count.Used, s.Count.Dropped = s.Rows+more.Rows, s.Count.Used+more.Count.Used, s.Count.Dropped+more.Count.Dropped
	s.Gaps, s.Found, s.Varied = addCounts(s.Gaps, more.Gaps), addCounts(s.Found, more.Found), addCounts(s.Varied, more.Varied)
	s.Totals, s.Fractions = merge(s.Totals, more.Totals, total.plus), s.Fractions || more.Fractions
	s.Levels, s.Clusters = mergeEach(s.Levels, more.Levels, sum), mergeEach(s.Clusters, more.Clusters, sum)
	s.Folds = addCounts(s.Folds, more.Folds)
	s.Strays, s.Spellings = mergeEach(s.Strays, more.Strays, first), merge(s.Spellings, more.Spellings, first)
	s.Cells = mergeEach(s.Cells, more.Cells, func(a, b string) string {
		if a != b {
			return mixed
		}
		return a
	})
	return s
}

// probing asks about the values of one part of a term. As in R, rows that are dropped for a gap in another column still count.
type probing struct {
	Editing    Editing
	Term, Part int
	Probe      basis.Probe
}

func (q probing) Answer(_ context.Context, window *Window) (reduce.Answer, error) {
	w, err := window.labelled(nil, q.Editing)
	if err != nil {
		return nil, err
	}
	part := &window.Plan.skeleton.Terms[q.Term][q.Part]
	summary, reader := q.Probe.Start(), window.Plan.newRowReader(w, nil, part.Inputs)
	for i, weight := range w.Weight {
		x, count := part.Value.Eval(reader.row(i)), 1.0
		if w.Freq != nil {
			count = w.Freq[i]
		}
		if weight > 0 && !linalg.IsFinite(x) {
			return nil, w.notFinite(i, part.Label, x)
		} else if linalg.IsFinite(x) && count > 0 && (weight > 0 || w.Gap[i]) {
			q.Probe.Add(summary, x, count)
		}
	}
	return summary, nil
}

// A total is a sum with its rounding error (Knuth's TwoSum), so that balanced weights have the same bits however the rows are split.
type total struct{ Sum, Error float64 }

func (a total) plus(b total) total {
	sum := a.Sum + b.Sum
	part := sum - a.Sum
	return total{sum, a.Error + b.Error + ((a.Sum - (sum - part)) + (b.Sum - part))}
}

func sum(a, b int) int { return a + b }

func first(a, _ string) string { return a }

func addCounts[K comparable](counts, more map[K]int) map[K]int { return merge(counts, more, sum) }

func merge[K comparable, T any](into, more map[K]T, both func(a, b T) T) map[K]T {
	if into == nil {
		return more
	}
	for key, value := range more {
		if earlier, ok := into[key]; ok {
			value = both(earlier, value)
		}
		into[key] = value
	}
	return into
}

func mergeEach[T any](into, more []map[string]T, both func(a, b T) T) []map[string]T {
	into = slices.Grow(into, len(more))[:max(len(into), len(more))]
	for i := range more {
		into[i] = merge(into[i], more[i], both)
	}
	return into
}
