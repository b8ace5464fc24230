package frame

import (
	"context"
	"slices"
	"strings"

	"github.com/glmx/glmx/internal/cell"
	"github.com/glmx/glmx/internal/gather"
	"github.com/glmx/glmx/internal/words"
)

// A SeparatedLevels error lists the levels whose rows all have a response at one end of its range.
type SeparatedLevels struct{ Names []string }

func (e *SeparatedLevels) Error() string { return "separated levels: " + strings.Join(e.Names, ", ") }

// mixed stands for the response of a cell whose rows have more than one. No class is called so.
const mixed = " "

// separateLevels finds such levels in every term that is made of factors alone. If asked, it adds
// them to those that are dropped and surveys again, which can expose more.
func (p *Plan) separateLevels(ctx context.Context, f *Frame, s *survey, rows Rows) (_ *survey, err error) {
	var all []string
	classOf := gather.ClassIndex(f.Model.Classes)
	for before := s.Count.Used; ; {
		known := len(all)
		for t, cells := range s.Cells {
			var names []string
			for name, response := range cells {
				y, _ := cell.Number(response, '.')
				if class, _ := classOf(response); f.Model.Classes != nil {
					y = float64(class)
				}
				if response != mixed && p.Likelihood.Runaway(y) != 0 {
					names = append(names, name)
				}
			}
			slices.Sort(names)
			all, f.Editing.Dropped[t] = append(all, names...), append(f.Editing.Dropped[t], names...)
		}
		if len(all) == known {
			if known > 0 {
				f.note("dropped %s at separated levels: %s", words.Count(before-s.Count.Used, "row"), words.List(all, 50))
			}
			return s, nil
		}
		if p.DropSeparated {
			if s, err = f.survey(ctx, rows); err != nil {
				return nil, err
			}
		}
		if !p.DropSeparated || s.Count.Used == 0 {
			return nil, &SeparatedLevels{all}
		}
	}
}

// cells are the combinations of the levels of a term that is made of factors alone.
type cells struct {
	factors []*gather.Kept
	labels  []string
	size    int
}

// cellsOf returns nil for any other term, and for one too large to fit with no penalty.
func (p *Plan) cellsOf(w *labelled, term int) *cells {
	c := &cells{size: 1}
	for _, v := range p.Parsed.Terms[term] {
		in := p.factorOf[v]
		if in == nil || c.size*len(w.Values(in.column).Levels) > gather.MaxLevels {
			return nil
		}
		c.size *= len(w.Values(in.column).Levels)
		c.factors, c.labels = append(c.factors, w.Values(in.column)), append(c.labels, p.Parsed.Variables[v].Label)
	}
	return c
}

func (c *cells) of(row int) (at int) {
	for _, factor := range c.factors {
		at = at*len(factor.Levels) + int(factor.Codes[row])
	}
	return at
}

func (c *cells) name(row int) string {
	parts := make([]string, len(c.factors))
	for k, factor := range c.factors {
		parts[k] = c.labels[k] + "[" + factor.Levels[factor.Codes[row]] + "]"
	}
	return strings.Join(parts, ":")
}

func (p *Plan) surveyCells(w *labelled) []map[string]string {
	if !p.CheckLevels || p.Likelihood.Runaway(0) == 0 && p.Likelihood.Runaway(1) == 0 {
		return nil
	}
	byTerm := make([]map[string]string, len(p.Parsed.Terms))
	for t := range byTerm {
		c := p.cellsOf(w, t)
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
func (p *Plan) dropCells(w *labelled, names [][]string) {
	for t := range names {
		c := p.cellsOf(w, t)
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
