package table

import (
	"context"
	"fmt"
	"io"
	"strconv"

	"github.com/glmx/glmx/internal/parallel"
)

// Slices is a table of numeric rows. NaN marks a gap. The slices are only read, and not kept.
type Slices struct {
	X       [][]float64 // One slice for each row.
	Y       []float64   // The response, in a column called "y".
	Labels  []string    // The response as classes, in place of Y.
	Names   []string    // Of X's columns. The default is x1, x2, ….
	Weights []float64   // Nil means ones.
	Offset  []float64   // Nil means zeros.
}

// Columns is a table of named columns of one length.
type Columns []Series

// A Series is a column of Numbers, with NaN for a gap, or of Text, with "" for a gap: "NA" is a level.
type Series struct {
	Name    string
	Numbers []float64
	Text    []string
}

// Sparse is a table of compressed rows, whose columns are named by their indices from 0.
type Sparse struct {
	Rows    SparseRows
	Width   int // The number of columns.
	Y       []float64
	Labels  []string
	Weights []float64
	Offset  []float64
}

// memoryReader serves all three: first the columns of x, then those of series.
type memoryReader struct {
	header Header
	x      [][]float64
	width  int
	series []Series
	sparse *SparseRows
}

// Open implements [Source].
func (s Slices) Open(context.Context) (Reader, error) {
	r := &memoryReader{header: Header{Name: "the data", Rows: len(s.X)}, x: s.X, width: len(s.Names)}
	if s.Names == nil && len(s.X) > 0 {
		r.width = len(s.X[0])
	}
	r.header.Columns, r.header.RowWidth = make([]Column, r.width), r.width
	for j := range r.width {
		if s.Names != nil {
			r.header.Columns[j].Name = s.Names[j]
		} else {
			r.header.Columns[j].Name = "x" + strconv.Itoa(j+1)
		}
	}
	return r, r.addRoles(s.Y, s.Labels, s.Weights, s.Offset)
}

// Open implements [Source].
func (c Columns) Open(context.Context) (Reader, error) {
	r := &memoryReader{header: Header{Name: "the data"}}
	for i, series := range c {
		if i == 0 {
			r.header.Rows = len(series.Numbers) + len(series.Text)
		}
		if err := r.add(series); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// Open implements [Source].
func (s Sparse) Open(context.Context) (Reader, error) {
	rows := max(0, len(s.Rows.Start)-1)
	if s.Width <= 0 || s.Width > MaxSparseIndex || len(s.Rows.Index) != len(s.Rows.Value) {
		return nil, fmt.Errorf("sparse rows need a Width from 1 to %d, and a value for each index", MaxSparseIndex)
	}
	for i := range rows {
		from, to := s.Rows.Start[i], s.Rows.Start[i+1]
		if from < 0 || from > to || to > len(s.Rows.Index) {
			return nil, fmt.Errorf("sparse row %d: Start must ascend and stay within Index", i)
		}
		for _, j := range s.Rows.Index[from:to] {
			if j < 0 || int(j) >= s.Width {
				return nil, fmt.Errorf("sparse row %d has index %d, outside a Width of %d", i, j, s.Width)
			}
		}
	}
	r := &memoryReader{sparse: &s.Rows, header: Header{
		Name: "the data", Rows: rows, Sparse: max(1, float64(len(s.Rows.Index))/float64(max(1, rows))), SparseWidth: s.Width,
	}}
	return r, r.addRoles(s.Y, s.Labels, s.Weights, s.Offset)
}

func (r *memoryReader) addRoles(y []float64, labels []string, weights, offset []float64) error {
	roles := []*string{&r.header.Target, &r.header.Weights, &r.header.Offset}
	for i, series := range []Series{{"y", y, labels}, {"weights", weights, nil}, {"offset", offset, nil}} {
		if series.Numbers == nil && series.Text == nil {
			continue
		}
		for _, column := range r.header.Columns {
			if column.Name == series.Name { // X may well have a column called y.
				series.Name = "(" + series.Name + ")"
			}
		}
		*roles[i] = series.Name
		if err := r.add(series); err != nil {
			return err
		}
	}
	return nil
}

func (r *memoryReader) add(s Series) error {
	if s.Numbers != nil && s.Text != nil {
		return fmt.Errorf("column %q has both numbers and text; give one", s.Name)
	}
	if n := len(s.Numbers) + len(s.Text); n != r.header.Rows {
		return fmt.Errorf("column %q has %d values for %d rows", s.Name, n, r.header.Rows)
	}
	r.series = append(r.series, s)
	r.header.Columns = append(r.header.Columns, Column{Name: s.Name, Text: s.Text != nil})
	return nil
}

func (r *memoryReader) Header() *Header { return &r.header }

func (r *memoryReader) Close() error { return nil }

func (r *memoryReader) Scan(ctx context.Context, query Query, visit Visitor) error {
	const chunkNumbers = 1 << 16 // They stay in L2 cache on the way from rows to columns.
	size := max(72, chunkNumbers/(len(r.header.Columns)+int(r.header.Sparse)+1)) | 8
	workers := min(parallel.Cores(), 1+r.header.Rows/size)
	transposed, next := make([][]float64, workers), 0
	return Pump(ctx, workers, func(worker int) (func() (*Chunk, error), error) {
		first, rows := next, min(size, r.header.Rows-next)
		if rows <= 0 {
			return nil, io.EOF
		}
		next += rows
		return func() (*Chunk, error) {
			if transposed[worker] == nil {
				transposed[worker] = make([]float64, min(size, r.header.Rows)*r.width)
			}
			return r.chunk(query, transposed[worker], first, rows), r.transpose(transposed[worker], first, rows)
		}, nil
	}, visit)
}

func (r *memoryReader) transpose(dst []float64, first, rows int) error {
	if r.x == nil {
		return nil
	}
	x := r.x[first : first+rows]
	for i, row := range x {
		if len(row) != r.width {
			return fmt.Errorf("the row X[%d] has %d values, and there are %d columns", first+i, len(row), r.width)
		}
	}
	i := 0
	for ; i+4 <= rows; i += 4 {
		a, b, c, d := x[i], x[i+1][:r.width], x[i+2][:r.width], x[i+3][:r.width]
		for j, v := range a {
			*(*[4]float64)(dst[j*rows+i:]) = [4]float64{v, b[j], c[j], d[j]}
		}
	}
	for ; i < rows; i++ {
		for j, v := range x[i] {
			dst[j*rows+i] = v
		}
	}
	return nil
}

func (r *memoryReader) chunk(query Query, transposed []float64, first, rows int) *Chunk {
	c := &Chunk{Rows: rows, Locate: func(row int) string { return fmt.Sprintf("the row at index %d", first+row) }}
	if r.sparse != nil {
		c.Sparse = &SparseRows{r.sparse.Start[first : first+rows+1], r.sparse.Index, r.sparse.Value}
	}
	c.Column = func(k int, scratch *Values) (Values, error) {
		request := query.Columns[k]
		var numbers []float64
		if j := request.Column; j < r.width {
			numbers = transposed[j*rows:][:rows]
		} else if s := r.series[j-r.width]; s.Text == nil {
			numbers = s.Numbers[first:][:rows]
		} else {
			scratch.Reset()
			for _, text := range s.Text[first:][:rows] {
				scratch.Codes = append(scratch.Codes, scratch.Level(text))
			}
			if request.Text {
				return *scratch, nil
			}
			return scratch.Parsed(s.Name, c.Locate)
		}
		if request.Text {
			return scratch.Levelled(numbers), nil
		}
		return Values{Numbers: numbers}, nil
	}
	return c
}
