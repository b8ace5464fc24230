// Package load takes a table to rows that are ready to fit: it gives columns their roles, finds
// classes and levels, and sets aside the rows that cannot be used.
//
// It plans from the header, scans the rows, surveys them, settles the model from what the survey
// found, and finishes the rows by that model. A survey adds up over parts, so those steps are the
// same whether the rows are in memory, on the disk, or on other machines.
package load

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"time"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/cost"
	"github.com/glmx/glmx/internal/formula"
	"github.com/glmx/glmx/internal/likelihood"
	"github.com/glmx/glmx/internal/objective"
	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/internal/tally"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/table"
)

// A Spec says how to read a table. The fields that train.Config also has are described there.
type Spec struct {
	Likelihood *likelihood.Likelihood `json:"-"`

	Formula, Target, Positive                           string
	Features, Categorical, Classes, Clusters            []string
	Weights, Freq, Trials, Offset, Exposure, FoldColumn string
	References                                          map[string]string
	ClassWeights                                        map[string]float64
	Balanced, NoIntercept, DropSeparated                bool
	Holdout                                             float64
	Seed                                                uint64
	Memory                                              int64

	CheckLevels bool           // Nothing holds the coefficients of separated levels.
	InMemory    setting.Phrase // What needs all the rows in memory, if anything does.

	Backend string    // Empty to choose.
	Work    cost.Work // For choosing one.
	// Progress is told the rows read so far, and an estimate of all.
	Progress func(rows, expected int) `json:"-"`
}

// Data is a table that is ready to fit.
type Data struct {
	Rows    *tally.Set
	Model   *model.Model // With no coefficients yet.
	Formula *formula.Formula
	Count   model.Rows

	Clusters []model.Cluster
	Held     []float64     // The weights of held-out rows; nil if there are none.
	Fold     *table.Values // Nil if no column gives folds.

	Backend string // As results name it.
	Notes   []string
	Advice  string    // How to get a faster backend, if that would matter.
	ReadAt  time.Time // When the columns had been read.

	stream   *stream
	sample   *tally.Resident
	Resident *tally.Resident // Its X is the data's own.
	standby  *standby        // Nil unless the rows are on a GPU that was chosen for them.
}

// Free releases the rows.
func (d *Data) Free() {
	d.Rows.Free()
	d.stream.free()
	freeAll(d.Resident)
	freeAll(d.sample)
}

func freeAll(p *tally.Resident) {
	if p != nil {
		p.Free()
		p.X.Free()
	}
}

func (d *Data) note(format string, args ...any) {
	d.Notes = append(d.Notes, fmt.Sprintf(format, args...))
}

// Read loads a table. The caller frees the data.
func Read(ctx context.Context, source table.Source, spec Spec) (*Data, error) {
	room := 0.0
	if spec.Memory > 0 {
		room = max(newBudget(math.Inf(1), spec.Memory, cmp.Or(spec.Backend, backend.Go), 0).room, leastRoom)
	}
	reader, err := table.OpenWithin(ctx, source, room)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	l, err := newLoader(reader.Header(), spec, new(objective.Meter))
	if err != nil {
		return nil, err
	}
	d := &Data{Model: l.model, Formula: l.formula, Fold: l.fold}
	if cluster, ok := reader.(Cluster); ok {
		err = l.readCluster(ctx, d, cluster)
	} else {
		err = l.readHere(ctx, d, reader)
	}
	if err == nil {
		err = l.checkMagnitudes(d)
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

func (l *loader) readHere(ctx context.Context, d *Data, reader table.Reader) error {
	defer l.free()
	if err := l.scan(ctx, reader); err != nil {
		return err
	}
	d.ReadAt = time.Now()
	d.noteGPUFailure(l.gpuFailure)
	settled, err := l.settle(ctx, d, l.survey)
	if err != nil {
		return err
	}
	resident, stream, err := l.finish(ctx, d, settled)
	d.Backend, d.Advice = l.backend.Name(), l.advice
	if d.stream = stream; err != nil {
		return err
	} else if resident != nil {
		return l.hold(ctx, d, resident)
	}
	if note := l.budget.note(); note != "" {
		d.Notes = append(d.Notes, note)
	}
	settled.Shifts = stream.shifts
	l.sampler.limit(l.sampleRows(l.budget.sampleBytes())) // It was drawn before the classes and levels were known.
	sample, err := l.loadSample(ctx, l.sampler.sample, settled, stream.x.Shape.Rows)
	if d.sample = sample; sample != nil {
		sample.X.Memory = stream.x.Memory
	}
	if err == nil {
		d.Rows, err = tally.OutOfCore(ctx, stream, cost.FromSpill(float64(stream.x.Shape.Dense)+stream.x.Indexed), &stream.x.Layout, l.fitted(), sample, l.meter)
	}
	return err
}
