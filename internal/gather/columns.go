// Package gather keeps whole columns during a scan, and reads the response and the weights from them, in the same way
// for a fit and for scoring.
package gather

import (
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

// MaxLevels is the most distinct values that a column of levels may have.
const MaxLevels = 1_000_000

// A Selection says what a scan reads, and which of that is kept.
type Selection struct {
	Header *table.Header
	Query  table.Query

	kept    []int // Their indices in the query.
	columns map[table.Request]Column
}

// A Column is one that is kept. The zero value is none.
type Column int

// Columns are the kept columns of the rows in hand: those that cannot be used until all rows are known.
type Columns struct {
	*Selection
	First, Rows int
	Kept        []Kept
	Expected    int // The rows to make room for.

	places []place
}

// Kept are the values of one column. Its levels are those of all the rows so far.
type Kept struct {
	table.Values
	Name       string
	Text       bool
	LevelBytes int
}

// A place locates the rows from first on.
type place struct {
	first  int
	locate func(row int) string
}

// Request adds a column to the query without keeping it, and returns its index there.
func (s *Selection) Request(name string, text bool) (int, error) {
	column, err := s.Header.Find(name)
	s.Query.Columns = append(s.Query.Columns, table.Request{Column: column, Text: text})
	return len(s.Query.Columns) - 1, err
}

// Keep has the scan keep the named column. An empty name gives none.
func (s *Selection) Keep(name string, text bool) (Column, error) {
	if name == "" {
		return 0, nil
	}
	column, err := s.Header.Find(name)
	request := table.Request{Column: column, Text: text}
	if err != nil {
		return 0, err
	} else if s.columns == nil {
		s.columns = map[table.Request]Column{}
	}
	if s.columns[request] == 0 {
		s.kept, s.Query.Columns = append(s.kept, len(s.Query.Columns)), append(s.Query.Columns, request)
		s.columns[request] = Column(len(s.kept))
	}
	return s.columns[request], nil
}

// Gather returns empty columns, for about so many rows.
func (s *Selection) Gather(rows int) *Columns {
	c := &Columns{Selection: s, Expected: rows}
	for _, k := range s.kept {
		request := s.Query.Columns[k]
		c.Kept = append(c.Kept, Kept{Name: s.Header.Columns[request.Column].Name, Text: request.Text})
	}
	return c
}

// Values returns those of a column, or nil for none.
func (c *Columns) Values(column Column) *Kept {
	if column == 0 {
		return nil
	}
	return &c.Kept[column-1]
}

// Drop lets go of the first so many rows in hand.
func (c *Columns) Drop(rows int) {
	c.First, c.Rows = c.First+rows, c.Rows-rows
	for i := range c.Kept {
		if v := &c.Kept[i]; v.Text {
			v.Codes = append(make([]int32, 0, c.Expected), v.Codes[rows:]...)
		} else {
			v.Numbers = append(make([]float64, 0, c.Expected), v.Numbers[rows:]...)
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
	copies := make([]table.Values, len(c.kept))
	err = EachColumn(ctx, chunk, c.kept, func(i int, v table.Values) error {
		if c.Kept[i].Text {
			copies[i] = table.Values{Codes: slices.Clone(v.Codes), Levels: slices.Clone(v.Levels), Spellings: maps.Clone(v.Spellings)}
		} else {
			copies[i].Numbers = slices.Clone(v.Numbers)
		}
		return nil
	})
	return func() error {
		c.places, c.Rows = append(c.places, place{chunk.First, chunk.Locate}), c.Rows+chunk.Rows
		for i := range c.Kept {
			whole := &c.Kept[i]
			if !whole.Text {
				whole.Numbers = extend(whole.Numbers, copies[i].Numbers, c.Expected)
				continue
			}
			known := len(whole.Levels)
			recode(&whole.Values, copies[i])
			for _, level := range whole.Levels[known:] {
				whole.LevelBytes += len(level)
			}
			if whole.Codes = extend(whole.Codes, copies[i].Codes, c.Expected); len(whole.Levels) > MaxLevels {
				return setting.Errorf("%s: column %s has more than the limit of %d distinct values, like an identifier; leave it out with {Config.Features}",
					c.Header.Name, words.Quote(whole.Name), MaxLevels)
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
