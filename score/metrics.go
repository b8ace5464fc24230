package score

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/infer"
	"github.com/glmx/glmx/internal/objective"
)

// Metrics say how well a model predicts. All are weighted. A nil one does not apply.
type Metrics struct {
	Rows         int      `json:"rows"`
	Dropped      int      `json:"dropped"`
	Unscored     int      `json:"unscored"` // As in [Scored].
	MeanDeviance *float64 `json:"mean_deviance"`
	RMSE         *float64 `json:"rmse"`
	MAE          *float64 `json:"mae"`

	Accuracy  *float64      `json:"accuracy"`
	LogLoss   *float64      `json:"log_loss"`
	AUC       *float64      `json:"auc"`
	Confusion [][]float64   `json:"confusion"` // Rows are the truth, and columns the prediction.
	PerClass  []ClassMetric `json:"per_class"`
}

// A ClassMetric describes one class. A ratio with nothing under it is zero, as in scikit-learn.
type ClassMetric struct {
	Name      string  `json:"name"`
	Precision float64 `json:"precision"`
	Recall    float64 `json:"recall"`
	F1        float64 `json:"f1"`
	Support   float64 `json:"support"`
}

func (s *Scored) byRow(ctx context.Context, q objective.Quantity) ([]float64, error) {
	f, err := s.family()
	if err != nil {
		return nil, err
	}
	be, err := backend.Open(backend.Go)
	if err != nil {
		return nil, err
	}
	return objective.OnEta(ctx, be, f, q, s.Eta, s.Y, s.Weight)
}

// DevianceResiduals returns each row's, for a model with one linear predictor.
func (s *Scored) DevianceResiduals(ctx context.Context) ([]float64, error) {
	residuals, err := s.byRow(ctx, objective.Loss)
	for i, loss := range residuals {
		residuals[i] = math.Copysign(math.Sqrt(2*max(loss, 0)), s.Y[i]-s.Model.Link.Mean(s.Eta[0][i]))
	}
	return residuals, err
}

// PearsonResiduals returns each row's, for a model with one linear predictor. Unlike deviance residuals,
// they average zero under a true model.
func (s *Scored) PearsonResiduals(ctx context.Context) ([]float64, error) {
	residuals, err := s.byRow(ctx, objective.Slope)
	if err != nil {
		return nil, err
	}
	curvatures, err := s.byRow(ctx, objective.Expected)
	if err != nil {
		return nil, err
	}
	if f, _ := s.family(); !f.LinearInY { // Its curvature in a row depends on y, and may be negative.
		floats.ScaleTo(curvatures, floats.Sum(curvatures)/floats.Sum(s.Weight), s.Weight)
	}
	for i, slope := range residuals {
		if slope != 0 {
			_, rising, _ := meanAndSlopes(s.Model.Link, s.Eta[0][i])
			residuals[i] = -slope / math.Copysign(math.Sqrt(curvatures[i]), rising)
		}
	}
	return residuals, nil
}

// Metrics summarizes the rows. Threshold is as in [Options].
func (s *Scored) Metrics(ctx context.Context, threshold float64) (*Metrics, error) {
	losses, err := s.byRow(ctx, objective.Loss)
	if err != nil {
		return nil, err
	}
	deviance := 2 * floats.Sum(losses)
	m := &Metrics{Dropped: s.Dropped, Unscored: s.Unscored}
	var total, squares, distances float64
	for i, w := range s.Weight {
		if w > 0 {
			m.Rows, total = m.Rows+1, total+w
			if s.Model.Classes == nil {
				residual := s.Y[i] - s.Model.Link.Mean(s.Eta[0][i])
				squares, distances = squares+w*residual*residual, distances+w*math.Abs(residual)
			}
		}
	}
	if m.MeanDeviance = infer.Number(deviance / total); s.Model.Classes == nil {
		m.RMSE, m.MAE = infer.Number(math.Sqrt(squares/total)), infer.Number(distances/total)
		return m, nil
	}
	m.LogLoss = infer.Number(deviance / total / 2)
	s.classify(m, cmp.Or(threshold, 0.5), total)
	if len(s.Model.Classes) == 2 {
		m.AUC = infer.Number(AUC(s.Ranking()))
	}
	return m, nil
}

func (s *Scored) classify(m *Metrics, threshold, total float64) {
	classes := s.Model.Classes
	m.Confusion = make([][]float64, len(classes))
	for k := range classes {
		m.Confusion[k] = make([]float64, len(classes))
	}
	predicted := make([]float64, len(classes))
	for i, w := range s.Weight {
		if w == 0 {
			continue
		}
		class := 0
		if len(s.Eta) == 1 && s.Model.Link.Mean(s.Eta[0][i]) >= threshold {
			class = 1
		}
		for k := 1; k < len(s.Eta); k++ {
			if s.Eta[k][i] > s.Eta[class][i] {
				class = k
			}
		}
		m.Confusion[int(s.Y[i])][class] += w
		predicted[class] += w
	}
	right := 0.0
	for k, name := range classes {
		hits, support := m.Confusion[k][k], floats.Sum(m.Confusion[k])
		right += hits
		m.PerClass = append(m.PerClass, ClassMetric{
			name, hits / cmp.Or(predicted[k], 1), hits / cmp.Or(support, 1), 2 * hits / cmp.Or(support+predicted[k], 1), support,
		})
	}
	m.Accuracy = infer.Number(right / total)
}

// A Cut is the weight of the positive and of the negative rows that score at least Linear.
type Cut struct{ Linear, Positive, Negative float64 }

// Ranking returns a cut at each distinct score of a two-class model, from the highest down. The
// ROC and precision-recall curves follow from it.
func (s *Scored) Ranking() []Cut {
	cuts := make([]Cut, 0, len(s.Y))
	for i, w := range s.Weight {
		if w > 0 {
			linear := s.Eta[len(s.Eta)-1][i]
			if len(s.Eta) > 1 {
				linear -= s.Eta[0][i]
			}
			cuts = append(cuts, Cut{linear, w * s.Y[i], w * (1 - s.Y[i])})
		}
	}
	slices.SortFunc(cuts, func(a, b Cut) int { return cmp.Compare(b.Linear, a.Linear) })
	merged, sum := cuts[:0], Cut{}
	for i, c := range cuts {
		if sum = (Cut{c.Linear, sum.Positive + c.Positive, sum.Negative + c.Negative}); i+1 == len(cuts) || cuts[i+1].Linear != c.Linear {
			merged = append(merged, sum)
		}
	}
	return merged
}

// AUC is the area under a ranking's ROC curve, by trapezoids, so that a tie counts a half.
func AUC(cuts []Cut) (sum float64) {
	var last Cut
	for _, c := range cuts {
		sum, last = sum+(c.Negative-last.Negative)*(c.Positive+last.Positive)/2, c
	}
	return sum / (last.Positive * last.Negative)
}
