// Package columnar is the loss of rows in memory as a lasso wants it: on the few columns that it watches, at the cost of
// their entries. Products with X run on the host, and each row's slope and curvature come from autodiff.
package columnar

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/memory"
	"github.com/glmx/glmx/internal/objective"
	"github.com/glmx/glmx/internal/parallel"
)

// Rows are those of a likelihood with one predictor.
type Rows struct {
	*objective.Objective
	Total, Saturated float64 // The sum of the weights, and of the least losses.
	Rounding         float64 // Of the mean loss.
	Unit             float64 // A change in eta that matters about as much as 1 does under a logit link.
}

// A Loss is a [solve.Loss] whose coefficients are those of the watched columns. The others are zero.
type Loss struct {
	rows    Rows
	watched *design.Selection
	runs    [][]design.Stretch
	local   *objective.Local
	held    *heldOut

	byRow            // The last evaluation,
	before byRow     // and the one before it.
	moves  []float64 // Room for X·v.
}

type byRow struct {
	at                      []float64 // The coefficients. Nil if the rest has no meaning.
	eta, slopes, curvatures []float64
}

func newByRow(n int) byRow { return byRow{nil, memory.Vector(n), memory.Vector(n), memory.Vector(n)} }

// Fits reports whether a limit on memory leaves room for a loss on the matrix.
func Fits(x *design.Matrix) bool {
	const vectors = 12
	return x.ByColumnBytes()+8*vectors*float64(x.Rows) <= x.Memory.Room()/2
}

// New returns the loss of some rows, which watches no column yet. Held, if not nil, are others on the same design to score. The caller frees it.
func New(ctx context.Context, rows Rows, held *Rows) (_ *Loss, err error) {
	n := rows.X.Rows
	l := &Loss{rows: rows, byRow: newByRow(n), before: newByRow(n), moves: memory.Vector(n)}
	if l.watched, err = rows.X.Select(ctx, nil); err != nil {
		return nil, err
	}
	l.runs = l.watched.Stretches(rows.LocalRows())
	if l.local, err = rows.Local(rows.Rows, slices.Concat(l.runs...)); err == nil && held != nil {
		l.held, err = newHeldOut(*held)
	}
	if err != nil {
		l.Free()
		return nil, err
	}
	return l, nil
}

// Free releases what the loss holds on the backend.
func (l *Loss) Free() {
	if l.local.Free(); l.held != nil {
		l.held.local.Free()
	}
}

// Watched lists the columns. It is only to be read.
func (l *Loss) Watched() []int { return l.watched.Of }

// Watch changes them. If there is an intercept, its column comes first.
func (l *Loss) Watch(ctx context.Context, columns []int) error {
	next, err := l.rows.X.Select(ctx, columns)
	if err != nil {
		return err
	}
	if l.at != nil {
		whole := make([]float64, l.rows.X.Columns)
		linalg.Place(whole, l.watched.Of, l.at)
		isUsed := func(c float64) bool { return c != 0 }
		if l.at = linalg.Pick(whole, columns); floats.Count(isUsed, l.at) < floats.Count(isUsed, whole) {
			l.at = nil
		}
	}
	l.watched, l.before.at = next, nil
	return nil
}

// Eval implements [solve.Objective].
func (l *Loss) Eval(ctx context.Context, grad, coef []float64) (float64, error) {
	l.byRow, l.before = l.before, l.byRow
	l.at = nil
	losses := make([]float64, len(l.runs))
	sums, err := l.watched.Sweep(ctx, l.runs, coef, l.eta, l.slopes, func(run design.Stretch) error {
		var offsets []float64
		if l.rows.Offset != nil {
			offsets = run.Of(l.rows.Offset)
		}
		loss, slopes, curvatures, err := l.local.At(run, run.Of(l.eta), offsets)
		losses[run.Worker] += loss
		copy(run.Of(l.slopes), slopes)
		copy(run.Of(l.curvatures), curvatures)
		return err
	})
	if err != nil {
		return 0, err
	}
	l.at = slices.Clone(coef)
	l.rows.Meter.Passes.Add(1)
	floats.ScaleTo(grad, 1/l.rows.Total, sums)
	return (floats.Sum(losses) - l.rows.Saturated) / l.rows.Total, nil
}

func (l *Loss) eachRun(ctx context.Context, visit func(design.Stretch)) error {
	return parallel.For(ctx, len(l.runs), func(_, lane int) {
		for _, run := range l.runs[lane] {
			visit(run)
		}
	})
}

// moveTo evaluates the loss unless it was last at coef.
func (l *Loss) moveTo(ctx context.Context, coef []float64) (err error) {
	if l.at == nil || !slices.Equal(l.at, coef) {
		_, err = l.Eval(ctx, make([]float64, len(coef)), coef)
	}
	return err
}

// Slopes copies each row's at coef, for [Loss.Gradients].
func (l *Loss) Slopes(ctx context.Context, dst, coef []float64) error {
	err := l.moveTo(ctx, coef)
	floats.ScaleTo(dst, 1/l.rows.Total, l.slopes)
	return err
}

// Gradients returns, as its columns, the gradient in any columns of X for each row of slopes. It takes one trip through them.
func (l *Loss) Gradients(ctx context.Context, columns []int, slopes linalg.Matrix) (linalg.Matrix, error) {
	selection, err := l.rows.X.Select(ctx, columns)
	if err != nil {
		return linalg.Matrix{}, err
	}
	return selection.TransposeTimesAll(ctx, slopes)
}

// ColumnNorms implements [solve.Loss].
func (l *Loss) ColumnNorms() []float64 { return l.watched.Norms() }

// EtaChange implements [solve.Objective].
func (l *Loss) EtaChange(step []float64) float64 { return l.watched.EtaChange(step) / l.rows.Unit }

// times leaves X·v in the moves.
func (l *Loss) times(ctx context.Context, v []float64) error {
	_, err := l.watched.Sweep(ctx, l.runs, v, l.moves, nil, func(design.Stretch) error { return nil })
	return err
}

// ExactEtaChange implements [solve.Objective].
func (l *Loss) ExactEtaChange(ctx context.Context, step []float64) (float64, error) {
	err := l.times(ctx, step)
	largest := 0.0
	for i, move := range l.moves {
		if l.rows.Weight[i] > 0 {
			largest = max(largest, math.Abs(move))
		}
	}
	return largest / l.rows.Unit, err
}

// Rounding implements [solve.Objective].
func (l *Loss) Rounding() float64 { return l.rows.Rounding }

// Room implements [solve.Objective].
func (l *Loss) Room() float64 { return l.rows.X.Memory.Room() / 2 }
