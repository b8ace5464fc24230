package load

import (
	"context"

	sampling "github.com/glmx/glmx/internal/sample"

	"github.com/glmx/glmx/internal/tally"
	"github.com/glmx/glmx/table"
)

// A sample is some rows as they were read: all those whose luck is below Rate. Samples of parts add
// up, and in any order they come to the same rows.
type sample struct {
	Target  int
	Rate    float64
	Luck    []float64
	Columns []table.Series // By request.
}

// sampleRows is the size of sample to aim for, within so many bytes.
func (l *loader) sampleRows(bytes float64) int {
	return int(min(max(float64(l.Header.Rows)/16, 8192), max(bytes, 1e6)/l.rowBytes()))
}

// A sampler draws a sample during a scan, for rows that will not all be in memory.
type sampler struct {
	*sample
	from   int     // The first row that may be drawn.
	origin int     // Added to a row's number, so that shards differ in their luck.
	rate   float64 // At the start.
}

func newSampler(target, expected int) *sampler {
	rate := min(1, float64(target)/float64(max(expected, 1)))
	return &sampler{sample: &sample{Target: target, Rate: rate}, rate: rate}
}

// tap returns a chunk that copies the lucky rows of each column as it is read, and a function that then keeps them.
func (s *sampler) tap(chunk *table.Chunk, requests int) (*table.Chunk, func()) {
	if chunk.First+chunk.Rows <= s.from || s.rate == 0 {
		return chunk, func() {}
	}
	var rows []int
	more := &sample{Rate: s.rate, Columns: make([]table.Series, requests)}
	for i := range chunk.Rows {
		if luck := sampling.Number(s.origin + chunk.First + i); luck < s.rate {
			rows, more.Luck = append(rows, i), append(more.Luck, luck)
		}
	}
	if rows == nil {
		return chunk, func() {}
	}
	tapped := *chunk
	tapped.Column = func(k int, scratch *table.Values) (table.Values, error) {
		values, err := chunk.Column(k, scratch)
		var picked table.Series
		for i := 0; err == nil && i < len(rows); i++ {
			if len(values.Codes) == 0 {
				picked.Numbers = append(picked.Numbers, values.Numbers[rows[i]])
			} else if code := values.Codes[rows[i]]; code < 0 {
				picked.Text = append(picked.Text, "")
			} else {
				picked.Text = append(picked.Text, values.Levels[code])
			}
		}
		more.Columns[k] = picked
		return values, err
	}
	return &tapped, func() { s.add(more) }
}

// add takes in more rows, and thins the sample if the table has proved far longer than expected.
func (s *sample) add(more *sample) {
	if s.Columns == nil {
		s.Columns = make([]table.Series, len(more.Columns))
	}
	s.thin(more.Rate)
	more.thin(s.Rate)
	s.Luck = append(s.Luck, more.Luck...)
	for k, column := range more.Columns {
		s.Columns[k].Numbers, s.Columns[k].Text = append(s.Columns[k].Numbers, column.Numbers...), append(s.Columns[k].Text, column.Text...)
	}
	s.limit(s.Target)
}

// limit thins the sample until it has not many more than so many rows.
func (s *sample) limit(rows int) {
	for len(s.Luck) > rows*3/2+2*sampling.Neighbours {
		s.thin(s.Rate / 2)
	}
}

func (s *sample) thin(rate float64) {
	if rate >= s.Rate {
		return
	}
	s.Rate = rate
	for k := range s.Columns {
		s.Columns[k].Numbers, s.Columns[k].Text = lucky(s, s.Columns[k].Numbers), lucky(s, s.Columns[k].Text)
	}
	s.Luck = lucky(s, s.Luck)
}

func lucky[T any](s *sample, values []T) []T {
	kept := values[:0]
	for i, value := range values {
		if s.Luck[i] < s.Rate {
			kept = append(kept, value)
		}
	}
	return kept
}

// loadSample finishes a sample as its table's rows are. It is nil if it has no rows.
func (l *loader) loadSample(ctx context.Context, s *sample, how *settled, height int) (*tally.Resident, error) {
	if len(s.Luck) == 0 {
		return nil, nil
	}
	header := *l.Header
	header.Rows, header.Files = len(s.Luck), nil
	own, err := newLoader(&header, l.given, l.meter)
	if err != nil {
		return nil, err
	}
	defer own.free()
	own.isSample, own.height, own.shifts, own.Progress = true, height, how.Shifts, nil
	if l.backend != nil {
		own.Backend = l.backend.Kind
	}
	if err := own.scan(ctx, sampleReader{s, &header}); err != nil {
		return nil, err
	}
	part, _, err := own.finish(ctx, new(Data), how)
	if err == nil {
		part.Partial, how.Shifts = true, own.shifts
	}
	return part, err
}

// A sampleReader answers the query that its sample was drawn under.
type sampleReader struct {
	*sample
	header *table.Header
}

func (r sampleReader) Header() *table.Header { return r.header }

func (sampleReader) Close() error { return nil }

func (r sampleReader) Scan(_ context.Context, query table.Query, visit table.Visitor) error {
	chunk := &table.Chunk{Rows: len(r.Luck), Locate: func(int) string { return "a row of " + r.header.Name }}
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
