package chart

import (
	"fmt"
	"math"

	"gonum.org/v1/plot/plotter"

	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/score"
)

// againstRest returns a two-class model's rows, or those of each class of a multinomial one against
// the rest, with the log of its odds for eta.
func againstRest(s *score.Scored) (names []string, views []*score.Scored) {
	if hasOneMean(s.Model) {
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
		s.Model.ToMeans(p)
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
		return nil, setting.Errorf("this picture is for a model of classes; try {Options.Kind residuals}")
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
