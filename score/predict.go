package score

import (
	"cmp"
	"context"
	"errors"
	"math"

	"github.com/glmx/glmx/internal/infer"
	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/parallel"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/model/link"
	"github.com/glmx/glmx/table"
)

// Predictions are those of a run of rows. A row has NaN if it lacks a value, or if the fit gives it no prediction.
type Predictions struct {
	First     int
	Linear    [][]float64 // For each output, a value for each row.
	Low, High []float64   // The interval of the mean, with [Options.Level].
}

// Predict streams over the source. It calls use for several runs of rows at once, and then the
// functions that use returns, which may be nil, one at a time in the order of the rows.
func Predict(ctx context.Context, m *model.Model, source table.Source, options Options, use func(*Predictions) (inOrder func() error)) error {
	s, err := open(ctx, m, source, options)
	if err != nil {
		return err
	}
	defer s.reader.Close()
	var intervals *ruler
	switch {
	case options.Level == 0:
	case m.CovarianceRoot == nil:
		return ErrNoCovariance
	case m.Outputs() != 1 || s.inputOf != nil:
		return errors.New("intervals are for a model with one linear predictor, on rows that are not sparse")
	default:
		intervals = &ruler{s.model, infer.RootOf(m).Transposed(), infer.ReferenceOf(m.Summary).Quantile(options.Level)}
	}
	s.Query.EveryRow = true
	var counts remarkCounts
	err = s.reader.Scan(ctx, s.Query, func(chunk *table.Chunk) (func() error, error) {
		b, err := s.score(ctx, chunk)
		if err != nil {
			return nil, err
		}
		defer b.release()
		for _, r := range b.remarks {
			if r.kind == fault {
				return nil, r.explain()
			}
		}
		p := &Predictions{First: chunk.First, Linear: b.eta}
		if intervals != nil {
			if err := intervals.addIntervals(ctx, p, b); err != nil {
				return nil, err
			}
		}
		inOrder := use(p)
		return func() error {
			for _, r := range b.remarks {
				counts[r.kind]++
			}
			if inOrder == nil {
				return nil
			}
			return inOrder()
		}, nil
	})
	if err == nil {
		counts.report(options)
	}
	return err
}

// A ruler measures the standard error of the linear predictor, for many rows at a time.
type ruler struct {
	model    *model.Model
	root     linalg.Matrix
	quantile float64
}

func (r *ruler) addIntervals(ctx context.Context, p *Predictions, b *batch) error {
	const piece, height = 4800, 96
	p.Low, p.High = make([]float64, b.rows), make([]float64, b.rows)
	return parallel.For(ctx, (b.rows+piece-1)/piece, func(_, k int) {
		x, columns, product := make([]float64, len(b.inputs)), linalg.New(height, r.root.Cols), linalg.New(height, r.root.Rows)
		byRow := infer.Root{Matrix: product, Subtracted: r.model.Subtracted}
		for first := k * piece; first < min(b.rows, (k+1)*piece); first += height {
			rows := min(height, b.rows-first)
			for i := range rows {
				r.model.Columns(columns.Row(i)[:0], b.row(x, first+i))
			}
			clear(product.Data)
			linalg.AddProduct(product, 1, columns, r.root)
			for i := range rows {
				half := r.quantile * byRow.StdError(product.Row(i))
				p.Low[first+i], p.High[first+i] = interval(r.model, b.eta[0][first+i], half)
			}
		}
	})
}

// Interval returns a confidence interval for the mean of one row, at a level such as 0.95. It is
// NaN if the model has several linear predictors, or no covariance.
func Interval(m *model.Model, x []float64, level float64) (low, high float64) {
	eta := m.Linear(x)
	if m.CovarianceRoot == nil || math.IsNaN(eta) || !(level > 0 && level < 1) {
		return math.NaN(), math.NaN()
	}
	return interval(m, eta, infer.ReferenceOf(m.Summary).Quantile(level)*math.Sqrt(m.Variance(m.Columns(nil, x))))
}

// interval is built on the link's scale, so that it stays in the mean's range.
func interval(m *model.Model, eta, half float64) (low, high float64) {
	low, high = eta-half, eta+half
	if m.Side != 0 || m.Link == link.Inverse || m.Link == link.Sqrt { // The range ends at zero, or the link turns back there.
		if cmp.Or(m.Side, eta) > 0 {
			low = max(low, 0)
		} else {
			high = min(high, math.Copysign(0, -1))
		}
	}
	low, high = m.Link.Mean(low), m.Link.Mean(high)
	return min(low, high), max(low, high)
}
