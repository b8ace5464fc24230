package nesting

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/model/term"
)

// atoms are the values of a made-up row. Each is drawn after those that it follows from.
type atoms struct {
	draws  []func(rng *rand.Rand, x []float64) float64
	at     map[string]int       // By key.
	levels map[string][]string  // Of each column whose values are known.
	ranges map[string][]segment // By key: where the bases of a value are in their element.
	x      []float64
}

type segment struct{ from, length float64 }

func newAtoms(models ...*model.Model) *atoms {
	a := &atoms{at: map[string]int{}, levels: map[string][]string{}, ranges: map[string][]segment{}}
	for _, m := range models {
		for _, input := range m.Inputs {
			if input.Categorical() {
				a.levels[input.Name] = input.Levels
			} else if input.Indicator && a.levels[input.Name] == nil {
				a.levels[input.Name] = []string{"0", "1"}
			}
		}
		for _, part := range slices.Concat(m.Terms...) {
			if part.Basis != nil && !part.Value.Compares() {
				key := keyOf(m, *part.Value)
				a.ranges[key] = append(a.ranges[key], segmentsOf(part.Basis)...)
			}
		}
	}
	return a
}

func segmentsOf(b *term.Basis) (segments []segment) {
	for _, piece := range b.Pieces {
		if b.Breaks != nil {
			segments = append(segments, segment{piece.Origin, piece.Scale})
		} else if piece.Origin != 0 || piece.Scale != 1 { // Plain powers suit any range.
			segments = append(segments, segment{piece.Origin - piece.Scale/2, piece.Scale})
		}
	}
	return segments
}

// keyOf is equal for the same arithmetic on the same columns, in any model.
func keyOf(m *model.Model, e term.Expr) string {
	if e.Op == term.OpInput {
		return strconv.Quote(m.Inputs[e.Input].Name)
	}
	key := fmt.Sprint("(", e.Op, e.Number)
	for _, arg := range e.Args {
		key += " " + keyOf(m, arg)
	}
	return key + ")"
}

func (a *atoms) draw(rng *rand.Rand) []float64 {
	a.x = a.x[:0]
	for _, draw := range a.draws {
		a.x = append(a.x, draw(rng, a.x))
	}
	return a.x
}

func (a *atoms) atom(key string, draw func(rng *rand.Rand, x []float64) float64) int {
	at, known := a.at[key]
	if !known {
		at, a.at[key], a.draws = len(a.draws), len(a.draws), append(a.draws, draw)
	}
	return at
}

// ofLevel returns an atom that is a function of a column's level.
func (a *atoms) ofLevel(column, key string, of func(level string) (float64, bool)) int {
	levels := a.levels[column]
	drawn := a.atom("level of "+column, func(rng *rand.Rand, _ []float64) float64 { return float64(rng.IntN(len(levels))) })
	values := make([]float64, len(levels))
	for i, level := range levels {
		value, ok := of(level)
		if values[i] = value; !ok {
			values[i] = math.NaN()
		}
	}
	return a.atom(key, func(_ *rand.Rand, x []float64) float64 { return values[int(x[drawn])] })
}

func (a *atoms) part(m *model.Model, p term.Part) term.Part {
	if p.Factor == nil {
		p.Value = new(a.expression(m, *p.Value))
		return p
	}
	factor := *p.Factor
	factor.Input = a.ofLevel(m.Inputs[p.Factor.Input].Name, fmt.Sprintf("index %d in %p", p.Factor.Input, m), func(level string) (float64, bool) {
		index, ok := m.Level(p.Factor.Input, level)
		return float64(index), ok
	})
	p.Factor = &factor
	return p
}

// expression keeps arithmetic, and functions of columns whose values are known. All else becomes an atom.
func (a *atoms) expression(m *model.Model, e term.Expr) term.Expr {
	key, known := keyOf(m, e), true
	e.Inputs(func(input int) { known = known && a.levels[m.Inputs[input].Name] != nil })
	segments, hasBasis := a.ranges[key]
	var at int
	switch {
	case known && e.Op == term.OpInput:
		at = a.ofLevel(m.Inputs[e.Input].Name, key, func(level string) (float64, bool) {
			number, err := strconv.ParseFloat(level, 64)
			return number, err == nil
		})
	case known || isArithmetic(e) && !hasBasis:
		e.Args = slices.Clone(e.Args)
		for i, arg := range e.Args {
			e.Args[i] = a.expression(m, arg)
		}
		return e
	case logBases[e.Op] != 0 && !hasBasis:
		natural := a.expression(m, term.Expr{Op: "log", Args: e.Args})
		return term.Expr{Op: "/", Args: []term.Expr{natural, {Op: term.OpNumber, Number: logBases[e.Op]}}}
	case e.Compares():
		at = a.atom(key, func(rng *rand.Rand, _ []float64) float64 { return float64(rng.IntN(2)) })
	default:
		if segments == nil {
			segments = []segment{{-1.5, 1}, {0.5, 1}}
		}
		at = a.atom(key, func(rng *rand.Rand, _ []float64) float64 {
			s := segments[rng.IntN(len(segments))]
			return s.from + s.length*rng.Float64()
		})
	}
	return term.Expr{Op: term.OpInput, Input: at}
}

var logBases = map[string]float64{"log2": math.Ln2, "log10": math.Ln10}

// isArithmetic reports whether the outermost operation is defined for numbers of either sign, and rational.
func isArithmetic(e term.Expr) bool {
	if e.Op == "^" {
		return e.Args[1].Op == term.OpNumber && e.Args[1].Number == math.Trunc(e.Args[1].Number)
	}
	return slices.Contains([]string{"+", "-", "*", "/", "neg"}, e.Op)
}
