package load

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/internal/objective"
	"github.com/glmx/glmx/internal/tally"
	"github.com/glmx/glmx/internal/watch"
	"github.com/glmx/glmx/internal/words"
)

// maxMagnitude bounds the spread of a predictor, and its inverse bounds it from below, so that
// sums of squares neither overflow nor vanish.
const maxMagnitude = 1e100

// finished are the values that each row has besides X.
type finished struct {
	objective.Rows
	freq, trials []float64
	clusters     [][]int32
}

// finish completes the scanned rows by a settled model. It returns them in memory, or else as a stream.
func (l *loader) finish(ctx context.Context, d *Data, s *settled) (resident *tally.Resident, far *stream, err error) {
	l.model = s.How.Model
	if err := l.makeRoomForModel(); err != nil {
		return nil, nil, err
	}
	starts, err := l.arrange()
	if err != nil {
		return nil, nil, err
	}
	if l.shelf != nil {
		if err := l.keepStreamOffGPU(); err != nil {
			return nil, nil, err
		}
		far, err = l.finishOnDisk(ctx, d, s, starts)
		return nil, far, err
	}
	err = l.eachWindow(ctx, s.How, func(w *window) error {
		rows, err := l.finishWindow(ctx, d, w, s, starts, make([][]int32, len(l.clusters)))
		if d.Held = w.held; err != nil {
			return err
		}
		var x *design.Matrix
		if l.Header.Sparse > 0 {
			x, err = l.finishSparse(ctx, w)
		} else if x, err = l.builder.Finish(l.Rows, l.stats); err == nil {
			err = x.Recut(l.backend, l.finalHeight())
		}
		if err != nil {
			return err
		}
		l.height = x.Shape.Rows
		if err := l.makeRoomForModel(); err != nil { // Sparse rows have only now shown the height of their blocks.
			x.Free()
			return err
		}
		x.Memory = l.spare()
		objective.Precompile(l.backend, l.fitted(), x.Shape, rows.Offset != nil)
		if resident, err = rows.part(ctx, x, l.fitted(), l.meter); err != nil {
			x.Free()
			return err
		}
		l.shifts, l.builder = l.builder.Shifts(), nil
		return nil
	})
	return resident, nil, err
}

// makeRoomForModel looks at the budget again, now that the classes are known.
func (l *loader) makeRoomForModel() error {
	if err := l.reserve(1); err != nil || !l.mustSpill(l.Rows) {
		return err
	}
	if err := l.spill(l.Rows); err != nil {
		return err
	}
	return l.shelve(true)
}

// tallestBlock is the most rows that a block may have, for the workspace that its classes take.
func (l *loader) tallestBlock() int {
	bytes := l.workspaceBytes()
	if l.shelf != nil { // A window has a block for each worker.
		bytes += float64(l.backend.Workers) * l.budget.rowBytes
	}
	return rowsWithin(l.budget.workspace(l.residentRows()), bytes)
}

// rowsWithin is how many rows a workspace holds, and at least one.
func rowsWithin(workspace, rowBytes float64) int {
	return int(max(1, min(workspace/rowBytes, math.MaxInt32)))
}

// finalHeight is that of the blocks of the scan, unless the model has proved too large for them, or the backend has changed.
func (l *loader) finalHeight() int {
	if l.isSample || l.height <= l.tallestBlock() && !l.backend.Remote() && l.scannedFor == l.backend {
		return l.height
	}
	return min(l.height, l.blockRows(min(l.height, l.tallestBlock())))
}

func (l *loader) finishWindow(ctx context.Context, d *Data, w *window, s *settled, starts []int, knownClusters [][]int32) (rows finished, err error) {
	if weights := l.model.Response.ClassWeights; weights != nil {
		for i, y := range w.Y {
			if w.Weight[i] *= weights[int(y)]; w.held != nil {
				w.held[i] *= weights[int(y)]
			}
		}
	}
	for i, in := range l.inputs {
		if !in.factor {
			continue
		}
		in.index = indexLevels(in.values, l.model.Inputs[i].Levels, &in.known)
		if unseen := w.releaseUnseen(in.index); unseen > 0 {
			d.note("left out %s with a level of %s that is not in the fit", words.Count(unseen, "held-out row"), words.Quote(in.name))
		}
		if err := l.toFirst(w, in.index); err != nil {
			return rows, err
		}
	}
	rows = finished{Rows: objective.Rows{Y: w.Y, Weight: w.Weight}, freq: w.Freq, trials: w.Trials}
	for k, way := range l.clusters {
		rows.clusters = append(rows.clusters, indexLevels(way, s.Clusters[k], &knownClusters[k]))
		if err := l.toFirst(w, rows.clusters[k]); err != nil {
			return rows, err
		}
	}
	if rows.Offset, err = l.offsets(w); err != nil {
		return rows, err
	}
	return rows, l.putTerms(ctx, w, starts)
}

// toFirst puts at the first level the rows whose own is not known, none of which should be fitted.
func (l *loader) toFirst(w *window, index []int32) error {
	for i, level := range index {
		if level < 0 && w.Weight[i] > 0 {
			return fmt.Errorf("%s %w", l.Locate(i), watch.ErrChanged)
		}
		index[i] = max(level, 0)
	}
	return nil
}

func (l *loader) checkMagnitudes(d *Data) error {
	if d.Rows.X.Columns == 0 {
		return errors.New("the model has no intercept and no predictors, so there is nothing to fit")
	}
	j := slices.IndexFunc(d.Rows.X.Extent, func(extent float64) bool {
		return !(extent <= maxMagnitude) || extent > 0 && extent < 1/maxMagnitude
	})
	if j < 0 {
		return nil
	}
	return fmt.Errorf("%s: column %s varies by more than %g or less than %g; rescale it",
		l.Header.Name, words.Quote(append([]string{""}, d.Model.ColumnNames()...)[j+len(d.Model.ColumnNames())+1-d.Rows.X.Columns]), maxMagnitude, 1/maxMagnitude)
}
