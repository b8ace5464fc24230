package basis

import (
	"maps"
	"math"
	"slices"

	"github.com/glmx/glmx/internal/reduce"
)

// A Probe asks about the values that a basis is learnt from, without gathering them.
type Probe struct {
	// Spans asks for a histogram of each range of values.
	Spans []span
	// Otherwise it asks about a polynomial in (x - Origin)/Scale, given by its recurrence.
	Origin, Scale float64
	Alpha, Beta   []float64
}

// A span is the values whose keys lie from Low to High.
type span struct{ Low, High uint64 }

// keyOf maps numbers to whole numbers in the same order.
func keyOf(x float64) uint64 {
	bits := math.Float64bits(x + 0) // Minus zero is zero.
	return bits ^ (uint64(int64(bits)>>63) | 1<<63)
}

func valueOf(key uint64) float64 {
	return math.Float64frombits(key ^ (uint64(int64(^key)>>63) | 1<<63))
}

// A Summary is the answer to a probe.
type Summary struct {
	Total, Sum, Low, High float64 // Of the counts; of count·x; the least and the greatest x.
	Norm, Moment          float64 // Σ count·p² and Σ count·p²·z, for the polynomial p in z.
	Histograms            []histogram
}

// A histogram counts keys by their leading bits, as many as it has room for.
type histogram struct {
	Shift  uint
	Counts map[uint64]float64
}

func (h *histogram) coarsen(shift uint) {
	if shift > h.Shift {
		counts := make(map[uint64]float64, len(h.Counts))
		for _, bin := range slices.Sorted(maps.Keys(h.Counts)) {
			counts[bin>>(shift-h.Shift)] += h.Counts[bin]
		}
		h.Shift, h.Counts = shift, counts
	}
}

func (h *histogram) put(key uint64, count float64) {
	const bins = 1 << 13
	if h.Counts == nil {
		h.Counts = map[uint64]float64{}
	}
	for h.Counts[key>>h.Shift] += count; len(h.Counts) > bins; {
		h.coarsen(h.Shift + 4)
	}
}

// Merge implements [reduce.Answer].
func (p *Summary) Merge(answer reduce.Answer) reduce.Answer {
	more := answer.(*Summary)
	p.Total, p.Sum, p.Low, p.High = p.Total+more.Total, p.Sum+more.Sum, min(p.Low, more.Low), max(p.High, more.High)
	p.Norm, p.Moment = p.Norm+more.Norm, p.Moment+more.Moment
	for i, other := range more.Histograms {
		p.Histograms[i].coarsen(other.Shift)
		for _, bin := range slices.Sorted(maps.Keys(other.Counts)) {
			p.Histograms[i].put(bin<<other.Shift, other.Counts[bin])
		}
	}
	return p
}

// Start returns the answer for no values.
func (q *Probe) Start() *Summary {
	return &Summary{Low: math.Inf(1), High: math.Inf(-1), Histograms: make([]histogram, len(q.Spans))}
}

// Add counts a value in an answer.
func (q *Probe) Add(a *Summary, x, count float64) {
	a.Total, a.Sum, a.Low, a.High = a.Total+count, a.Sum+count*x, min(a.Low, x), max(a.High, x)
	for k, s := range q.Spans {
		if key := keyOf(x); key >= s.Low && key <= s.High {
			a.Histograms[k].put(key, count)
		}
	}
	if q.Spans == nil {
		z, now, before := (x-q.Origin)/q.Scale, 1.0, 0.0
		for k, alpha := range q.Alpha {
			now, before = (z-alpha)*now-q.Beta[k]*before, now
		}
		a.Norm, a.Moment = a.Norm+count*now*now, a.Moment+count*now*now*z
	}
}

// A Prober answers a probe for all the rows.
type Prober func(Probe) (*Summary, error)

// valuesAt returns the value at each rank, counted from zero with every value repeated by its
// count. It narrows down on them from the histogram of all values.
func valuesAt(ask Prober, all histogram, ranks []float64) ([]float64, error) {
	values, ranks := make([]float64, len(ranks)), slices.Clone(ranks)
	histograms, at := []histogram{all}, make([]int, len(ranks)) // The histogram of each rank; -1 once it is found.
	for {
		var spans []span
		for k := range ranks {
			if at[k] < 0 {
				continue
			}
			h := histograms[at[k]]
			bins := slices.Sorted(maps.Keys(h.Counts))
			for len(bins) > 1 && ranks[k] >= h.Counts[bins[0]] {
				ranks[k], bins = ranks[k]-h.Counts[bins[0]], bins[1:]
			}
			s := span{bins[0] << h.Shift, bins[0]<<h.Shift | (1<<h.Shift - 1)}
			if h.Shift == 0 {
				values[k], at[k] = valueOf(s.Low), -1
			} else if at[k] = slices.Index(spans, s); at[k] < 0 {
				at[k], spans = len(spans), append(spans, s)
			}
		}
		if spans == nil {
			return values, nil
		}
		answer, err := ask(Probe{Spans: spans})
		if err != nil {
			return nil, err
		}
		histograms = answer.Histograms
	}
}
