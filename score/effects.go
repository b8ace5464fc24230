package score

import (
	"math"
	"slices"
	"strconv"

	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/model/term"
)

// An effect is the slope in one input, or the change between two settings of some.
type effect struct {
	name  string
	moves []move // Nil for a slope,
	input int    // which is in this one.
	// step is a part that is constant between jumps. Its value is the input after the model's own.
	step *term.Expr
	// follows says that it starts from the same place as the effect before it.
	follows bool
	touched *touched
}

// A move sets an input at the two ends of a change.
type move struct {
	input int
	ends  [2]float64
}

// touched are the parts of a model that read some inputs. An effect works out only those again.
type touched struct {
	terms   []term.Term
	firsts  []int // Of each term's columns, the intercept's apart.
	offsets []term.Expr
}

func touchedBy(terms []term.Term, offsets []term.Expr, inputs ...int) *touched {
	reads := func(each func(func(int))) (found bool) {
		each(func(j int) { found = found || slices.Contains(inputs, j) })
		return found
	}
	t, first := new(touched), 0
	for _, own := range terms {
		for i := range own {
			if reads(own[i].Inputs) {
				t.terms, t.firsts = append(t.terms, own), append(t.firsts, first)
				break
			}
		}
		first += own.Width()
	}
	for _, offset := range offsets {
		if reads(offset.Inputs) {
			t.offsets = append(t.offsets, offset)
		}
	}
	return t
}

// smoothInputs calls use for each input that an expression reads outside a comparison.
func smoothInputs(e *term.Expr, use func(input int)) {
	if e.Op == term.OpInput {
		use(e.Input)
	}
	for i := 0; i < len(e.Args) && !e.Compares(); i++ {
		smoothInputs(&e.Args[i], use)
	}
}

// effectsOf lists a model's effects in the order of its inputs. A step comes with the first that it reads.
func effectsOf(m *model.Model) (effects []effect) {
	smooth, steps := make([]bool, len(m.Inputs)), make([][]term.Part, len(m.Inputs))
	for _, part := range slices.Concat(m.Terms...) {
		if part.Value == nil {
			continue
		}
		isStep, first := true, len(m.Inputs)
		smoothInputs(part.Value, func(j int) { smooth[j], isStep = true, false })
		part.Inputs(func(j int) { first = min(first, j) })
		if isStep && first < len(steps) && !slices.ContainsFunc(steps[first], func(p term.Part) bool { return p.Label == part.Label }) {
			steps[first] = append(steps[first], part)
		}
	}
	twins := map[string][]int{} // A column can be read in several ways: as numbers, and as levels with each reference.
	for j, input := range m.Inputs {
		twins[input.Name] = append(twins[input.Name], j)
	}
	for j, input := range m.Inputs {
		own := twins[input.Name]
		factor := slices.IndexFunc(own, func(twin int) bool { return m.Inputs[twin].Categorical() })
		switch {
		case factor >= 0 && own[factor] == j:
			effects = append(effects, levelEffects(m, input, own)...)
		case !smooth[j] || input.Indicator && factor >= 0:
		case input.Indicator:
			effects = append(effects, effect{name: input.Name, moves: []move{{j, [2]float64{0, 1}}}, touched: touchedBy(m.Terms, m.Offsets, j)})
		default:
			effects = append(effects, effect{name: input.Name, input: j, touched: touchedBy(m.Terms, m.Offsets, j)})
		}
		for _, step := range steps[j] {
			effects = append(effects, stepEffect(m, step))
		}
	}
	return effects
}

// levelEffects change a column from its reference to each other level, in all the inputs that read it.
func levelEffects(m *model.Model, factor term.Input, inputs []int) (effects []effect) {
	valueOf := func(input int, level string) float64 {
		if index, ok := m.Level(input, level); ok {
			return float64(index)
		} else if number, err := strconv.ParseFloat(level, 64); err == nil && !m.Inputs[input].Categorical() {
			return number
		}
		return math.NaN()
	}
	touched := touchedBy(m.Terms, m.Offsets, inputs...)
	for k, level := range factor.Levels[1:] {
		e := effect{name: factor.Name + "[" + level + "]", follows: k > 0, touched: touched}
		for _, input := range inputs {
			e.moves = append(e.moves, move{input, [2]float64{valueOf(input, factor.Levels[0]), valueOf(input, level)}})
		}
		effects = append(effects, e)
	}
	return effects
}

// stepEffect changes a step from 0 to 1 wherever it is a part, and leaves the columns that it reads as they are.
func stepEffect(m *model.Model, step term.Part) effect {
	input, terms := len(m.Inputs), slices.Clone(m.Terms)
	for t := range terms {
		terms[t] = slices.Clone(terms[t])
		for i := range terms[t] {
			if part := &terms[t][i]; part.Label == step.Label && part.Value != nil && part.Value.Op != term.OpInput {
				part.Value = &term.Expr{Op: term.OpInput, Input: input}
			}
		}
	}
	return effect{name: step.Label, moves: []move{{input, [2]float64{0, 1}}}, step: step.Value, touched: touchedBy(terms, nil, input)}
}
