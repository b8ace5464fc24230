package load

import (
	"context"
	"slices"
	"strings"

	"github.com/glmx/glmx/internal/cell"
	"github.com/glmx/glmx/internal/words"
)

// A SeparatedLevels error lists the levels whose rows all have a response at one end of its range.
type SeparatedLevels struct{ Names []string }

func (e *SeparatedLevels) Error() string { return "separated levels: " + strings.Join(e.Names, ", ") }

// mixed stands for the response of a cell whose rows have more than one. No class is called so.
const mixed = " "

// separateLevels finds such levels in every term that is made of factors alone. If asked, it adds
// them to how.Dropped and surveys again, which can expose more.
func (l *loader) separateLevels(ctx context.Context, d *Data, s *survey, how labelling, ask surveyor) (_ *survey, err error) {
	var all []string
	classOf := classIndex(l.model.Classes)
	for before := s.Count.Used; ; {
		known := len(all)
		for t, cells := range s.Cells {
			var names []string
			for name, response := range cells {
				y, _ := cell.Number(response, '.')
				if class, _ := classOf(response); l.model.Classes != nil {
					y = float64(class)
				}
				if response != mixed && l.Likelihood.Runaway(y) != 0 {
					names = append(names, name)
				}
			}
			slices.Sort(names)
			all, how.Dropped[t] = append(all, names...), append(how.Dropped[t], names...)
		}
		if len(all) == known {
			if known > 0 {
				d.note("dropped %s at separated levels: %s", words.Count(before-s.Count.Used, "row"), words.List(all, 50))
			}
			return s, nil
		}
		if l.DropSeparated {
			if s, err = ask(ctx, inquiry{How: how}); err != nil {
				return nil, err
			}
		}
		if !l.DropSeparated || s.Count.Used == 0 {
			return nil, &SeparatedLevels{all}
		}
	}
}

// cells are the combinations of the levels of a term that is made of factors alone.
type cells struct {
	factors []*input
	labels  []string
	size    int
}

// cellsOf returns nil for any other term, and for one too large to fit with no penalty.
func (l *loader) cellsOf(term int) *cells {
	c := &cells{size: 1}
	for _, v := range l.formula.Terms[term] {
		in := l.factorOf[v]
		if in == nil || c.size*len(in.values.Levels) > maxLevels {
			return nil
		}
		c.factors, c.labels, c.size = append(c.factors, in), append(c.labels, l.formula.Variables[v].Label), c.size*len(in.values.Levels)
	}
	return c
}

func (c *cells) of(row int) (at int) {
	for _, in := range c.factors {
		at = at*len(in.values.Levels) + int(in.values.Codes[row])
	}
	return at
}

func (c *cells) name(row int) string {
	parts := make([]string, len(c.factors))
	for k, in := range c.factors {
		parts[k] = c.labels[k] + "[" + in.values.Levels[in.values.Codes[row]] + "]"
	}
	return strings.Join(parts, ":")
}

func (l *loader) surveyCells(w *window) []map[string]string {
	if !l.CheckLevels || l.Likelihood.Runaway(0) == 0 && l.Likelihood.Runaway(1) == 0 {
		return nil
	}
	byTerm := make([]map[string]string, len(l.formula.Terms))
	for t := range byTerm {
		c := l.cellsOf(t)
		if c == nil {
			continue
		}
		example, differs := make([]int, c.size), make([]bool, c.size) // One more than a row of each.
		for i, weight := range w.Weight {
			if weight == 0 {
				continue
			}
			// Of the responses that can run away, those below zero are like zero.
			if at := c.of(i); example[at] == 0 {
				example[at] = i + 1
			} else if !differs[at] && max(w.Y[i], 0) != max(w.Y[example[at]-1], 0) {
				differs[at] = true
			}
		}
		byTerm[t] = map[string]string{}
		for at, after := range example {
			switch {
			case after == 0:
			case differs[at]:
				byTerm[t][c.name(after-1)] = mixed
			case w.classes != nil:
				byTerm[t][c.name(after-1)] = w.classes[int(w.Y[after-1])]
			default:
				byTerm[t][c.name(after-1)] = cell.Format(max(w.Y[after-1], 0))
			}
		}
	}
	return byTerm
}

// dropCells takes the weight from the rows of the named cells of each term.
func (l *loader) dropCells(w *window, names [][]string) {
	for t := range names {
		c := l.cellsOf(t)
		if len(names[t]) == 0 || c == nil {
			continue
		}
		sorted, dropped := slices.Sorted(slices.Values(names[t])), map[int]bool{}
		for i, weight := range w.Weight {
			if weight == 0 {
				continue
			}
			drop, known := dropped[c.of(i)]
			if !known {
				_, drop = slices.BinarySearch(sorted, c.name(i))
				dropped[c.of(i)] = drop
			}
			if drop {
				w.Weight[i] = 0
				w.Count.Used--
			}
		}
	}
}
