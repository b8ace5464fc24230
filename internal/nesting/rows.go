package nesting

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/model/term"
)

// rows makes up rows for two models. A row has the large model's columns, then the small one's, and
// then the difference in their offsets.
type rows struct {
	atoms        *atoms
	small, large side
	covering     int // So many rows all but surely reach every cell of every term.
}

// A side is a model's terms, rewritten to read atoms.
type side struct {
	model   *model.Model
	terms   []term.Term
	offsets []term.Expr
	columns int
}

func newRows(small, large *model.Model) *rows {
	r := &rows{atoms: newAtoms(large, small)}
	r.large, r.small = r.rewrite(large), r.rewrite(small)
	for _, t := range slices.Concat(r.small.terms, r.large.terms) {
		// Each part may hide most rows, at its reference level or at zero.
		r.covering = max(r.covering, 32*t.Width()<<min(len(t)-1, 5))
	}
	r.covering += 64
	return r
}

func (r *rows) rewrite(m *model.Model) side {
	s := side{model: m}
	if !m.NoIntercept {
		s.columns++
	}
	for _, t := range m.Terms {
		t = slices.Clone(t)
		for i := range t {
			t[i] = r.atoms.part(m, t[i])
		}
		s.terms, s.columns = append(s.terms, t), s.columns+t.Width()
	}
	for _, offset := range m.Offsets {
		s.offsets = append(s.offsets, r.atoms.expression(m, offset))
	}
	return s
}

// each passes use the same rows every time.
func (r *rows) each(count int, use func(row []Entry)) {
	var (
		rng = rand.New(rand.NewPCG(1, 1))
		row []Entry
	)
	for range count {
		x := r.atoms.draw(rng)
		row = r.small.append(r.large.append(row[:0], x, 0), x, r.large.columns)
		small, large := r.small.offset(x), r.large.offset(x)
		if !(math.Abs(small-large) <= 1e-14*math.Abs(small)) { // They may be summed in another order.
			row = append(row, Entry{r.large.columns + r.small.columns, small - large})
		}
		use(row)
	}
}

func (s *side) append(row []Entry, x []float64, first int) []Entry {
	if !s.model.NoIntercept {
		row, first = append(row, Entry{first, 1}), first+1
	}
	for _, t := range s.terms {
		for k := range t.Entries() {
			if column, value := t.Entry(x, k); column >= 0 || math.IsNaN(value) {
				row = append(row, Entry{first + max(column, 0), value})
			}
		}
		first += t.Width()
	}
	return row
}

func (s *side) offset(x []float64) (sum float64) {
	for i := range s.offsets {
		sum += s.offsets[i].Eval(x)
	}
	return sum
}

// signatures are equal for equal columns, which need no regression.
func (r *rows) signatures() []float64 {
	signatures, rng := make([]float64, r.large.columns+r.small.columns+1), rand.New(rand.NewPCG(2, 2))
	r.each(r.covering, func(row []Entry) {
		weight := 1 + rng.Float64()
		for _, e := range row {
			signatures[e.Column] += weight * e.Value
		}
	})
	return signatures
}
