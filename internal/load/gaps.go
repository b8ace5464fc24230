package load

import (
	"context"
	"math"
	"slices"
	"sync"

	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/table"
)

// A gap is a streamed value that is not finite: its row, its column, and whether it is infinite.
type gap int64

func newGap(row, column int, infinite bool) gap {
	g := gap(row<<21 | column<<1)
	if infinite {
		g++
	}
	return g
}

func (g gap) row() int       { return int(g >> 21) }
func (g gap) column() int    { return int(g>>1) % (1 << 20) }
func (g gap) infinite() bool { return g&1 == 1 }

// putStreamed stores a chunk's plain numeric columns, and lists their gaps in order.
func (l *loader) putStreamed(ctx context.Context, chunk *table.Chunk) (stats []design.Stats, gapsIn []int, gaps []gap, err error) {
	run, requests := l.builder.Run(chunk.First, chunk.Rows), make([]int, len(l.streamed))
	for i, column := range l.streamed {
		requests[i] = column.request
	}
	var (
		mu   sync.Mutex
		seen []bool // One gap is enough to drop a row.
	)
	stats, gapsIn = make([]design.Stats, len(requests)), make([]int, len(requests))
	err = EachColumn(ctx, chunk, requests, func(i int, values table.Values) (err error) {
		stats[i], err = run.Put(l.streamed[i].place, values.Numbers, func(row int) {
			mu.Lock()
			defer mu.Unlock()
			if gapsIn[i]++; seen == nil {
				seen = make([]bool, chunk.Rows)
			}
			if infinite := math.IsInf(values.Numbers[row], 0); infinite || !seen[row] {
				gaps, seen[row] = append(gaps, newGap(chunk.First+row, i, infinite)), seen[row] || !infinite
			}
		})
		return err
	})
	slices.Sort(gaps)
	return stats, gapsIn, gaps, err
}
