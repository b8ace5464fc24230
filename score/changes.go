package score

import (
	"context"
	"math"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/parallel"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/model/link"
	"github.com/glmx/glmx/model/term"
)

// touched are the parts of a model that read one input. A change works out only those again.
type touched struct {
	terms   []term.Term
	firsts  []int // Of each term's columns, the intercept's apart.
	offsets []term.Expr
}

func touchedBy(m *model.Model, input int) (t touched) {
	reads := func(each func(func(int))) (found bool) {
		each(func(j int) { found = found || j == input })
		return found
	}
	first := 0
	for _, own := range m.Terms {
		for i := range own {
			if reads(own[i].Inputs) {
				t.terms, t.firsts = append(t.terms, own), append(t.firsts, first)
				break
			}
		}
		first += own.Width()
	}
	for _, offset := range m.Offsets {
		if reads(offset.Inputs) {
			t.offsets = append(t.offsets, offset)
		}
	}
	return t
}

// changeSums are weighted sums over rows.
type changeSums struct {
	effects   linalg.Matrix // By change and output.
	gradients linalg.Matrix // A row for each change, output, and output of the coefficients.
}

// A mover applies changes to a few rows at a time.
type mover struct {
	changeSums
	*Scored
	changes []change
	inputs  batch

	columns, pulls linalg.Matrix // By row in hand: the columns, and what multiplies them in each gradient.
	x, own, rest   []float64     // A row; its columns; its linear predictors without the touched parts.
	standing       []entry       // The touched entries of the row as it is.
	ends           [2]end
}

// An end is a row at one end of a change.
type end struct {
	entries      []entry
	mean, slopes []float64 // Slopes is outputs × outputs.
}

type entry struct {
	column int
	value  float64
}

const rowsInHand = 128

func (s *Scored) sumChanges(ctx context.Context, changes []change) (*changeSums, error) {
	movers := make([]*mover, parallel.Cores())
	movers[0] = s.newMover(changes)
	err := parallel.For(ctx, (len(s.Weight)+rowsInHand-1)/rowsInHand, func(worker, k int) {
		if movers[worker] == nil {
			movers[worker] = s.newMover(changes)
		}
		movers[worker].addRows(k*rowsInHand, min(len(s.Weight), (k+1)*rowsInHand))
	})
	sums := &movers[0].changeSums
	for _, other := range movers[1:] {
		if other != nil {
			sums.effects.Add(other.effects)
			sums.gradients.Add(other.gradients)
		}
	}
	return sums, err
}

func (s *Scored) newMover(changes []change) *mover {
	m, outputs := s.Model, s.Model.Outputs()
	v := &mover{Scored: s, changes: changes, x: make([]float64, len(m.Inputs), len(m.Inputs)+16), rest: make([]float64, outputs, outputs+16)}
	for j := range m.Inputs {
		v.inputs.inputs = append(v.inputs.inputs, s.Inputs[j])
	}
	for i := range v.ends {
		v.ends[i] = end{mean: make([]float64, outputs, outputs+16), slopes: make([]float64, outputs*outputs, outputs*outputs+16)}
	}
	if v.effects = linalg.New(len(changes), outputs); m.CovarianceRoot != nil {
		width := len(m.Columns(nil, v.x))
		v.gradients = linalg.New(len(changes)*outputs*outputs, width)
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
			v.own = v.Model.Columns(v.own[:0], v.x)
			for j, value := range v.own {
				*v.columns.At(j, i-first) = value
			}
		}
		for c := range v.changes {
			v.addChange(c, i, i-first)
		}
	}
	// Every column as it stands, in one product. The touched ones have been corrected for it.
	if v.gradients.Rows > 0 {
		linalg.AddProduct(v.gradients, 1, v.pulls, v.columns)
	}
}

// touch sets eta to base plus sign times the touched parts at v.x, and lists their entries.
func (v *mover) touch(t *touched, eta, base []float64, sign float64, entries []entry) []entry {
	m, offset := v.Model, 0.0
	for n, own := range t.terms {
		for k := range own.Entries() {
			if column, value := own.Entry(v.x, k); column >= 0 {
				entries = append(entries, entry{t.firsts[n] + column, value})
			}
		}
	}
	for i := range t.offsets {
		offset += t.offsets[i].Eval(v.x)
	}
	for k := range eta {
		sum, coef := offset, m.Coef[k*(len(m.Coef)/len(eta)):]
		for _, e := range entries {
			sum += coef[e.column] * e.value
		}
		eta[k] = base[k] + sign*sum
	}
	return entries
}

func (v *mover) addChange(index, row, inHand int) {
	c, from, to := &v.changes[index], &v.ends[0], &v.ends[1]
	was := v.x[c.input]
	ends, divisor := c.ends(was)
	if c.level <= 1 { // The later levels of a factor start from the same place.
		for k := range v.rest {
			v.rest[k] = v.Eta[k][row]
		}
		v.standing = v.touch(&c.touched, v.rest, v.rest, -1, v.standing[:0])
		v.moveTo(from, c, ends[0])
	}
	v.moveTo(to, c, ends[1])
	v.x[c.input] = was
	scale := v.Weight[row] / divisor
	for k, mean := range to.mean {
		*v.effects.At(index, k) += scale * (mean - from.mean[k])
	}
	for at := 0; v.gradients.Rows > 0 && at < len(to.slopes); at++ {
		gradient, up, down := v.gradients.Row(index*len(to.slopes)+at), scale*to.slopes[at], scale*from.slopes[at]
		*v.pulls.At(index*len(to.slopes)+at, inHand) = up - down
		if !v.Model.NoIntercept {
			gradient = gradient[1:]
		}
		addEntries(gradient, up, to.entries)
		addEntries(gradient, -down, from.entries)
		addEntries(gradient, down-up, v.standing)
	}
}

func addEntries(dst []float64, scale float64, entries []entry) {
	for _, e := range entries {
		dst[e.column] += scale * e.value
	}
}

// moveTo finds the row's expected response with the input at a value, and its derivatives in the linear predictors.
func (v *mover) moveTo(e *end, c *change, value float64) {
	v.x[c.input] = value
	e.entries = v.touch(&c.touched, e.mean, v.rest, 1, e.entries[:0])
	if len(e.mean) == 1 {
		e.mean[0], e.slopes[0] = meanAndSlope(v.Model.Link, e.mean[0])
		return
	}
	model.Softmax(e.mean)
	for k, p := range e.mean {
		for l, q := range e.mean {
			e.slopes[k*len(e.mean)+l] = -p * q
		}
		e.slopes[k*len(e.mean)+k] += p
	}
}

// meanAndSlope takes a five-point difference of the link, good to about 1e-12. The slope of the
// usual two follows from the mean, as a softmax's does.
func meanAndSlope(l link.Link, eta float64) (mean, slope float64) {
	switch mean = l.Mean(eta); l {
	case link.Log:
		return mean, mean
	case link.Logit:
		return mean, mean * (1 - mean)
	}
	h := 1e-3
	if l.HasUnits() {
		h *= max(math.Abs(eta), 1e-100)
	}
	return mean, (8*(l.Mean(eta+h)-l.Mean(eta-h)) - l.Mean(eta+2*h) + l.Mean(eta-2*h)) / (12 * h)
}
