package score

import (
	"context"
	"fmt"
	"math"

	"github.com/glmx/glmx/internal/load"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/model/family"
	"github.com/glmx/glmx/table"
)

// Scored is a model's linear predictors on labelled rows.
type Scored struct {
	Model  *model.Model
	Family family.Family // Needed only if it is a custom one.
	Eta    [][]float64   // For each output, a value for each row.
	Y      []float64     // The response: a number, a proportion, or the index of a class.
	Weight []float64     // Zero for a row that is left out.
	// Inputs holds, for those of the model's inputs that were asked for, a value for each row.
	Inputs  map[int][]float64
	Dropped int // Rows that lack a value.
}

// Evaluate scores the model on labelled rows, which are read and weighted as those of the fit were.
func Evaluate(ctx context.Context, m *model.Model, source table.Source, options Options) (*Metrics, error) {
	scored, err := Read(ctx, m, source, options)
	if err != nil {
		return nil, err
	}
	return scored.Metrics(ctx, options.Threshold)
}

// Read scores labelled rows, and keeps the model's inputs at the given indices.
func Read(ctx context.Context, m *model.Model, source table.Source, options Options, inputs ...int) (*Scored, error) {
	s, err := open(ctx, m, source, options)
	if err != nil {
		return nil, err
	}
	defer s.reader.Close()
	scored := &Scored{Model: m, Family: options.Family, Eta: make([][]float64, m.Outputs()), Inputs: map[int][]float64{}}
	f, err := scored.family()
	if err != nil {
		f = family.Spec{Name: m.Family, Support: family.Real} // Enough to read the labels.
	}
	for _, j := range inputs {
		if j < 0 || j >= len(s.requests) {
			return nil, fmt.Errorf("%s has no dense input %d", s.Header.Name, j)
		}
		scored.Inputs[j] = nil
	}
	labeller, err := load.NewLabeller(s.Columns, m, f, m.Response.Value == nil)
	if err != nil {
		return nil, err
	}
	var faults []fault
	err = s.reader.Scan(ctx, s.Query, func(chunk *table.Chunk) (func() error, error) {
		b, err := s.score(ctx, chunk)
		if err != nil {
			return nil, err
		}
		commit, err := s.Visit(ctx, chunk)
		return func() error {
			defer b.release()
			faults = append(faults, b.faults...)
			for k := range scored.Eta {
				scored.Eta[k] = append(scored.Eta[k], b.eta[k]...)
			}
			for j, values := range scored.Inputs {
				scored.Inputs[j] = append(values, b.inputs[j]...)
			}
			return commit()
		}, err
	})
	if err != nil {
		return nil, err
	} else if s.Rows == 0 {
		return nil, fmt.Errorf("%s has no rows", s.Header.Name)
	}
	gap := make([]bool, s.Rows)
	for i, eta := range scored.Eta[0] {
		gap[i] = math.IsNaN(eta)
	}
	for _, f := range faults {
		gap[f.row] = false
	}
	labels, err := labeller.Read(gap)
	if err != nil {
		return nil, err
	}
	for _, f := range faults {
		if labels.Weight[f.row] > 0 {
			return nil, f.explain()
		}
	}
	scored.Y, scored.Weight, scored.Dropped = labels.Y, labels.Weight, labels.Count.Dropped
	return scored, nil
}

func (s *Scored) family() (family.Spec, error) {
	m := s.Model
	if f := s.Family.Spec(); f.Custom && f.Name == m.Family {
		return f, nil
	}
	f, err := family.Named(m.Family, family.Parameters{Link: m.Link, Power: m.Power, Theta: m.Theta})
	if err != nil {
		return family.Spec{}, fmt.Errorf("the model's family %q is not built in, so its deviance needs Go: pass it in score.Options", m.Family)
	}
	return f.Spec(), nil
}
