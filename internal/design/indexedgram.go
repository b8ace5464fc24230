package design

import (
	"context"
	"slices"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/parallel"
)

// indexedGram adds the products of indexed entries to gram, and returns their products with the
// dense places. Workers share out the rows if each can have a result of its own. Otherwise they
// share out the positions in a row's entries: unless rows are ragged, no column occurs in two.
func (m *Matrix) indexedGram(ctx context.Context, gram linalg.Matrix, weights []float64, places []int, position []int32) (linalg.Matrix, error) {
	const small = 1 << 21
	spans, own := m.spans(), indexedSums{gram, linalg.New(gram.Rows, len(places)), make([]float64, gram.Rows)}
	byRows, workers := gram.Rows*gram.Rows <= min(small/parallel.Cores(), int(m.Indexed)*m.Rows), min(parallel.Cores(), m.Shape.Width)
	if byRows {
		workers = min(parallel.Cores(), len(spans))
	} else if m.Shape.Ragged {
		workers = 1
	}
	sums := slices.Repeat([]indexedSums{own}, workers)
	err := parallel.Each(ctx, workers, workers, func(_, worker int) error {
		if byRows && worker > 0 {
			sums[worker] = indexedSums{linalg.New(gram.Rows, gram.Rows), linalg.New(gram.Rows, len(places)), make([]float64, gram.Rows)}
		}
		for i := 0; i < len(spans) && ctx.Err() == nil; i++ {
			if !byRows {
				sums[worker].add(m, spans[i], weights, places, position, worker, workers)
			} else if i%workers == worker {
				sums[worker].add(m, spans[i], weights, places, position, 0, 1)
			}
		}
		return ctx.Err()
	})
	for i := 1; byRows && err == nil && i < workers; i++ {
		gram.Add(sums[i].gram)
		own.cross.Add(sums[i].cross)
		linalg.Axpy(own.diagonal, 1, sums[i].diagonal)
	}
	for i := range gram.Rows {
		for j := range i {
			*gram.At(i, j) += *gram.At(j, i)
		}
		*gram.At(i, i) = 2**gram.At(i, i) + own.diagonal[i]
	}
	gram.Mirror()
	return own.cross, err
}

type indexedSums struct {
	gram, cross linalg.Matrix // Gram has each product of two entries once, on either side.
	diagonal    []float64
}

// add takes in a span's entries at every so many positions, from the given one on.
func (sums *indexedSums) add(m *Matrix, s span, weights []float64, places []int, position []int32, first, every int) {
	var (
		at     []int32
		values []float64
	)
	x := make([]float64, len(places), len(places)+8)
	for i := s.from; i < s.to; i++ {
		w := weights[s.First+i]
		if w == 0 {
			continue
		}
		for a, place := range places {
			x[a] = s.Dense.Host[place*m.Shape.Rows+i]
		}
		index, value := m.entries(s.Block, i)
		if len(index) > len(at) {
			at, values = make([]int32, 2*len(index)+16), make([]float64, 2*len(index)+16)
		}
		used := 0
		for k, j := range index {
			at[used], values[used] = position[j], valueAt(value, k)
			if used += int(uint32(^position[j]) >> 31); every > 1 && k%every == first && position[j] >= 0 {
				sums.addEntry(w, at[:used], values, x)
			}
		}
		for k := 1; every == 1 && k <= used; k++ { // Apart, since which entries are used is hard to predict.
			sums.addEntry(w, at[:k], values, x)
		}
	}
}

// addEntry is for the last of some entries.
func (sums *indexedSums) addEntry(weight float64, at []int32, values, x []float64) {
	last := len(at) - 1
	own, scale := int(at[last]), weight*values[last]
	row := sums.gram.Data[own*sums.gram.Stride:]
	for k, other := range at[:last] {
		row[other] += scale * values[k]
	}
	sums.diagonal[own] += scale * values[last]
	cross := sums.cross.Data[own*sums.cross.Stride:][:len(x)]
	if len(x) > 4 {
		linalg.Axpy(cross, scale, x)
		return
	}
	for k, v := range x {
		cross[k] += scale * v
	}
}
