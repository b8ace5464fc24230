package score

import (
	"context"
	"errors"
	"math"

	"github.com/glmx/glmx/internal/infer"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/model/link"
	"github.com/glmx/glmx/table"
)

// Predictions are those of a run of rows. A row that lacks a value has NaN.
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
	switch {
	case options.Level == 0:
	case m.CovarianceRoot == nil:
		return ErrNoCovariance
	case m.Multinomial() || s.inputOf != nil:
		return errors.New("intervals are for a model with one linear predictor, on rows that are not sparse")
	}
	s.Query.EveryRow = true
	return s.reader.Scan(ctx, s.Query, func(chunk *table.Chunk) (func() error, error) {
		b, err := s.score(ctx, chunk)
		if err != nil {
			return nil, err
		}
		defer b.release()
		if b.faults != nil {
			return nil, b.faults[0].explain()
		}
		p := &Predictions{First: chunk.First, Linear: b.eta}
		if options.Level > 0 {
			s.addIntervals(p, b)
		}
		return use(p), nil
	})
}

func (s *scanner) addIntervals(p *Predictions, b *batch) {
	m := s.model
	quantile := infer.ReferenceOf(m.Summary).Quantile(s.options.Level)
	x, columns := make([]float64, len(m.Inputs)), []float64(nil)
	p.Low, p.High = make([]float64, b.rows), make([]float64, b.rows)
	for i, eta := range b.eta[0] {
		columns = m.Columns(columns[:0], b.row(x, i))
		p.Low[i], p.High[i] = interval(m, eta, columns, quantile)
	}
}

// Interval returns a confidence interval for the mean of one row, at a level such as 0.95. It is
// NaN if the model is multinomial or has no covariance.
func Interval(m *model.Model, x []float64, level float64) (low, high float64) {
	if m.CovarianceRoot == nil || !(level > 0 && level < 1) {
		return math.NaN(), math.NaN()
	}
	return interval(m, m.Linear(x), m.Columns(nil, x), infer.ReferenceOf(m.Summary).Quantile(level))
}

// interval is built on the link's scale, so that it stays in the mean's range.
func interval(m *model.Model, eta float64, columns []float64, quantile float64) (low, high float64) {
	half := quantile * math.Sqrt(m.Variance(columns))
	low, high = eta-half, eta+half
	if m.Link == link.Inverse || m.Link == link.Sqrt { // These turn back at zero.
		if eta > 0 {
			low = max(low, 0)
		} else {
			high = min(high, math.Copysign(0, -1))
		}
	}
	low, high = m.Link.Mean(low), m.Link.Mean(high)
	return min(low, high), max(low, high)
}
