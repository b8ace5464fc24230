package load

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sort"
	"sync"

	"github.com/glmx/glmx/internal/parallel"
	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/table"
)

// maxLevels is the most distinct values that a column of levels may have.
const maxLevels = 1_000_000

// Columns gathers whole columns during a scan: those that cannot be used until all rows are known.
type Columns struct {
	Header      *table.Header
	Query       table.Query
	First, Rows int // Those in hand.

	expected  int // The rows to make room for; zero for all.
	kept      map[table.Request]*table.Values
	levelText map[*table.Values]int // The bytes of each kept column's levels.
	order     []int                 // The index in the query of each kept column.
	places    []place
}

// A place locates the rows from first on.
type place struct {
	first  int
	locate func(row int) string
}

// Request adds a column to the query without keeping it, and returns its index there.
func (c *Columns) Request(name string, text bool) (int, error) {
	column, err := c.Header.Find(name)
	c.Query.Columns = append(c.Query.Columns, table.Request{Column: column, Text: text})
	return len(c.Query.Columns) - 1, err
}

// Keep returns the values that the scan will fill with the named column. An empty name gives nil.
func (c *Columns) Keep(name string, text bool) (*table.Values, error) {
	if name == "" {
		return nil, nil
	}
	k, err := c.Request(name, text)
	if err != nil {
		return nil, err
	}
	request := c.Query.Columns[k]
	if values := c.kept[request]; values != nil {
		c.Query.Columns = c.Query.Columns[:k]
		return values, nil
	}
	if c.kept == nil {
		c.kept, c.levelText = map[table.Request]*table.Values{}, map[*table.Values]int{}
	}
	c.kept[request], c.order = new(table.Values), append(c.order, k)
	return c.kept[request], nil
}

// drop lets go of the first so many rows in hand.
func (c *Columns) drop(rows int) {
	c.First, c.Rows = c.First+rows, c.Rows-rows
	for request, values := range c.kept {
		if request.Text {
			values.Codes = append(make([]int32, 0, c.expected), values.Codes[rows:]...)
		} else {
			values.Numbers = append(make([]float64, 0, c.expected), values.Numbers[rows:]...)
		}
	}
}

// Locate says where a row in hand came from.
func (c *Columns) Locate(row int) string {
	row += c.First
	p := c.places[sort.Search(len(c.places), func(i int) bool { return c.places[i].first > row })-1]
	return p.locate(row - p.first)
}

var scratchPool = sync.Pool{New: func() any { return new(table.Values) }}

// EachColumn decodes the given columns of a chunk, on all cores if it is large. The values last
// only as long as the call to use.
func EachColumn(ctx context.Context, chunk *table.Chunk, columns []int, use func(i int, values table.Values) error) error {
	workers := 1
	if chunk.Rows*len(columns) > 1<<18 {
		workers = parallel.Cores()
	}
	return parallel.Each(ctx, workers, len(columns), func(_, i int) error {
		scratch := scratchPool.Get().(*table.Values)
		defer scratchPool.Put(scratch)
		values, err := chunk.Column(columns[i], scratch)
		if err != nil {
			return err
		}
		return use(i, values)
	})
}

// Visit takes the kept columns of a chunk, as a [table.Visitor] does.
func (c *Columns) Visit(ctx context.Context, chunk *table.Chunk) (commit func() error, err error) {
	copies := make([]table.Values, len(c.order))
	err = EachColumn(ctx, chunk, c.order, func(i int, v table.Values) error {
		if c.Query.Columns[c.order[i]].Text {
			copies[i] = table.Values{Codes: slices.Clone(v.Codes), Levels: slices.Clone(v.Levels), Spellings: maps.Clone(v.Spellings)}
		} else {
			copies[i].Numbers = slices.Clone(v.Numbers)
		}
		return nil
	})
	return func() error {
		c.places, c.Rows = append(c.places, place{chunk.First, chunk.Locate}), c.Rows+chunk.Rows
		for i, k := range c.order {
			request := c.Query.Columns[k]
			whole := c.kept[request]
			if !request.Text {
				whole.Numbers = extend(whole.Numbers, copies[i].Numbers, cmp.Or(c.expected, c.Header.Rows))
				continue
			}
			known := len(whole.Levels)
			recode(whole, copies[i])
			for _, level := range whole.Levels[known:] {
				c.levelText[whole] += len(level)
			}
			if whole.Codes = extend(whole.Codes, copies[i].Codes, cmp.Or(c.expected, c.Header.Rows)); len(whole.Levels) > maxLevels {
				return setting.Errorf("%s: column %s has more than the limit of %d distinct values, like an identifier; leave it out with {Config.Features}",
					c.Header.Name, words.Quote(c.Header.Columns[request.Column].Name), maxLevels)
			}
		}
		return nil
	}, err
}

// extend appends, and makes room for the expected number at the start.
func extend[T any](all, more []T, expected int) []T {
	if all == nil && len(more) >= expected {
		return more
	} else if all == nil {
		all = make([]T, 0, min(expected+expected/32, 1<<26))
	}
	return append(all, more...)
}

// recode changes a chunk's codes to those of the whole column.
func recode(whole *table.Values, chunk table.Values) {
	codes := make([]int32, len(chunk.Levels)+1)
	codes[0] = -1
	for i, level := range chunk.Levels {
		codes[i+1] = whole.Level(level)
	}
	for spelling := range chunk.Spellings {
		whole.Level(spelling)
	}
	for i, code := range chunk.Codes {
		chunk.Codes[i] = codes[code+1]
	}
}
