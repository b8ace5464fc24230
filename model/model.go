// Package model scores, saves and loads fitted models. It needs only the standard library, so a
// service that imports it builds without cgo.
package model

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/glmx/glmx/model/link"
	"github.com/glmx/glmx/model/term"
)

// A Model is a fitted generalized linear model. Its methods are safe from many goroutines.
// After changing any field but the values in Intercept and Coef, call [Model.Prepare].
type Model struct {
	Family string
	Link   link.Link
	Power  float64 // Tweedie's.
	Theta  float64 // The negative binomial's shape.

	// Classes are those of a binomial model, negative then positive, or of a multinomial one.
	Classes  []string
	Response Response

	// Inputs are the raw values that scoring takes, in order.
	Inputs []term.Input
	// Missing are the further texts and numbers that marked a gap in the fit's file. Package score heeds them in any file.
	Missing []string
	// Raw is set in a model of table.Slices whose rows are not just the inputs. Scoring then takes those rows.
	Raw *RawRow
	// Sparse says that the model was fitted on sparse rows. Its inputs are named by their indices,
	// and those of any offset follow them.
	Sparse bool
	// Terms turn the inputs into columns.
	Terms []term.Term
	// Offsets are added to the linear predictor.
	Offsets []term.Expr

	// Intercept has one value, or one for each class of a multinomial model.
	Intercept   []float64
	NoIntercept bool
	// Coef has a value for each column, in the data's units; for a multinomial model, all those
	// of one class and then the next. A column that earlier ones determine has zero.
	Coef []float64

	// Dependence is set if the fit left some coefficients undetermined, and with them some rows.
	Dependence *Dependence
	// Side is 1 if the mean leaves its range where the linear predictor is below zero, and -1 if it does above.
	Side float64

	// CovarianceRoot is a matrix R for which RᵀR is the covariance of the estimates, taken in the
	// order of Summary.Coefficients. Each row leaves out its trailing zeros. It is nil when there
	// are no standard errors, or more than [MaxSavedCovariance] coefficients.
	CovarianceRoot [][]float64
	// Subtracted counts the last rows of CovarianceRoot that take from the covariance, and do not add
	// to it, as the overlap of two ways of clustering does.
	Subtracted int
	Summary    *Summary
	// Validation is the curve on which cross-validation chose the penalty.
	Validation *Validation
	// Sketch identifies the rows of the fit, for train.Compare.
	Sketch *Sketch

	// Recipe holds the settings of the fit, for train.ConfigOf. Scoring does not use it.
	Recipe json.RawMessage

	widths   []int // Of each term.
	plain    bool  // Column j is input j.
	direct   bool  // And every row's linear predictor is just a dot product.
	levels   []levelIndex
	outcome  Outcome
	binomial bool
	ready    bool
}

// MaxSavedCovariance is the most coefficients for which a model keeps their covariance.
const MaxSavedCovariance = 2000

// A Response says how the labelled rows were read, so that evaluation reads others alike.
type Response struct {
	Label   string   `json:"label"`
	Columns []string `json:"columns"` // The inputs of Value and Trials.
	// Value is nil when the response is the classes in Columns[0].
	Value  *term.Expr `json:"value,omitempty"`
	Trials *term.Expr `json:"trials,omitempty"`

	OneVsRest    bool      `json:"one_vs_rest,omitempty"` // Every value but Classes[1] is negative.
	Selected     bool      `json:"selected,omitempty"`    // Rows of other classes are left out.
	Weights      string    `json:"weights,omitempty"`
	Freq         string    `json:"freq,omitempty"`
	ClassWeights []float64 `json:"class_weights,omitempty"`
}

// ByInput returns the model that takes a value for each input, even if this one takes raw rows.
func (m *Model) ByInput() *Model {
	if m.Raw == nil {
		return m
	}
	own := *m
	own.Raw = nil
	return &own
}

// Plain reports whether the columns are just the inputs, in order, with no offset.
func (m *Model) Plain() bool { return m.plain }

// Outputs is the number of linear predictors.
func (m *Model) Outputs() int { return len(m.Intercept) }

// ColumnNames names the columns that the terms expand to, in the order of Coef.
func (m *Model) ColumnNames() []string {
	var names []string
	for _, t := range m.Terms {
		for column := range t.Width() {
			names = append(names, t.ColumnName(m.Inputs, column))
		}
	}
	return names
}

// Prepare checks that the fields agree, and readies the model for scoring. Fitted and loaded
// models are already prepared.
func (m *Model) Prepare() error {
	m.ready = false
	if err := m.check(); err != nil {
		return err
	}
	m.widths, m.plain = make([]int, len(m.Terms)), len(m.Terms) == len(m.Inputs) && len(m.Offsets) == 0
	for j, t := range m.Terms {
		input, plain := t.PlainInput()
		m.plain = m.plain && plain && input == j
		m.widths[j] = t.Width()
	}
	m.indexLevels()
	m.outcome = m.Outcome()
	// A custom family's mean is a probability too, if its link keeps it between 0 and 1.
	m.binomial = m.outcome == OutcomeProbability || m.outcome == OutcomeMean && m.Link != link.Log && !m.Link.HasUnits()
	m.direct, m.ready = m.plain && m.Outputs() == 1 && m.Raw == nil && m.Dependence == nil, true
	return nil
}

func (m *Model) check() error {
	if err := m.Link.Check(); err != nil {
		return err
	}
	outputs := len(m.MeanClasses())
	if len(m.Intercept) != outputs || outputs == 0 || m.Classes != nil && len(m.Classes) != max(2, outputs) {
		return fmt.Errorf("%d intercepts and %d classes do not suit a %s model", len(m.Intercept), len(m.Classes), m.Family)
	}
	columns := 0
	for _, t := range m.Terms {
		if err := t.Check(m.Inputs); err != nil {
			return err
		}
		columns += t.Width()
	}
	if len(m.Coef) != outputs*columns || columns > term.MaxColumns {
		return fmt.Errorf("there are %d coefficients for %d columns", len(m.Coef), outputs*columns)
	}
	for i := range m.Offsets {
		if err := m.Offsets[i].Check(m.Inputs); err != nil {
			return err
		}
	}
	if m.Dependence != nil && len(m.Dependence.Coef) != columns {
		return errors.New("the dependence does not match the columns")
	}
	return errors.Join(m.checkResponse(), m.checkSummary(columns), m.checkRaw())
}

func (m *Model) checkResponse() error {
	r := &m.Response
	for _, e := range []*term.Expr{r.Value, r.Trials} {
		if e != nil {
			if err := e.Check(make([]term.Input, len(r.Columns))); err != nil {
				return err
			}
		}
	}
	if r.ClassWeights != nil && len(r.ClassWeights) != len(m.Classes) {
		return errors.New("the class weights do not match the classes")
	}
	return nil
}

func (m *Model) checkSummary(columns int) error {
	if !m.NoIntercept {
		columns++
	}
	listed := 0
	if m.Summary != nil {
		if listed = len(m.Summary.Coefficients); listed != columns*m.Outputs() && listed != columns*(m.Outputs()-1) {
			return errors.New("the summary does not match the coefficients")
		}
	}
	if m.Subtracted < 0 || m.Subtracted > len(m.CovarianceRoot) || m.Sketch != nil && !m.Sketch.fits(columns) {
		return errors.New("the covariance or the sketch does not match the coefficients")
	}
	for _, row := range m.CovarianceRoot {
		if len(row) > listed {
			return errors.New("the covariance does not match the coefficients")
		}
	}
	return nil
}
