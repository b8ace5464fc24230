// Package load takes a table to a design matrix and labels: it gives columns their roles, finds
// classes and levels, and sets aside the rows that cannot be used.
package load

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/internal/formula"
	"github.com/glmx/glmx/internal/memory"
	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/model/family"
	"github.com/glmx/glmx/table"
)

// A Spec says how to read a table. The fields that train.Config also has are described there.
type Spec struct {
	Family family.Spec

	Formula, Target, Positive                                    string
	Features, Categorical, Classes                               []string
	Weights, Freq, Trials, Offset, Exposure, Cluster, FoldColumn string
	References                                                   map[string]string
	ClassWeights                                                 map[string]float64
	Balanced, NoIntercept, DropSeparated                         bool
	Holdout                                                      float64
	Seed                                                         uint64

	CheckLevels bool // Nothing holds the coefficients of separated levels.

	Backend string  // Empty to choose.
	Passes  float64 // About how many the fit will make.
	Lasso   bool
	// Shaped is called before the read if the blocks' shape is already known, to start compiling.
	Shaped func(b *backend.Backend, shape design.Shape, outputs int, offset bool)
	// Progress is told the rows read so far, and an estimate of all.
	Progress func(rows, expected int)
}

// Data is a table that is ready to fit.
type Data struct {
	*Labels
	X       *design.Matrix
	Offset  []float64    // Nil if there is none.
	Held    []float64    // The weights of held-out rows; nil if there are none.
	Model   *model.Model // With no coefficients yet.
	Formula *formula.Formula

	Cluster, Fold *table.Values
	Notes         []string
	Advice        string    // How to get a faster backend, if that would matter.
	ReadAt        time.Time // When the columns were in memory.
}

func (d *Data) note(format string, args ...any) {
	d.Notes = append(d.Notes, fmt.Sprintf(format, args...))
}

// Outputs is the number of linear predictors.
func (d *Data) Outputs() int {
	if d.Model.Multinomial() {
		return len(d.Model.Classes)
	}
	return 1
}

// MaxMagnitude bounds the spread of a predictor, and its inverse bounds it from below, so that
// sums of squares neither overflow nor vanish.
const MaxMagnitude = 1e100

type loader struct {
	Spec
	*Columns
	model    *model.Model
	formula  *formula.Formula
	labeller *Labeller

	inputs          []*input
	inputOf         map[inputKey]*input
	factorOf        map[int]*input // By variable of the formula.
	streamed        []streamed
	places, indexed int // Dense columns, and indexed entries, in a row.
	cluster, fold   *table.Values

	backend *backend.Backend
	builder *design.Builder
	stats   []design.Stats // By place.
	gaps    []gap
	sparse  []table.SparseRows
}

// A gap is a streamed value that is not finite.
type gap struct {
	row      int
	column   int32
	infinite bool
}

// Read loads a table. The caller frees Data.X.
func Read(ctx context.Context, source table.Source, spec Spec) (_ *Data, err error) {
	reader, err := source.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	l := &loader{
		Spec: spec, Columns: &Columns{Header: reader.Header()}, inputOf: map[inputKey]*input{}, factorOf: map[int]*input{},
		model: &model.Model{Family: spec.Family.Name, Link: spec.Family.Link, Power: spec.Family.Power, Theta: spec.Family.Theta},
	}
	if err := l.plan(); err != nil {
		return nil, err
	}
	d := &Data{Model: l.model, Formula: l.formula, Cluster: l.cluster, Fold: l.fold}
	if err := l.start(d); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			l.builder.Abandon()
		}
	}()
	if err := reader.Scan(ctx, l.Query, func(chunk *table.Chunk) (func() error, error) { return l.visit(ctx, chunk) }); err != nil {
		return nil, err
	}
	d.ReadAt = time.Now()
	if l.Rows == 0 {
		return nil, fmt.Errorf("%s has no rows", l.Header.Name)
	}
	if err := l.label(d); err != nil {
		return nil, err
	}
	return d, l.finish(ctx, d)
}

// start chooses the backend, and readies the blocks.
func (l *loader) start(d *Data) (err error) {
	job := backend.Job{Rows: float64(l.Header.Rows), Dense: float64(l.places), Indexed: float64(l.indexed) + l.Header.Sparse, Outputs: 1, Passes: l.Passes, Lasso: l.Lasso}
	if l.Family.Multiclass {
		job.Outputs = float64(max(len(l.Classes), 5)) // The classes are not known until they are read.
	}
	const bytesForEachRow = 72 // The response, the weights and the solver's vectors.
	need := job.Rows * (8*job.Dense + 12*job.Indexed + bytesForEachRow)
	if err := memory.Check(need, fmt.Sprintf("%s, at about %d rows,", l.Header.Name, l.Header.Rows),
		"use fewer columns (--features) or fewer rows, or a larger machine"); err != nil {
		return err
	}
	if l.Backend != "" {
		l.backend, err = backend.Open(l.Backend)
	} else {
		l.backend, d.Advice, err = backend.Choose(job)
	}
	if err != nil {
		return err
	}
	l.builder, l.stats = design.NewBuilder(l.backend, l.Header.Rows, l.places, l.indexed, l.formula.Intercept), make([]design.Stats, l.places)
	if !l.Family.Multiclass {
		l.announceShape(1)
	}
	return nil
}

