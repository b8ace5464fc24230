package load

import (
	"context"
	"maps"
	"slices"

	"github.com/glmx/glmx/internal/tally"
	"github.com/glmx/glmx/model"
)

// An inquiry asks for a survey or, if it has a probe, only for that.
type inquiry struct {
	How   labelling
	Probe *probe
}

// A survey is what must be known of all the rows before any can be finished. Those of parts add up.
type survey struct {
	Rows  int
	Count model.Rows
	Gaps  map[string]int // By column.

	Found     map[string]int     // The rows of each label, before any are left out for it.
	Totals    map[string]float64 // The weight of each class.
	Fractions bool               // The response is a proportion.

	Levels   []map[string]int    // By input.
	Strays   []map[string]string // By input: where a level is that may be a mistyped number.
	Cells    []map[string]string // By term: the response that all rows of a cell have, or mixed.
	Clusters []map[string]int    // By way of clustering.
	Folds    map[string]int

	Spellings map[string]string // Of the levels of all inputs.
	Varied    map[int]int       // Above zero for a kept input that has some number besides 0 and 1.

	Probed probed
}

// A surveyor answers an inquiry for all the rows.
type surveyor func(ctx context.Context, q inquiry) (*survey, error)

// survey is the surveyor of the rows that were scanned here.
func (l *loader) survey(ctx context.Context, q inquiry) (*survey, error) {
	all := new(survey)
	for i, column := range l.streamed {
		if l.gapsIn[i] > 0 {
			all.Gaps = addCounts(all.Gaps, map[string]int{column.name: l.gapsIn[i]})
		}
	}
	return all, l.eachWindow(ctx, q.How, func(w *window) (err error) {
		s := new(survey)
		if q.Probe != nil {
			s.Probed, err = l.probe(w, q.Probe)
		} else {
			s = l.surveyWindow(w)
		}
		all.add(s)
		return err
	})
}

func (l *loader) surveyWindow(w *window) *survey {
	s := &survey{
		Rows: l.Rows, Count: w.Count, Gaps: maps.Clone(w.gapsIn), Found: w.found, Fractions: w.fractions,
		Levels: make([]map[string]int, len(l.inputs)), Strays: make([]map[string]string, len(l.inputs)), Cells: l.surveyCells(w),
	}
	for i, column := range l.streamed {
		if l.gapsIn[i] > 0 {
			delete(s.Gaps, column.name) // A column can be both streamed and kept.
		}
	}
	if len(w.classes) > 0 {
		totals := make([]float64, len(w.classes))
		for i, weight := range w.Weight {
			totals[int(w.Y[i])] += weight
		}
		s.Totals = map[string]float64{}
		for class, total := range totals {
			s.Totals[w.classes[class]] += total
		}
	}
	for i, in := range l.inputs {
		if in.factor {
			s.Levels[i], s.Strays[i] = l.surveyLevels(w, in)
			s.Spellings = merge(s.Spellings, maps.Clone(in.values.Spellings), first)
		} else if in.values != nil && !tally.IsIndicator(in.values.Numbers, w.Weight, 0) {
			s.Varied = addCounts(s.Varied, map[int]int{i: 1})
		}
	}
	for _, way := range l.clusters {
		s.Clusters = append(s.Clusters, countLevels(way, func(i int) bool { return w.Weight[i] > 0 }))
	}
	if l.fold != nil {
		s.Folds = countLevels(l.fold, func(i int) bool { return w.Weight[i] > 0 })
	}
	return s
}

// add takes in the survey of later rows, and may keep its maps.
func (s *survey) add(more *survey) {
	s.Rows, s.Count.Used, s.Count.Dropped = s.Rows+more.Rows, s.Count.Used+more.Count.Used, s.Count.Dropped+more.Count.Dropped
	s.Gaps, s.Found, s.Varied = addCounts(s.Gaps, more.Gaps), addCounts(s.Found, more.Found), addCounts(s.Varied, more.Varied)
	s.Totals, s.Fractions = addCounts(s.Totals, more.Totals), s.Fractions || more.Fractions
	s.Levels, s.Clusters = mergeEach(s.Levels, more.Levels, sum), mergeEach(s.Clusters, more.Clusters, sum)
	s.Folds = addCounts(s.Folds, more.Folds)
	s.Strays, s.Spellings = mergeEach(s.Strays, more.Strays, first), merge(s.Spellings, more.Spellings, first)
	s.Cells = mergeEach(s.Cells, more.Cells, func(a, b string) string {
		if a != b {
			return mixed
		}
		return a
	})
	s.Probed.add(more.Probed)
}

func sum[T int | float64](a, b T) T { return a + b }

func first(a, _ string) string { return a }

func addCounts[K comparable, T int | float64](counts, more map[K]T) map[K]T {
	return merge(counts, more, sum)
}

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
