package load

import (
	"context"
	"math"

	"github.com/glmx/glmx/internal/frame"
	"github.com/glmx/glmx/internal/memory"
	"github.com/glmx/glmx/internal/reduce"
	"github.com/glmx/glmx/internal/sample"

	"github.com/glmx/glmx/internal/tally"
	"github.com/glmx/glmx/table"
)

// A rawSample is some rows as they were read: all those whose [sample.Number] is below Rate. Samples of parts merge,
// and in any order they come to the same rows.
type rawSample struct {
	Target  int
	Rate    float64
	Rows    []int          // Their places among all rows.
	Columns []table.Series // By request.
}

// sampleRows is the size of sample to aim for, within so many bytes.
func (s *store) sampleRows(bytes float64) int {
	return int(min(max(float64(s.plan.Header.Rows)/16, 8192), max(bytes, 1e6)/s.rowBytes()))
}

// A sampler draws a sample during a scan, for rows that will not all be in memory.
type sampler struct {
	*rawSample
	from   int     // The first row that may be drawn.
	origin int     // The place of the scan's first row among those of all shards.
	rate   float64 // At the start.
}

func newSampler(target, expected, origin int) *sampler {
	rate := min(1, float64(target)/float64(max(expected, 1)))
	return &sampler{rawSample: &rawSample{Target: target, Rate: rate}, origin: origin, rate: rate}
}

// tap returns a chunk that copies the drawn rows of each column as it is read, and a function that then keeps them.
func (s *sampler) tap(chunk *table.Chunk, requests int) (*table.Chunk, func()) {
	if chunk.First+chunk.Rows <= s.from || s.rate == 0 {
		return chunk, func() {}
	}
	rows := sample.Draw(s.origin+chunk.First, 0, chunk.Rows, func(int) float64 { return s.rate })
	more := &rawSample{Rate: s.rate, Columns: make([]table.Series, requests)}
	for _, row := range rows {
		more.Rows = append(more.Rows, s.origin+chunk.First+row.Index)
	}
	tapped := *chunk
	tapped.Column = func(k int, scratch *table.Values) (table.Values, error) {
		values, err := chunk.Column(k, scratch)
		var picked table.Series
		for i := 0; err == nil && i < len(rows); i++ {
			if len(values.Codes) == 0 {
				picked.Numbers = append(picked.Numbers, values.Numbers[rows[i].Index])
			} else if code := values.Codes[rows[i].Index]; code < 0 {
				picked.Text = append(picked.Text, "")
			} else {
				picked.Text = append(picked.Text, values.Levels[code])
			}
		}
		more.Columns[k] = picked
		return values, err
	}
	return &tapped, func() { s.Merge(more) }
}

// Merge takes in more rows, and thins the sample if the table has proved far longer than expected.
func (s *rawSample) Merge(answer reduce.Answer) reduce.Answer {
	more := answer.(*rawSample)
	if s.Columns == nil {
		s.Columns = make([]table.Series, len(more.Columns))
	}
	s.thin(more.Rate)
	more.thin(s.Rate)
	s.Rows = append(s.Rows, more.Rows...)
	for k, column := range more.Columns {
		s.Columns[k].Numbers, s.Columns[k].Text = append(s.Columns[k].Numbers, column.Numbers...), append(s.Columns[k].Text, column.Text...)
	}
	s.limit(s.Target)
	return s
}

// limit thins the sample until it has not many more than so many rows.
func (s *rawSample) limit(rows int) {
	for len(s.Rows) > rows*3/2+2*sample.Neighbours {
		s.thin(s.Rate / 2)
	}
}

func (s *rawSample) thin(rate float64) {
	if rate >= s.Rate {
		return
	}
	s.Rate = rate
	for k := range s.Columns {
		s.Columns[k].Numbers, s.Columns[k].Text = stillDrawn(s, s.Columns[k].Numbers), stillDrawn(s, s.Columns[k].Text)
	}
	s.Rows = stillDrawn(s, s.Rows)
}

func stillDrawn[T any](s *rawSample, values []T) []T {
	kept := values[:0]
	for i, value := range values {
		if sample.Number(s.Rows[i]) < s.Rate {
			kept = append(kept, value)
		}
	}
	return kept
}

// encodeSample encodes a sample as the store's own rows are, in blocks of the given height if that is not zero. It
// returns nil for no rows. If the store has no shifts yet, it takes the sample's.
func (s *store) encodeSample(ctx context.Context, f *frame.Frame, drawn *rawSample, height int) (*tally.Resident, error) {
	if len(drawn.Rows) == 0 {
		return nil, nil
	}
	own := newStore(s.plan, s.spec)
	defer own.free()
	own.meter, own.on, own.height, own.shifts, own.spec.Progress = s.meter, s.on, height, s.shifts, nil
	if own.on.Backend == nil {
		if err := own.open(len(drawn.Rows)); err != nil {
			return nil, err
		}
	}
	own.budget = newBudget(math.Inf(1), 0, own.on.Kind, own.rowBytes()) // The table's covers it.
	var d Data
	if err := own.scan(ctx, sampleReader{drawn, &table.Header{Name: s.plan.Header.Name, Rows: len(drawn.Rows)}}); err != nil {
		return nil, err
	} else if err := own.encode(ctx, f, &d); err != nil {
		return nil, err
	}
	d.Resident.Partial, d.Resident.X.Memory, s.shifts = true, memory.Limit{}, own.shifts
	return d.Resident, nil
}

// A sampleReader answers the query that its sample was drawn under.
type sampleReader struct {
	*rawSample
	header *table.Header
}

func (r sampleReader) Header() *table.Header { return r.header }

func (sampleReader) Close() error { return nil }

func (r sampleReader) Scan(_ context.Context, query table.Query, visit table.Visitor) error {
	chunk := &table.Chunk{Rows: len(r.Rows), Locate: func(int) string { return "a row of " + r.header.Name }}
	chunk.Column = func(k int, scratch *table.Values) (table.Values, error) {
		if !query.Columns[k].Text {
			return table.Values{Numbers: r.Columns[k].Numbers}, nil
		}
		scratch.Reset()
		for _, text := range r.Columns[k].Text {
			scratch.Codes = append(scratch.Codes, scratch.Level(text))
		}
		return *scratch, nil
	}
	commit, err := visit(chunk)
	if err != nil {
		return err
	}
	return commit()
}
