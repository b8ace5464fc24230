package design

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/parallel"
)

// Gram returns XᵀWX for the given columns, which ascend. Rows of weight zero cost nothing, so a
// sample is just a vector of weights.
func (m *Matrix) Gram(ctx context.Context, weights []float64, columns []int) (linalg.Matrix, error) {
	position := make([]int32, m.Columns+1) // In the result; -1 for a column left out, and for the spare.
	for j := range position {
		position[j] = -1
	}
	for at, j := range columns {
		position[j] = int32(at)
	}
	var places []int
	for place, j := range m.DenseColumns {
		if position[j] >= 0 {
			places = append(places, place)
		}
	}
	dense, err := m.denseGram(ctx, weights, places, nil)
	if err != nil || len(places) == len(columns) {
		return dense, err
	}
	gram := linalg.New(len(columns), len(columns))
	cross, err := m.indexedGram(ctx, gram, weights, places, position)
	for a, place := range places {
		at := int(position[m.DenseColumns[place]])
		for other := range columns {
			*gram.At(at, other), *gram.At(other, at) = *cross.At(other, a), *cross.At(other, a)
		}
	}
	for a, place := range places {
		for b, other := range places {
			*gram.At(int(position[m.DenseColumns[place]]), int(position[m.DenseColumns[other]])) = *dense.At(a, b)
		}
	}
	return gram, err
}

// ScaledGram is [Matrix.Gram] for dense columns, in any order and with repeats, that are each multiplied by a vector of their own.
func (m *Matrix) ScaledGram(ctx context.Context, weights []float64, columns []int, scales [][]float64) (linalg.Matrix, error) {
	places := make([]int, len(columns))
	for a, j := range columns {
		places[a], _ = slices.BinarySearch(m.DenseColumns, j)
	}
	return m.denseGram(ctx, weights, places, scales)
}

// A panel gathers weighted rows, by column, until there are enough for a product at full speed.
type panel struct {
	x, sum        linalg.Matrix
	used          int
	rows, lines   []int32
	roots, scaled []float64
}

func (p *panel) flush(sign float64) {
	linalg.AddSquare(p.sum, sign, p.x.View(0, 0, p.x.Rows, p.used))
	p.used = 0
}

// take gathers those of a span's rows whose weight has the given sign.
func (p *panel) take(m *Matrix, s span, weights []float64, sign float64, places []int, scales [][]float64) {
	for i := s.from; i < s.to; {
		p.rows, p.roots = p.rows[:0], p.roots[:0]
		for ; i < s.to && p.used+len(p.rows) < p.x.Cols; i++ {
			if w := sign * weights[s.First+i]; w > 0 {
				p.rows, p.roots = append(p.rows, int32(i)), append(p.roots, math.Sqrt(w))
			}
		}
		p.lines = linesOf(p.lines[:0], p.rows)
		for a, place := range places {
			linalg.Prefetch(m.column(s.Block, places[min(a+ahead, len(places)-1)]), p.lines)
			roots := p.roots
			if scales != nil {
				if roots = p.scaled[:len(p.rows)]; a == 0 || &scales[a][0] != &scales[a-1][0] {
					gatherScaled(roots, scales[a][s.First:], p.rows, p.roots)
				}
			}
			gatherScaled(p.x.Row(a)[p.used:], m.column(s.Block, place), p.rows, roots)
		}
		if p.used += len(p.rows); p.used == p.x.Cols {
			p.flush(sign)
		}
	}
}

// ahead is how many columns before its use a column's scattered rows are asked for.
const ahead = 2

// linesOf appends a row in each line of cache that the given rows, which ascend, take. It appends none
// if they are a run, which the processor foresees.
func linesOf(lines, rows []int32) []int32 {
	const perLine = 8
	if n := len(rows); n == 0 || int(rows[n-1]-rows[0]) == n-1 {
		return lines
	}
	for k, row := range rows {
		if k == 0 || row/perLine != rows[k-1]/perLine {
			lines = append(lines, row)
		}
	}
	return lines
}

func gatherScaled(dst, src []float64, rows []int32, scales []float64) {
	dst, scales = dst[:len(rows)], scales[:len(rows)]
	if n := len(rows); n > 0 && int(rows[n-1]-rows[0]) == n-1 {
		floats.MulTo(dst, src[rows[0]:][:n], scales)
		return
	}
	for k, row := range rows {
		dst[k] = src[row] * scales[k]
	}
}

func (m *Matrix) denseGram(ctx context.Context, weights []float64, places []int, scales [][]float64) (linalg.Matrix, error) {
	sumsBytes := int(min(256<<20, m.Memory.Room()))
	n, spans := len(places), m.spans()
	panels := make([]panel, max(1, min(parallel.Cores(), len(spans), sumsBytes/(8*n*n+1))))
	signs := []float64{1}
	if slices.ContainsFunc(weights, func(w float64) bool { return w < 0 }) {
		signs = append(signs, -1)
	}
	err := parallel.Each(ctx, len(panels), len(panels), func(_, worker int) error {
		p := &panels[worker]
		// Long runs of each column stream best from memory, as far as they all fit in L2 cache.
		p.x, p.sum = linalg.New(n, linalg.Depth*max(1, min(8, 160/(n+1), m.Rows/8192))), linalg.New(n, n)
		p.scaled = make([]float64, p.x.Cols)
		for _, sign := range signs {
			for i := worker; i < len(spans) && ctx.Err() == nil; i += len(panels) {
				p.take(m, spans[i], weights, sign, places, scales)
			}
			p.flush(sign)
		}
		return ctx.Err()
	})
	if err != nil {
		return linalg.Matrix{}, err
	}
	for _, p := range panels[1:] {
		panels[0].sum.Add(p.sum)
	}
	panels[0].sum.Mirror()
	return panels[0].sum, nil
}
