package design

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapes"
	"github.com/gomlx/gomlx/core/graph"

	"github.com/glmx/glmx/internal/backend"
)

func TestAGroupingAddsUpLikeALoop(t *testing.T) {
	b, _ := backend.Open(backend.Go)
	rng := rand.New(rand.NewPCG(1, 1))
	for _, size := range [][2]int{{1, 1}, {7, 3}, {70_000, 2}, {20_000, 1000}, {3000, 50_000}} {
		items, groups := size[0], size[1]
		for name, draw := range map[string]func(item int) int{
			"even, with some of no group": func(int) int { return rng.IntN(groups + 1) },
			"all in one":                  func(int) int { return groups - 1 },
			"one each, and a giant":       func(item int) int { return min(item, groups-1) },
		} {
			g := grouping{items: items, groups: groups, largest: items}
			groupOf, values, want := make([]int32, items), make([]float64, items), make([]float64, groups+1)
			for i := range items {
				groupOf[i], values[i] = int32(draw(i)), float64(1+rng.IntN(1000))
				want[groupOf[i]] += values[i]
			}
			if got, err := sumOn(b, g, groupOf, values); err != nil || !slices.Equal(got, want[:groups]) {
				t.Errorf("%d items in %d groups, %s: other sums (%v)", items, groups, name, err)
			}
		}
	}
}

func sumOn(b *backend.Backend, g grouping, groupOf []int32, values []float64) ([]float64, error) {
	x, err := backend.ArrayOf(b, 0, values, len(values), 1)
	if err != nil {
		return nil, err
	}
	indices, err := g.sort(b, 0, groupOf)
	if err != nil {
		return nil, err
	}
	inputs := []backend.Input{x}
	for _, index := range indices {
		inputs = append(inputs, index)
	}
	outputs, err := b.Program(g, func(on *graph.Graph) []*graph.Node {
		x := graph.Parameter(on, "x", shapes.Make(dtypes.Float64, len(values), 1))
		return []*graph.Node{sumByGroup(g.parameters(on, "index"), rowsOf(x))}
	}).Run(0, inputs...)
	if err != nil {
		return nil, err
	}
	sums := make([]float64, g.groups)
	return sums, outputs[0].Read(sums)
}
