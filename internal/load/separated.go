package load

import (
	"slices"
	"strings"

	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/model/term"
)

// A SeparatedLevels error lists the levels whose rows all have a response at one end of its range.
type SeparatedLevels struct{ Names []string }

func (e *SeparatedLevels) Error() string { return "separated levels: " + strings.Join(e.Names, ", ") }

// separateLevels finds such levels in every term that is made of factors alone. If asked, it drops
// their rows, which can expose more.
func (l *loader) separateLevels(d *Data) error {
	var all []string
	for before := d.Count.Used; l.CheckLevels; {
		var names []string
		for _, t := range l.formula.Terms {
			names = append(names, l.separateTerm(d, t)...)
		}
		switch all = append(all, names...); {
		case len(names) > 0 && (!l.DropSeparated || d.Count.Used == 0):
			return &SeparatedLevels{all}
		case len(names) == 0:
			if len(all) > 0 {
				d.note("dropped %s at separated levels: %s", words.Count(before-d.Count.Used, "row"), words.List(all, 50))
			}
			return nil
		}
	}
	return nil
}

func (l *loader) separateTerm(d *Data, variables []int) (names []string) {
	var factors []*input
	size := 1
	for _, v := range variables {
		in := l.factorOf[v]
		if in == nil {
			return nil
		}
		if factors, size = append(factors, in), size*len(in.values.Levels); size > term.MaxColumns {
			return nil
		}
	}
	cellOf := func(row int) (at int) {
		for _, in := range factors {
			at = at*len(in.values.Levels) + int(in.values.Codes[row])
		}
		return at
	}
	const down, up = 1 << 0, 1 << 2 // Bits for the ways in which a cell's rows can run.
	ways, example := make([]uint8, size), map[int]int{}
	for i, w := range d.Weight {
		if w > 0 {
			ways[cellOf(i)] |= 1 << int(1+l.Family.Runaway(d.Y[i]))
		}
	}
	if !slices.Contains(ways, down) && !slices.Contains(ways, up) {
		return nil
	}
	for i, w := range d.Weight {
		if w == 0 {
			continue
		}
		if at := cellOf(i); ways[at] == down || ways[at] == up {
			if example[at] = i; l.DropSeparated {
				d.Weight[i] = 0
				d.Count.Used--
			}
		}
	}
	for _, row := range example {
		parts := make([]string, len(factors))
		for k, in := range factors {
			parts[k] = l.formula.Variables[variables[k]].Label + "[" + in.values.Levels[in.values.Codes[row]] + "]"
		}
		names = append(names, strings.Join(parts, ":"))
	}
	slices.Sort(names)
	return names
}
