package score

import (
	"context"
	"math"
	"slices"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/parallel"
	"github.com/glmx/glmx/model/link"
)

// effectSums are weighted sums over rows.
type effectSums struct {
	effects   linalg.Matrix // By effect and output. NaN if some row has none.
	gradients linalg.Matrix // A row for each effect, output, and output of the coefficients.
}

// A mover works out effects for a few rows at a time.
type mover struct {
	effectSums
	*Scored
	rule   meanRule
	list   []effect
	inputs batch

	columns, pulls linalg.Matrix // By row in hand: the columns, and what multiplies them in each gradient.
	x, own, rest   []float64     // A row; its columns; its linear predictors without the touched parts.
	was            []float64     // The inputs that a change has moved.
	bends          []float64     // As [meanRule.along] fills them, if there are gradients.
	standing       []entry       // The touched entries of the row as it is.
	ends           [2]end
	here           end // The row as it is.
}

// An end is a row at one end of a change.
type end struct {
	entries      []entry
	mean, slopes []float64 // Slopes is outputs × outputs.
	bend         float64   // The second derivative, for one output.
}

type entry struct {
	column int
	value  float64
}

const rowsInHand = 128

func (s *Scored) sumEffects(ctx context.Context, effects []effect) (*effectSums, error) {
	movers := make([]*mover, parallel.Cores())
	movers[0] = s.newMover(effects)
	err := parallel.For(ctx, (len(s.Weight)+rowsInHand-1)/rowsInHand, func(worker, k int) {
		if movers[worker] == nil {
			movers[worker] = s.newMover(effects)
		}
		movers[worker].addRows(k*rowsInHand, min(len(s.Weight), (k+1)*rowsInHand))
	})
	sums := &movers[0].effectSums
	for _, other := range movers[1:] {
		if other != nil {
			sums.effects.Add(other.effects)
			sums.gradients.Add(other.gradients)
		}
	}
	return sums, err
}

// padded has spare room, which keeps workers off one cache line.
func padded(length int) []float64 { return make([]float64, length, length+16) }

func (s *Scored) newMover(effects []effect) *mover {
	m, outputs := s.Model, s.Model.Outputs()
	v := &mover{Scored: s, rule: meanRuleOf(m), list: effects, x: padded(len(m.Inputs) + 1), rest: padded(outputs), was: padded(0)}
	for j := range m.Inputs {
		v.inputs.inputs = append(v.inputs.inputs, s.Inputs[j])
	}
	for _, e := range []*end{&v.ends[0], &v.ends[1], &v.here} {
		*e = end{mean: padded(outputs), slopes: padded(outputs * outputs)}
	}
	if v.effects = linalg.New(len(effects), outputs); m.CovarianceRoot != nil {
		v.bends = padded(outputs * outputs)
		width := len(m.Columns(nil, v.x[:len(m.Inputs)]))
		v.gradients = linalg.New(len(effects)*outputs*outputs, width)
		v.columns, v.pulls = linalg.New(width, rowsInHand), linalg.New(v.gradients.Rows, rowsInHand)
	}
	return v
}

func (v *mover) addRows(first, last int) {
	clear(v.pulls.Data)
	for i := first; i < last; i++ {
		if v.Weight[i] == 0 {
			continue
		}
		if v.inputs.row(v.x, i); v.gradients.Rows > 0 {
			v.own = v.Model.Columns(v.own[:0], v.x[:len(v.x)-1])
			for j, value := range v.own {
				*v.columns.At(j, i-first) = value
			}
		}
		v.etaOf(v.here.mean, i)
		v.rule.differentiate(&v.here)
		for k := range v.list {
			if v.list[k].moves == nil {
				v.addSlope(k, i, i-first)
			} else {
				v.addChange(k, i, i-first)
			}
		}
	}
	// Every column as it stands, in one product. The touched ones have been corrected for it.
	if v.gradients.Rows > 0 {
		linalg.AddProduct(v.gradients, 1, v.pulls, v.columns)
	}
}

func (v *mover) etaOf(dst []float64, row int) []float64 {
	for k := range dst {
		dst[k] = v.Eta[k][row]
	}
	return dst
}

// combine adds to each output's eta sign times an offset and the entries' share.
func (v *mover) combine(eta []float64, sign, offset float64, entries []entry) {
	for k := range eta {
		sum, coef := offset, v.Model.Coef[k*(len(v.Model.Coef)/len(eta)):]
		for _, e := range entries {
			sum += coef[e.column] * e.value
		}
		eta[k] += sign * sum
	}
}

// offDependence returns the entries' share of the model's dependence, and the sum of its terms' magnitudes.
func (v *mover) offDependence(entries []entry) (sum, size float64) {
	for _, e := range entries {
		off := v.Model.Dependence.Coef[e.column] * e.value
		sum, size = sum+off, size+math.Abs(off)
	}
	return sum, size
}

