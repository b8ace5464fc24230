package design

import "github.com/gomlx/gomlx/core/graph"

// Batch copies some rows into plain slices, with the indexed part padded to the given width, for
// [BatchEta]. The dense part is Shape.Dense × len(rows).
func (m *Matrix) Batch(rows []int, width int) (dense []float64, index []int32, value []float64) {
	dense, index, value = make([]float64, m.Shape.Dense*len(rows)), make([]int32, width*len(rows)), make([]float64, width*len(rows))
	for k, row := range rows {
		b := m.blockOf(row)
		for place := range m.DenseColumns {
			dense[place*len(rows)+k] = m.column(b, place)[row-b.First]
		}
		at := k * width
		m.eachEntry(span{b, row - b.First, row - b.First + 1}, func(_, column int, v float64) {
			index[at], value[at] = int32(column), v
			at++
		})
	}
	return dense, index, value
}

// BatchWidth is the most indexed entries that a row has.
func (m *Matrix) BatchWidth() int {
	segments := 1
	for _, b := range m.Blocks {
		for i := 1; i < len(b.start); i++ {
			segments = max(segments, int(b.start[i]-b.start[i-1]))
		}
	}
	return segments * m.Shape.Width
}

// BatchEta is [Nodes.Eta] for a batch. Index and value are [rows, width, 1], or nil.
func BatchEta(coef []*graph.Node, dense, index, value *graph.Node) *graph.Node {
	return Nodes{Dense: dense, index: index, value: value}.Eta(coef)
}
