package chart

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/plot/plotter"

	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/model/link"
	"github.com/glmx/glmx/score"
)

// binned returns the weighted means of points, in runs of rows that are sorted by a key.
func binned(key, weight []float64, most int, point func(row int) plotter.XY) (means plotter.XYs) {
	type ranked struct {
		key float64
		row int
	}
	var rows []ranked
	for i, w := range weight {
		if w > 0 {
			rows = append(rows, ranked{key[i], i})
		}
	}
	slices.SortFunc(rows, func(a, b ranked) int { return cmp.Compare(a.key, b.key) })
	bins := min(most, max(2, int(math.Sqrt(float64(len(rows)))/2)))
	var sum plotter.XY
	total := 0.0
	for k, r := range rows {
		w, p := weight[r.row], point(r.row)
		sum, total = plotter.XY{X: sum.X + w*p.X, Y: sum.Y + w*p.Y}, total+w
		// Rows that tie, to rounding, stay together, since their order is only that of the file.
		if k+1 == len(rows) || (k+1)*bins >= (len(means)+1)*len(rows) && rows[k+1].key-r.key > 1e-12*math.Abs(r.key)+1e-14 {
			means, sum, total = append(means, plotter.XY{X: sum.X / total, Y: sum.Y / total}), plotter.XY{}, 0
		}
	}
	return means
}

// isRate reports whether the offset is the logarithm of an exposure.
func isRate(s *score.Scored) bool { return s.Model.Link == link.Log && len(s.Model.Offsets) > 0 }

// asRates returns the rows of a rate model for each unit of exposure, which then weighs them.
func asRates(s *score.Scored) *score.Scored {
	rates, x := *s, make([]float64, len(s.Model.Inputs))
	rates.Eta, rates.Y, rates.Weight = [][]float64{slices.Clone(s.Eta[0])}, slices.Clone(s.Y), slices.Clone(s.Weight)
	for _, e := range s.Model.Offsets {
		var inputs []int
		e.Inputs(func(j int) { inputs = append(inputs, j) })
		for i, w := range s.Weight {
			if w == 0 {
				continue
			}
			for _, j := range inputs {
				x[j] = s.Inputs[j][i]
			}
			offset := e.Eval(x)
			rates.Eta[0][i] -= offset
			rates.Y[i] /= math.Exp(offset)
			rates.Weight[i] *= math.Exp(offset)
		}
	}
	return &rates
}

// withoutClassWeights returns the rows as they occur, which is what a probability is a claim about.
func withoutClassWeights(s *score.Scored) *score.Scored {
	weights, plain := s.Model.Response.ClassWeights, *s
	if weights != nil {
		plain.Weight = make([]float64, len(s.Weight))
		for i, w := range s.Weight {
			plain.Weight[i] = w / weights[int(s.Y[i])]
		}
	}
	return &plain
}

// calibration returns the mean response against the mean prediction, in bins of equal size, for each class.
func calibration(s *score.Scored) (names []string, curves []plotter.XYs) {
	if s = withoutClassWeights(s); isRate(s) {
		s = asRates(s)
	}
	names, views := againstRest(s)
	for _, view := range views {
		curves = append(curves, binned(view.Eta[0], view.Weight, 15, func(i int) plotter.XY {
			return plotter.XY{X: view.Model.Link.Mean(view.Eta[0][i]), Y: view.Y[i]}
		}))
	}
	return names, curves
}

func drawCalibration(s *score.Scored) (*Figure, error) {
	across, up := "Mean prediction", "Mean response"
	if isRate(s) {
		across, up = "Predicted rate, for each unit of exposure", "Observed rate"
	}
	f := newFigure("Calibration for "+s.Model.Response.Label, across, up)
	names, curves := calibration(s)
	for k, means := range curves {
		f.line("", k, means)
		f.scatter(names[k], k, means)
	}
	low, high := min(f.plot.X.Min, f.plot.Y.Min), max(f.plot.X.Max, f.plot.Y.Max)
	if high-low < 1e-6*math.Abs(high) { // One rate for all.
		low, high = min(0, 2*low), max(0, 2*high)
	}
	f.guide("perfect", plotter.XY{X: low, Y: low}, plotter.XY{X: high, Y: high})
	return f, nil
}

// residualTrend returns the mean Pearson residual in bins, at the scale of a row of the mean weight.
func residualTrend(ctx context.Context, s *score.Scored) (plotter.XYs, error) {
	residuals, err := s.PearsonResiduals(ctx)
	if err != nil {
		return nil, err
	}
	typical := floats.Sum(s.Weight) / float64(floats.Count(func(w float64) bool { return w > 0 }, s.Weight))
	return binned(s.Eta[0], s.Weight, 30, func(i int) plotter.XY {
		return plotter.XY{X: s.Eta[0][i], Y: residuals[i] * math.Sqrt(typical/s.Weight[i])}
	}), nil
}

// drawResiduals draws deviance residuals against the linear predictor, under the trend of Pearson's.
func drawResiduals(ctx context.Context, s *score.Scored) (*Figure, error) {
	if !hasOneMean(s.Model) {
		return nil, setting.Errorf("a multinomial model has no signed residuals; try {Options.Kind calibration}")
	}
	residuals, err := s.DevianceResiduals(ctx)
	if err != nil {
		return nil, err
	}
	trend, err := residualTrend(ctx, s)
	if err != nil {
		return nil, err
	}
	f := newFigure("Residuals for "+s.Model.Response.Label, "Linear predictor", "Deviance residual")
	f.scatterRows(s, s.Model.Classes, func(i int) plotter.XY { return plotter.XY{X: s.Eta[0][i], Y: residuals[i]} })
	f.guide("", plotter.XY{X: f.plot.X.Min}, plotter.XY{X: f.plot.X.Max})
	f.line("mean Pearson residual", 6, trend)
	return f, nil
}
