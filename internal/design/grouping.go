package design

import (
	"fmt"

	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapes"
	"github.com/gomlx/gomlx/core/graph"

	"github.com/glmx/glmx/internal/backend"
)

// A grouping adds up items by group: a segmented sum. A Scatter does that too, but on a GPU it adds
// in any order, so that the last bits vary, or else sorts its indices in every pass. Here the host sorts them
// once, into a tree: each stage gathers runs of one group's items, of one width, and sums each run.
type grouping struct {
	items, groups int
	largest       int // No group has more items.
}

// A stage has so many runs. Its index has the items of each, and then noItem.
type stage struct{ runs, width int }

const noItem = -1

// stages depends on no data, so all blocks share one graph. The last has a run for each group.
func (g grouping) stages() (stages []stage) {
	const (
		narrowest, widest = 4, 256
		negligible        = 1 << 17 // So many places take a GPU no longer than the start of a kernel.
	)
	for items, largest := g.items, g.largest; ; {
		// Each group may end in a run that is nearly empty, so runs are no wider than the mean group.
		width := min(max(max(items, negligible)/g.groups, narrowest), widest)
		if largest <= width {
			return append(stages, stage{g.groups, max(largest, 1)})
		}
		items, largest = items/width+min(g.groups, items), (largest+width-1)/width
		stages = append(stages, stage{items, width})
	}
}

// sort fills the index of each stage, given the group of each item. Items of no group, at or past g.groups, are left out.
func (g grouping) sort(b *backend.Backend, block int, groupOf []int32) (indices []*backend.Array[int32], err error) {
	counts, next := make([]int, g.groups), make([]int, g.groups)
	for _, group := range groupOf {
		if int(group) < g.groups {
			counts[group]++
		}
	}
	stages := g.stages()
	for level, s := range stages {
		index, err := backend.NewArray[int32](b, block, s.runs, s.width, 1)
		if err != nil {
			return indices, err
		}
		for i := range index.Host {
			index.Host[i] = noItem
		}
		var groupOfRun []int32
		for group, count := range counts {
			next[group], counts[group] = len(groupOfRun)*s.width, (count+s.width-1)/s.width
			if level == len(stages)-1 {
				counts[group] = 1
			}
			for range counts[group] {
				groupOfRun = append(groupOfRun, int32(group))
			}
		}
		for item, group := range groupOf {
			if int(group) < g.groups {
				index.Host[next[group]] = int32(item)
				next[group]++
			}
		}
		indices, groupOf = append(indices, index), groupOfRun
	}
	return indices, nil
}

// parameters declares what sort returns.
func (g grouping) parameters(on *graph.Graph, name string) (indices []*graph.Node) {
	for level, s := range g.stages() {
		indices = append(indices, graph.Parameter(on, fmt.Sprint(name, level), shapes.Make(dtypes.Int32, s.runs, s.width, 1)))
	}
	return indices
}

// sumByGroup returns [groups, outputs]. Items gathers those at an index, as [runs, width, outputs].
func sumByGroup(indices []*graph.Node, items func(index *graph.Node) *graph.Node) (sums *graph.Node) {
	for _, index := range indices {
		runs := items(graph.MaxScalar(index, 0))
		present := graph.BroadcastToDims(graph.IsNonNegative(index), runs.Shape().Dimensions...)
		sums = graph.ReduceSum(graph.Where(present, runs, graph.ScalarZero(runs.Graph(), runs.DType())), 1)
		items = rowsOf(sums)
	}
	return sums
}

func rowsOf(x *graph.Node) func(index *graph.Node) *graph.Node {
	return func(index *graph.Node) *graph.Node { return graph.Gather(x, index) }
}
