package score

import (
	"context"
	"fmt"
	"math"

	"github.com/glmx/glmx/internal/gather"
	"github.com/glmx/glmx/internal/likelihood"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/model/family"
	"github.com/glmx/glmx/table"
)

// Scored is a model's linear predictors on labelled rows.
type Scored struct {
	Model  *model.Model  // It takes a value for each input.
	Family family.Family // Needed only if it is a custom one.
	Eta    [][]float64   // For each output, a value for each row.
	Y      []float64     // The response: a number, a proportion, or the index of a class.
	Weight []float64     // Zero for a row that is left out.
	// Inputs holds, for those of the model's inputs that were asked for, a value for each row.
	Inputs   map[int][]float64
	Dropped  int // Rows that lack a value.
	Unscored int // Rows that the fit does not determine, or whose mean it puts outside its range.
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
	return read(ctx, m, source, options, inputs, (*scanner).labelledBy)
}

// A labelling reads the labels once the scan has ended. Gap marks the rows that lack a predictor.
type labelling func(c *gather.Columns, gap []bool) (*gather.Labels, error)

// A labelPlan asks the scanner for the columns that its labelling will need.
type labelPlan func(*scanner, model.Response, *likelihood.Likelihood) (labelling, error)

func (s *scanner) labelledBy(r model.Response, f *likelihood.Likelihood) (labelling, error) {
	labeller, err := gather.NewLabeller(&s.Selection, r, s.model.Classes, f, r.Value == nil)
	if err != nil {
		return nil, err
	}
	return labeller.Read, nil
}

func read(ctx context.Context, m *model.Model, source table.Source, options Options, inputs []int, plan labelPlan) (*Scored, error) {
	s, err := open(ctx, m, source, options)
	if err != nil {
		return nil, err
	}
	defer s.reader.Close()
	scored := &Scored{Model: s.model, Family: options.Family, Eta: make([][]float64, m.Outputs()), Inputs: map[int][]float64{}}
	f, err := scored.family()
	if err != nil {
		f = anyNumber // Enough to read the labels.
	}
	for _, j := range inputs {
		if j < s.sparse || j >= len(m.Inputs) {
			return nil, fmt.Errorf("%s has no dense input %d", s.Header.Name, j)
		}
		scored.Inputs[j] = nil
	}
	label, err := plan(s, m.Response, f)
	if err != nil {
		return nil, err
	}
	var remarks []remark
	kept := s.Gather(s.Header.Rows)
	err = s.reader.Scan(ctx, s.Query, func(chunk *table.Chunk) (func() error, error) {
		b, err := s.score(ctx, chunk)
		if err != nil {
			return nil, err
		}
		commit, err := kept.Visit(ctx, chunk)
		return func() error {
			defer b.release()
			remarks = append(remarks, b.remarks...)
			for k := range scored.Eta {
				scored.Eta[k] = append(scored.Eta[k], b.eta[k]...)
			}
			for j, values := range scored.Inputs {
				scored.Inputs[j] = append(values, b.inputs[j-s.sparse]...)
			}
			return commit()
		}, err
	})
	if err != nil {
		return nil, err
	} else if kept.Rows == 0 {
		return nil, fmt.Errorf("%s has no rows", s.Header.Name)
	}
	if err := s.weigh(scored, kept, label, remarks); err != nil {
		return nil, err
	}
	return scored, nil
}

// weigh labels the rows, and then deals with the remarks about those that are used.
func (s *scanner) weigh(scored *Scored, kept *gather.Columns, label labelling, remarks []remark) error {
	gap := make([]bool, kept.Rows)
	for i, eta := range scored.Eta[0] {
		gap[i] = math.IsNaN(eta)
	}
	for _, r := range remarks {
		gap[r.row] = false
	}
	labels, err := label(kept, gap)
	if err != nil {
		return err
	}
	var counts remarkCounts
	for _, r := range remarks {
		switch {
		case labels.Weight[r.row] == 0:
		case r.kind == fault:
			return r.explain()
		case r.kind == asReference:
			counts[r.kind]++
		default:
			labels.Weight[r.row] = 0
			counts[r.kind]++
		}
	}
	counts.report(s.options)
	scored.Y, scored.Weight, scored.Dropped, scored.Unscored = labels.Y, labels.Weight, labels.Count.Dropped, counts[undetermined]+counts[outOfRange]
	if scored.Unscored == labels.Count.Used {
		return fmt.Errorf("%s has no row that the model can predict; use rows like those of the fit", s.Header.Name)
	}
	return nil
}

func (s *Scored) family() (*likelihood.Likelihood, error) {
	m := s.Model
	f, err := family.Named(m.Family, family.Parameters{Link: m.Link, Power: m.Power, Theta: m.Theta})
	if err != nil {
		if f = s.Family; f.Name() != m.Family {
			return nil, fmt.Errorf("the model's family %q is not built in, so its deviance needs Go: pass it in score.Options", m.Family)
		}
	}
	return f.Likelihood().Of(m.Classes), nil
}

// anyNumber reads the response of a family that is not known.
var anyNumber = &likelihood.Likelihood{Response: likelihood.Response{Support: likelihood.Range(family.Real)}}
