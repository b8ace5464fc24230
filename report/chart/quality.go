package chart

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/plot/plotter"

	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/score"
)

// againstRest returns a two-class model's rows, or those of each class of a multinomial one against
// the rest, with the log of its odds for eta.
func againstRest(s *score.Scored) (names []string, views []*score.Scored) {
	if !s.Model.Multinomial() {
		return []string{"model"}, []*score.Scored{s}
	}
	names = s.Model.Classes[:min(len(s.Model.Classes), len(palette))]
	binary := &model.Model{Link: "logit"}
	for range names {
		views = append(views, &score.Scored{Model: binary, Eta: [][]float64{make([]float64, len(s.Y))}, Y: make([]float64, len(s.Y)), Weight: s.Weight})
	}
	p := make([]float64, len(s.Eta))
	for i, y := range s.Y {
		for k := range p {
			p[k] = s.Eta[k][i]
		}
		model.Softmax(p)
		for k, view := range views {
			if view.Eta[0][i] = binary.Link.Eta(p[k]); int(y) == k {
				view.Y[i] = 1
			}
		}
	}
	return names, views
}

// rankingCurves draws a curve for each class, through the points that are far enough apart to see.
func (f *Figure) rankingCurves(s *score.Scored, at func(cut, all score.Cut) plotter.XY, label func(name string, cuts []score.Cut) string) (*Figure, error) {
	if s.Model.Classes == nil {
		return nil, errors.New("this picture is for a model of classes; try --kind residuals")
	}
	names, views := againstRest(s)
	for k, view := range views {
		cuts := view.Ranking()
		var points plotter.XYs
		for i, cut := range append([]score.Cut{{}}, cuts...) {
			p, last := at(cut, cuts[len(cuts)-1]), len(points)-1
			if last < 0 || i == len(cuts) || !(math.Abs(p.X-points[last].X)+math.Abs(p.Y-points[last].Y) < 0.002) {
				points = append(points, p)
			}
		}
		f.line(label(names[k], cuts), k, points)
	}
	f.plot.X.Min, f.plot.X.Max, f.plot.Y.Min, f.plot.Y.Max = -0.01, 1.01, -0.01, 1.01
	return f, nil
}

// drawROC draws the true positive rate against the false positive rate.
func drawROC(s *score.Scored) (*Figure, error) {
	f := newFigure("ROC curve for "+s.Model.Response.Label, "False positive rate", "True positive rate")
	f.guide("chance", plotter.XY{}, plotter.XY{X: 1, Y: 1})
	return f.rankingCurves(s,
		func(cut, all score.Cut) plotter.XY {
			return plotter.XY{X: cut.Negative / all.Negative, Y: cut.Positive / all.Positive}
		},
		func(name string, cuts []score.Cut) string { return fmt.Sprintf("%s, AUC %.3f", name, score.AUC(cuts)) })
}

// drawPrecisionRecall draws precision against recall.
func drawPrecisionRecall(s *score.Scored) (*Figure, error) {
	return newFigure("Precision and recall for "+s.Model.Response.Label, "Recall", "Precision").rankingCurves(s,
		func(cut, all score.Cut) plotter.XY {
			return plotter.XY{X: cut.Positive / all.Positive, Y: cut.Positive / (cut.Positive + cut.Negative)}
		},
		func(name string, _ []score.Cut) string { return name })
}

// binned returns the weighted means of x and y in runs of rows that are sorted by eta.
func binned(s *score.Scored, most int, x, y func(row int) float64) (means plotter.XYs) {
	type ranked struct {
		eta float64
		row int
	}
	var rows []ranked
	for i, w := range s.Weight {
		if w > 0 {
			rows = append(rows, ranked{s.Eta[0][i], i})
		}
	}
	slices.SortFunc(rows, func(a, b ranked) int { return cmp.Compare(a.eta, b.eta) })
	bins := min(most, max(2, int(math.Sqrt(float64(len(rows)))/2)))
	var sum plotter.XY
	total := 0.0
	for k, r := range rows {
		w := s.Weight[r.row]
		sum, total = plotter.XY{X: sum.X + w*x(r.row), Y: sum.Y + w*y(r.row)}, total+w
		// Rows that tie stay together, since their order is only that of the file.
		if k+1 == len(rows) || (k+1)*bins >= (len(means)+1)*len(rows) && rows[k+1].eta != r.eta {
			means, sum, total = append(means, plotter.XY{X: sum.X / total, Y: sum.Y / total}), plotter.XY{}, 0
		}
	}
	return means
}

// drawCalibration draws the mean response against the mean prediction, in bins of equal size.
func drawCalibration(s *score.Scored) (*Figure, error) {
	f := newFigure("Calibration for "+s.Model.Response.Label, "Mean prediction", "Mean response")
	names, views := againstRest(s)
	for k, view := range views {
		means := binned(view, 15, func(i int) float64 { return view.Model.Link.Mean(view.Eta[0][i]) }, func(i int) float64 { return view.Y[i] })
		f.line("", k, means)
		f.scatter(names[k], k, means)
	}
	low, high := min(f.plot.X.Min, f.plot.Y.Min), max(f.plot.X.Max, f.plot.Y.Max)
	f.guide("perfect", plotter.XY{X: low, Y: low}, plotter.XY{X: high, Y: high})
	return f, nil
}

// drawResiduals draws deviance residuals against the linear predictor, with their means in bins.
func drawResiduals(ctx context.Context, s *score.Scored) (*Figure, error) {
	if s.Model.Multinomial() {
		return nil, errors.New("a multinomial model has no signed residuals; try --kind calibration")
	}
	residuals, err := s.DevianceResiduals(ctx)
	if err != nil {
		return nil, err
	}
	f := newFigure("Residuals for "+s.Model.Response.Label, "Linear predictor", "Deviance residual")
	for group, rows := range shownRows(s) {
		var points plotter.XYs
		for _, i := range rows {
			points = append(points, plotter.XY{X: s.Eta[0][i], Y: residuals[i]})
		}
		f.scatter(groupName(s, group), group, points)
	}
	f.guide("", plotter.XY{X: f.plot.X.Min}, plotter.XY{X: f.plot.X.Max})
	f.line("binned mean", 6, binned(s, 30, func(i int) float64 { return s.Eta[0][i] }, func(i int) float64 { return residuals[i] }))
	return f, nil
}
