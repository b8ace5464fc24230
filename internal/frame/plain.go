package frame

import (
	"context"
	"math"
	"slices"
	"sync"

	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/internal/gather"
	"github.com/glmx/glmx/table"
)

// A plainColumn is a term of its own, which is copied into the blocks as it is read.
type plainColumn struct {
	request, place int
	name           string
}

// A Gap is a value of a plain column that is not finite: its row, its column, and whether it is infinite.
type Gap int64

func newGap(row, column int, infinite bool) Gap {
	g := Gap(row<<21 | column<<1)
	if infinite {
		g++
	}
	return g
}

// Row counts from the first of the table.
func (g Gap) Row() int       { return int(g >> 21) }
func (g Gap) column() int    { return int(g>>1) % (1 << 20) }
func (g Gap) infinite() bool { return g&1 == 1 }

// Copied is what was seen of the plain columns as they went into the blocks.
type Copied struct {
	Stats  []design.Stats // By place.
	GapsIn []int          // By place.
	Gaps   []Gap          // In order.
}

// NoneCopied is for no rows.
func (p *Plan) NoneCopied() Copied {
	return Copied{Stats: make([]design.Stats, p.Places), GapsIn: make([]int, p.Places)}
}

// Add takes in later rows.
func (c *Copied) Add(more Copied) {
	for place := range c.Stats {
		c.Stats[place].Add(more.Stats[place])
		c.GapsIn[place] += more.GapsIn[place]
	}
	c.Gaps = append(c.Gaps, more.Gaps...)
}

// CopyPlain stores a chunk's plain numeric columns, which need no frame.
func (p *Plan) CopyPlain(ctx context.Context, builder *design.Builder, chunk *table.Chunk) (Copied, error) {
	c, run, requests := p.NoneCopied(), builder.Run(chunk.First, chunk.Rows), make([]int, len(p.plain))
	for i, column := range p.plain {
		requests[i] = column.request
	}
	var (
		mu   sync.Mutex
		seen []bool // One gap is enough to drop a row.
	)
	err := gather.EachColumn(ctx, chunk, requests, func(i int, values table.Values) (err error) {
		place := p.plain[i].place
		c.Stats[place], err = run.Put(place, values.Numbers, func(row int) {
			mu.Lock()
			defer mu.Unlock()
			if c.GapsIn[place]++; seen == nil {
				seen = make([]bool, chunk.Rows)
			}
			if infinite := math.IsInf(values.Numbers[row], 0); infinite || !seen[row] {
				c.Gaps, seen[row] = append(c.Gaps, newGap(chunk.First+row, i, infinite)), seen[row] || !infinite
			}
		})
		return err
	})
	slices.Sort(c.Gaps)
	return c, err
}