func (l *loader) announceShape(outputs int) {
	if l.Shaped != nil && l.indexed == 0 && l.Header.Sparse == 0 {
		l.Shaped(l.backend, l.builder.Shape(), outputs, len(l.model.Offsets) > 0)
	}
}

// guessClasses takes the classes of the first chunk for all. A wrong guess costs only a compilation.
func (l *loader) guessClasses(chunk *table.Chunk) {
	values, err := chunk.Column(0, new(table.Values)) // The response is requested first.
	if values.Codes == nil {
		values = new(table.Values).Levelled(values.Numbers)
	}
	if outputs := cmp.Or(len(l.Classes), len(values.Levels)); err == nil && outputs > 2 && outputs <= 200 {
		l.announceShape(outputs)
	}
}

// visit copies a chunk's plain numeric columns into the blocks, and keeps the others.
func (l *loader) visit(ctx context.Context, chunk *table.Chunk) (func() error, error) {
	var (
		mu       sync.Mutex
		gaps     []gap
		run      = l.builder.Run(chunk.First, chunk.Rows)
		stats    = make([]design.Stats, len(l.streamed))
		requests = make([]int, len(l.streamed))
	)
	if chunk.First == 0 && l.Family.Multiclass {
		l.guessClasses(chunk)
	}
	for i, column := range l.streamed {
		requests[i] = column.request
	}
	seen := map[int]bool{} // One gap is enough to drop a row.
	err := EachColumn(ctx, chunk, requests, func(i int, values table.Values) (err error) {
		stats[i], err = run.Put(l.streamed[i].place, values.Numbers, func(row int) {
			mu.Lock()
			defer mu.Unlock()
			if infinite := math.IsInf(values.Numbers[row], 0); infinite || !seen[row] {
				gaps, seen[row] = append(gaps, gap{chunk.First + row, int32(i), infinite}), seen[row] || !infinite
			}
		})
		return err
	})
	if err != nil {
		return nil, err
	}
	sparse := cloneRows(chunk.Sparse)
	commit, err := l.Visit(ctx, chunk)
	return func() error {
		for i, column := range l.streamed {
			l.stats[column.place].Add(stats[i])
		}
		if l.gaps = append(l.gaps, gaps...); chunk.Sparse != nil {
			l.sparse = append(l.sparse, sparse)
		}
		if l.Progress != nil {
			l.Progress(chunk.First+chunk.Rows, l.Header.Rows)
		}
		return commit()
	}, err
}

// label decides which rows are used, and with what response and weight.
func (l *loader) label(d *Data) (err error) {
	gap, gapsIn := make([]bool, l.Rows), map[string]int{}
	for _, column := range l.streamed {
		if count := l.stats[column.place].Gaps; count > 0 {
			gapsIn[column.name] = count
		}
	}
	for _, g := range l.gaps {
		gap[g.row] = gap[g.row] || !g.infinite
	}
	for _, in := range l.inputs {
		if in.values != nil {
			gapsIn[in.name] = markGaps(gap, in.values)
		}
	}
	for name, values := range map[string]*table.Values{l.Cluster: l.cluster, l.FoldColumn: l.fold} {
		if values != nil {
			gapsIn[name] = markGaps(gap, values)
		}
	}
	if d.Labels, err = l.labeller.weigh(gap, gapsIn); err != nil {
		return err
	}
	if l.model.Response.Value == nil {
		if err := l.findClasses(d.Labels); err != nil {
			return err
		}
	}
	if err := l.labeller.code(d.Labels); err != nil {
		return err
	}
	if d.Count.Dropped > 0 {
		d.note("dropped %s with a missing value%s", words.Count(d.Count.Dropped, "row"), d.emptiest())
	}
	for _, step := range []func(*Data) error{l.checkInputs, l.holdOut, l.separateLevels, l.checkClassesRemain, l.weighClasses} {
		if err := step(d); err != nil {
			return err
		}
	}
	return nil
}

func (l *loader) checkInputs(d *Data) error {
	slices.SortFunc(l.gaps, func(a, b gap) int { return cmp.Or(a.row-b.row, int(a.column-b.column)) })
	for _, g := range l.gaps {
		if g.infinite && d.Weight[g.row] > 0 {
			return fmt.Errorf("%s: column %s is infinite; correct the cell, or empty it to drop the row", l.Locate(g.row), words.Quote(l.streamed[g.column].name))
		}
	}
	for _, in := range l.inputs {
		if in.factor && !in.declared {
			if err := l.checkLevels(d, in); err != nil {
				return err
			}
		}
	}
	return nil
}
