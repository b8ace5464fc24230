package design_test

import (
	"cmp"
	"testing"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/design"
)

const rows, scanHeight = 1000, 136

// built has, in row i, the dense values i and 2i, and the value i+1 in column 2 + i%3.
func built(t *testing.T, spills bool) *design.Builder {
	t.Helper()
	be, err := backend.Open(backend.Go)
	if err != nil {
		t.Fatal(err)
	}
	b := design.NewBuilder(be, scanHeight, 2, false)
	t.Cleanup(b.Abandon)
	if spills {
		err = b.Spill()
	}
	for place := range 2 {
		values := make([]float64, rows)
		for i := range values {
			values[i] = float64((1 + place) * i)
		}
		_, failure := b.Run(0, rows).Put(place, values, func(int) {})
		err = cmp.Or(err, failure)
	}
	if spills {
		err = cmp.Or(err, b.Flush(rows, true))
	}
	b.Arrange(5, []int{0, 1}, 1, true)
	if err := cmp.Or(err, b.PutIndexed(t.Context(), 0, rows, func(_, row int, index []int32, value []float64) error {
		index[0], value[0] = int32(2+row%3), float64(row+1)
		return nil
	})); err != nil {
		t.Fatal(err)
	}
	return b
}

func checkRows(t *testing.T, m *design.Matrix, first, height int) {
	t.Helper()
	got, err := m.Times(t.Context(), []float64{1, 10, 100, 200, 300})
	if err != nil || m.Shape.Rows != height {
		t.Fatalf("blocks of %d rows, want %d (%v)", m.Shape.Rows, height, err)
	}
	for k, value := range got {
		if i := first + k; value != float64(21*i+100*(1+i%3)*(i+1)) {
			t.Fatalf("in blocks of %d, row %d gives %g", height, i, value)
		}
	}
}

func TestShorterBlocksHoldTheSameRows(t *testing.T) {
	for _, height := range []int{8, 24, 104, scanHeight} {
		m, err := built(t, false).Finish(rows, make([]design.Stats, 2))
		if err := cmp.Or(err, m.Recut(m.Backend, height)); err != nil {
			t.Fatal(err)
		}
		checkRows(t, m, 0, height)

		window := design.Window{From: built(t, true).FinishSpilled(rows, make([]design.Stats, 2), m.Backend, height)}
		for first := 0; first < rows; first += 2 * height {
			if m, err = window.Read(t.Context(), first, min(2*height, rows-first), true); err != nil {
				t.Fatal(err)
			}
			checkRows(t, m, first, height)
		}
	}
}
