// Package load takes a table to rows that are ready to fit, and decides where they stay: in memory, on the disk, or in
// shards on other machines.
//
// Wherever that is, the stages are the same. The header gives a [frame.Plan], a scan fills a store, questions to the
// store settle a [frame.Frame], and the store is encoded by that frame into a [tally.Set].
package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/glmx/glmx/internal/cost"
	"github.com/glmx/glmx/internal/formula"
	"github.com/glmx/glmx/internal/frame"
	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/internal/tally"
	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/table"
)

// A Spec says how to read a table.
type Spec struct {
	frame.Spec
	Memory   int64          // The limit, in bytes, or zero.
	InMemory setting.Phrase // What needs all the rows in memory, if anything does.

	Backend string    // Empty to choose.
	Work    cost.Work // For choosing one.
	// Progress is told the rows read so far, and an estimate of all.
	Progress func(rows, expected int) `json:"-"`
}

// Data is a table that is ready to fit.
type Data struct {
	frame.Frame
	Rows     *tally.Set
	Resident *tally.Resident // The same rows, if they are in memory.
	Formula  *formula.Formula
	Held     []float64     // The weights of held-out rows; nil if there are none.
	Fold     *table.Values // Nil if no column gives folds.

	Backend string    // As results name it.
	Advice  string    // How to get a faster backend, if that would matter.
	ReadAt  time.Time // When the columns had been read.

	stream  *stream
	sample  *tally.Resident
	standby *standby // Nil unless the rows are on a GPU that was chosen for them.
}

// Free releases the rows.
func (d *Data) Free() {
	d.stream.free()
	for _, rows := range []*tally.Resident{d.Resident, d.sample} {
		if rows != nil {
			rows.Free()
			rows.X.Free()
		}
	}
}

// Read loads a table. The caller frees the data.
func Read(ctx context.Context, source table.Source, spec Spec) (*Data, error) {
	reader, err := table.OpenWithin(ctx, source, roomToOpen(spec))
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	if reader.Header().Sparse > 0 {
		spec.InMemory = cmp.Or(spec.InMemory, "a fit to sparse rows")
	}
	plan, err := frame.NewPlan(reader.Header(), spec.Spec)
	if err != nil {
		return nil, err
	}
	d := &Data{Formula: plan.Parsed}
	if sharded, ok := reader.(Sharded); ok {
		err = d.readShards(ctx, newStore(plan, spec), sharded)
	} else {
		err = d.readHere(ctx, newStore(plan, spec), reader)
	}
	if err == nil {
		err = d.checkMagnitudes(plan.Header.Name)
	}
	if err != nil {
		d.Free()
		return nil, err
	}
	if q, inputs := d.PlainColumns(); len(inputs) > 0 {
		d.Rows.Expect(q)
	}
	return d, nil
}

func (d *Data) readHere(ctx context.Context, s *store, reader table.Reader) error {
	defer s.free()
	if err := s.open(s.plan.Header.Rows); err != nil {
		return err
	} else if err := s.scan(ctx, reader); err != nil {
		return err
	}
	d.ReadAt = time.Now()
	f, err := s.plan.Settle(ctx, s)
	if err != nil {
		return err
	}
	if err := s.encode(ctx, f, d); err != nil {
		return err
	}
	if d.noteGPUFailure(s.on.GPUFailure); d.Resident != nil {
		return d.hold(ctx, s)
	}
	d.Notes = append(d.Notes, s.budget.notes()...)
	x := d.stream.x
	s.sampler.limit(s.sampleRows(s.budget.sampleBytes())) // It was drawn before the classes and levels were known.
	if d.sample, err = s.encodeSample(ctx, f, s.sampler.rawSample, x.Shape.Rows); err != nil {
		return err
	} else if d.sample != nil {
		d.sample.X.Memory = x.Memory
	}
	d.Rows, err = tally.OutOfCore(ctx, d.stream, cost.FromSpill(float64(x.Shape.Dense)+x.Indexed), &x.Layout, d.stream.likelihood, d.sample, s.meter)
	return err
}

// firstTerm is the column of X at which the terms start.
func (d *Data) firstTerm() int {
	if d.Rows.X.Intercept {
		return 1
	}
	return 0
}

// checkMagnitudes bounds the spread of each predictor, so that sums of squares neither overflow nor vanish.
func (d *Data) checkMagnitudes(file string) error {
	const most = 1e100
	if d.Rows.X.Columns == 0 {
		return errors.New("the model has no intercept and no predictors, so there is nothing to fit")
	}
	for j, extent := range d.Rows.X.Extent[d.firstTerm():] {
		if !(extent <= most) || extent > 0 && extent < 1/most {
			return fmt.Errorf("%s: column %s varies by more than %g or less than %g; rescale it", file, words.Quote(d.Model.ColumnNames()[j]), most, 1/most)
		}
	}
	return nil
}

// PlainColumns lists the columns that are just an input, and those inputs.
func (d *Data) PlainColumns() (q tally.Indicators, inputs []int) {
	column := d.firstTerm()
	for _, t := range d.Model.Terms {
		if input, plain := t.PlainInput(); plain && !d.Model.Sparse {
			q.Columns, inputs = append(q.Columns, column), append(inputs, input)
		}
		column += t.Width()
	}
	return q, inputs
}
