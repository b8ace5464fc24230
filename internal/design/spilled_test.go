package design_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/design"
)

// scan puts chunks of uneven length, many at once, and spills from the given wave of them on.
func scan(t *testing.T, f form, s source, spillsAt, readHeight int) *design.Spilled {
	t.Helper()
	be, rng := must(backend.Open(backend.Go)), rand.New(rand.NewPCG(3, 3))
	b := design.NewBuilder(be, f.height, len(s.denseColumns), f.intercept)
	t.Cleanup(b.Abandon)
	var (
		mu    sync.Mutex
		stats = make([]design.Stats, len(s.denseColumns))
	)
	for wave, first := 0, 0; first < f.rows; wave++ {
		if wave == spillsAt {
			check(t, b.Spill())
		}
		var writers sync.WaitGroup
		for chunk := 0; chunk < 6 && first < f.rows; chunk++ {
			from, count := first, min(1+rng.IntN(3*f.height), f.rows-first)
			writers.Go(func() {
				own, err := s.put(b, from, count)
				if err != nil {
					t.Error(err)
				}
				mu.Lock()
				defer mu.Unlock()
				for place := range own {
					stats[place].Add(own[place])
				}
			})
			if first += count; from == 0 { // It sets the shifts.
				writers.Wait()
			}
		}
		if writers.Wait(); wave >= spillsAt {
			check(t, b.Flush(first, first == f.rows))
		}
	}
	b.Arrange(s.raw.RawMatrix().Cols, s.denseColumns, len(f.factors), f.valued)
	for first := 0; f.factors != nil && first < f.rows; first += 5 * f.height {
		check(t, b.PutIndexed(t.Context(), first, min(5*f.height, f.rows-first), s.fill(first)))
	}
	return b.FinishSpilled(f.rows, stats, be, readHeight)
}

func TestWindowsReadAtOnceHoldWhatWasWrittenAtOnce(t *testing.T) {
	for name, f := range map[string]form{
		"dense":             {rows: 2000, height: 40, dense: 3},
		"levels":            {rows: 2003, height: 40, intercept: true, dense: 2, factors: []int{3, 7}},
		"levels by numbers": {rows: 2010, height: 40, intercept: true, factors: []int{5}, valued: true},
	} {
		for _, c := range []struct{ spillsAt, height int }{{0, 40}, {2, 40}, {1, 24}} {
			t.Run(fmt.Sprintf("%s, from wave %d, in blocks of %d", name, c.spillsAt, c.height), func(t *testing.T) {
				rng := rand.New(rand.NewPCG(4, 4))
				s := f.draw(rng)
				spilled := scan(t, f, s, c.spillsAt, c.height)
				stored, v := s.shifted(spilled.Shift), normals(rng, spilled.Columns)
				for j := range spilled.Columns {
					column := stored.ColView(j)
					requireClose(t, "a mean square", spilled.MeanSquare[j:j+1], []float64{mat.Dot(column, column) / float64(f.rows)})
				}
				var readers sync.WaitGroup
				for blocks := 1; blocks <= 4; blocks++ {
					order := rng.Perm((f.rows + blocks*c.height - 1) / (blocks * c.height)) // The short window comes between full ones.
					readers.Go(func() {
						if err := readAll(t, spilled, order, blocks*c.height, v, times(stored, v)); err != nil {
							t.Error(err)
						}
					})
				}
				readers.Wait()
			})
		}
	}
}

func readAll(t *testing.T, from *design.Spilled, order []int, length int, v, want []float64) error {
	window := design.Window{From: from}
	defer window.Free()
	for _, k := range order {
		own := want[k*length : min((k+1)*length, len(want))]
		shape, shapeErr := window.Read(t.Context(), k*length, len(own), false)
		m, err := window.Read(t.Context(), k*length, len(own), true)
		if err := cmp.Or(shapeErr, err); err != nil {
			return err
		}
		if got, err := m.Times(t.Context(), v); err != nil || shape.Rows != len(own) || !floats.EqualApprox(got, own, 1e-12) {
			return cmp.Or(err, fmt.Errorf("window %d of %d rows gives %g, want %g", k, length, got, own))
		} else if !isPaddedWithZeros(m) {
			return fmt.Errorf("window %d of %d rows has other rows' values in its padding", k, length)
		}
	}
	return nil
}

// isPaddedWithZeros looks at the last dense place and the entries' values, which graphs read to the end of a block.
func isPaddedWithZeros(m *design.Matrix) bool {
	last := m.Blocks[len(m.Blocks)-1]
	padding := floats.Norm(last.Dense.Host[len(last.Dense.Host)-m.Shape.Rows+last.Rows:], 1)
	if last.Value != nil {
		padding += floats.Norm(last.Value.Host[last.Rows*m.Shape.Width:], 1)
	}
	return padding == 0
}
