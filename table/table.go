// Package table reads rows from slices and files, as chunks of columns. Parquet and xlsx have
// packages of their own, so that a program links only the readers that it uses.
package table

import (
	"context"
	"fmt"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/table/internal/stream"
)

// Limits on input, past which a reader refuses at once.
const (
	MaxLineBytes = stream.MaxLineBytes
	MaxColumns   = 1_000_000
)

// A Source is a table that can be opened.
type Source interface {
	Open(ctx context.Context) (Reader, error)
}

// A Limited source takes memory as it opens, as for a file's index, and can refuse to take more than so many bytes.
type Limited interface {
	OpenWithin(ctx context.Context, bytes float64) (Reader, error)
}

// OpenWithin opens a source, within so many bytes if it is [Limited]. Zero is no limit.
func OpenWithin(ctx context.Context, source Source, bytes float64) (Reader, error) {
	if limited, ok := source.(Limited); ok {
		return limited.OpenWithin(ctx, bytes)
	}
	return source.Open(ctx)
}

// A Reader is an open table. It can be scanned once.
type Reader interface {
	Header() *Header
	// Scan reads the requested columns of every row, through [Pump].
	Scan(ctx context.Context, query Query, visit Visitor) error
	Close() error
}

// A Header describes a table before its rows are read.
type Header struct {
	Name    string // For messages.
	Columns []Column
	Rows    int      // An estimate.
	Files   []string // Those that it is read from.
	Missing []string // The further marks of a gap that it was opened with.
	Held    float64  // The bytes that the reader holds while it is open, as for an index of the file.

	// Target, Weights and Offset name the columns that have these roles unless a caller says otherwise.
	Target, Weights, Offset string

	// RowWidth is the number of leading columns that the caller holds as rows of numbers, or zero.
	RowWidth int

	// Sparse is an estimate of the entries in a row's sparse part, or zero if there is none.
	// Sparse columns are not among Columns; their names are their indices.
	Sparse float64
	// SparseWidth is the number of sparse columns, or zero if they are whichever occur.
	SparseWidth int

	byName map[string]int
}

// A Column is one column of a table.
type Column struct {
	Name  string
	Text  bool // Its values are levels, not numbers.
	Label bool // It labels the rows, like the index that pandas writes, and is no predictor.
	// Optional lets a file of [Parts] lack the column, which is then a gap in its rows.
	Optional bool
}

const repeated = -1

func (h *Header) index(name string) (i int, found bool) {
	if h.byName == nil {
		h.byName = make(map[string]int, len(h.Columns))
		for i, column := range h.Columns {
			key := nameKey(column.Name)
			if _, seen := h.byName[key]; seen {
				i = repeated
			}
			h.byName[key] = i
		}
	}
	i, found = h.byName[nameKey(name)]
	return i, found
}

func (h *Header) has(name string) bool {
	_, found := h.index(name)
	return found
}

// Find returns the index of the column with the given name.
func (h *Header) Find(name string) (int, error) {
	i, found := h.index(name)
	if !found {
		names := make([]string, len(h.Columns))
		for i, column := range h.Columns {
			names[i] = column.Name
		}
		return 0, fmt.Errorf("%s has no column %s; %s", h.Name, words.Quote(name), words.Suggest(name, names))
	}
	if i == repeated {
		return 0, fmt.Errorf("%s has more than one column called %s; rename all but one", h.Name, words.Quote(name))
	}
	return i, nil
}

func nameKey(name string) string { return norm.NFC.String(strings.TrimSpace(name)) }

// A Query says what a scan should read.
type Query struct {
	Columns []Request
	// EveryRow keeps a row whose cells are all empty, unless only such rows follow, so that results line up with the input.
	EveryRow bool
	// ChunkRows, if not zero, is the most rows in a chunk, for a reader whose chunks could be very large.
	ChunkRows int
	// Memory, if not zero, is the most bytes that the reader may hold, with [Header.Held].
	Memory float64
	// Missing are further texts and numbers that mark a gap in a file.
	Missing []string
	// NotMissing has, by the name of a column that is read as levels, texts such as NA that are levels there and not gaps.
	NotMissing map[string][]string
}

// A Request asks for a column as numbers or as levels, whichever way it is stored.
type Request struct {
	Column int
	Text   bool
}

// A Visitor is called for several chunks at once, but for the first chunk alone. The functions
// that it returns, which may be nil, are then called one at a time in the order of the rows.
// A chunk is valid until then.
type Visitor func(chunk *Chunk) (commit func() error, err error)

// A Chunk is a run of rows.
type Chunk struct {
	First, Rows int
	// Column returns the values for request k of the query. It may decode them into scratch, and
	// may be called from several goroutines, each with its own scratch.
	Column func(k int, scratch *Values) (Values, error)
	// Locate says where one of the chunk's rows is, as in "data.csv line 7". It stays valid.
	Locate func(row int) string
	Sparse *SparseRows
}

// SparseRows are compressed rows: row i has the entries from Start[i] up to Start[i+1].
type SparseRows struct {
	Start []int
	Index []int32
	Value []float64
}