// isEstimable reports whether a move of the columns, from some entries to others, keeps to the model's dependence.
func (v *mover) isEstimable(from, to []entry) bool {
	if v.Model.Dependence == nil {
		return true
	}
	before, sizeBefore := v.offDependence(from)
	after, sizeAfter := v.offDependence(to)
	return v.Model.Dependence.Holds(after-before, sizeBefore+sizeAfter)
}

// gradient returns one row of an effect's, without the intercept, and sets what multiplies the row's columns in it.
func (v *mover) gradient(index, at, inHand int, pull float64) []float64 {
	row := index*len(v.here.slopes) + at
	*v.pulls.At(row, inHand) = pull
	if v.Model.NoIntercept {
		return v.gradients.Row(row)
	}
	return v.gradients.Row(row)[1:]
}

func addEntries(dst []float64, scale float64, entries []entry) {
	for _, e := range entries {
		dst[e.column] += scale * e.value
	}
}

func (v *mover) addSlope(index, row, inHand int) {
	e, here, weight := &v.list[index], &v.here, v.Weight[row]
	entries, offset := v.ends[0].entries[:0], 0.0
	for n, own := range e.touched.terms {
		if _, plain := own.PlainInput(); plain {
			entries = append(entries, entry{e.touched.firsts[n], 1})
			continue
		}
		for k := range own.Entries() {
			if column, _ := own.Entry(v.x, k); column >= 0 {
				entries = append(entries, entry{e.touched.firsts[n] + column, entrySlope(own, v.x, k, e.input)})
			}
		}
	}
	for i := range e.touched.offsets {
		offset += slopeOf(&e.touched.offsets[i], v.x, e.input)
	}
	v.ends[0].entries = entries
	if v.Model.Dependence != nil { // A direction has no scale for a tolerance: its terms must cancel.
		if sum, size := v.offDependence(entries); math.Abs(sum) > 1e-6*size {
			offset = math.NaN()
		}
	}
	rates := v.rest
	clear(rates)
	v.combine(rates, 1, offset, entries)
	v.rule.along(here, rates, v.bends)
	for k, rate := range rates {
		*v.effects.At(index, k) += weight * rate
	}
	for at, bend := range v.bends {
		addEntries(v.gradient(index, at, inHand, weight*bend), weight*here.slopes[at], entries)
	}
}

// touch adds sign times the touched parts at v.x to eta, and lists their entries.
func (v *mover) touch(t *touched, eta []float64, sign float64, entries []entry) []entry {
	offset := 0.0
	for n, own := range t.terms {
		for k := range own.Entries() {
			if column, value := own.Entry(v.x, k); column >= 0 {
				entries = append(entries, entry{t.firsts[n] + column, value})
			} else {
				offset += 0 * value // Keeps a NaN.
			}
		}
	}
	for i := range t.offsets {
		offset += t.offsets[i].Eval(v.x)
	}
	v.combine(eta, sign, offset, entries)
	return entries
}

// moveTo finds the row's expected response at one end of a change.
func (v *mover) moveTo(e *effect, side int) {
	v.was = v.was[:0]
	for _, move := range e.moves {
		v.was, v.x[move.input] = append(v.was, v.x[move.input]), move.ends[side]
	}
	at := &v.ends[side]
	copy(at.mean, v.rest)
	// Under the identity link only the difference between the ends has to be estimable.
	if at.entries = v.touch(e.touched, at.mean, 1, at.entries[:0]); v.Model.Link != link.Identity && !v.isEstimable(v.standing, at.entries) {
		at.mean[0] = math.NaN()
	}
	v.rule.differentiate(at)
	for k, move := range slices.Backward(e.moves) {
		v.x[move.input] = v.was[k]
	}
}

func (v *mover) addChange(index, row, inHand int) {
	e, from, to, weight := &v.list[index], &v.ends[0], &v.ends[1], v.Weight[row]
	if e.step != nil {
		v.x[len(v.x)-1] = e.step.Eval(v.x)
	}
	if !e.follows {
		v.standing = v.touch(e.touched, v.etaOf(v.rest, row), -1, v.standing[:0])
		v.moveTo(e, 0)
	}
	if v.moveTo(e, 1); !v.isEstimable(from.entries, to.entries) {
		weight = math.NaN()
	}
	for k, mean := range to.mean {
		*v.effects.At(index, k) += weight * (mean - from.mean[k])
	}
	for at := 0; v.gradients.Rows > 0 && at < len(to.slopes); at++ {
		up, down := weight*to.slopes[at], weight*from.slopes[at]
		gradient := v.gradient(index, at, inHand, up-down)
		addEntries(gradient, up, to.entries)
		addEntries(gradient, -down, from.entries)
		addEntries(gradient, down-up, v.standing)
	}
}
