// Package score applies a fitted model to a whole table: predictions, metrics and marginal effects.
// To score single rows in a service, package model is enough.
package score

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"sync"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/load"
	"github.com/glmx/glmx/internal/memory"
	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/model/family"
	"github.com/glmx/glmx/table"
)

// Options are for every function here. The zero value works.
type Options struct {
	// UnseenAsReference scores a level that the fit never saw as the reference level. Otherwise it is an error.
	UnseenAsReference bool
	// Threshold is the probability from which a binomial model predicts the positive class. Zero means 0.5.
	Threshold float64
	// Level asks [Predict] for intervals of the mean at this level, such as 0.95.
	Level float64
	// Family is needed to evaluate a model of a custom family, since a file cannot hold its loss.
	Family family.Family
}

// ErrNoCovariance says that a model lacks what intervals and tests need.
var ErrNoCovariance = fmt.Errorf("the model has no covariance matrix: fit it with no penalty, standard errors, and at most %d coefficients",
	model.MaxSavedCovariance)

// A scanner reads a model's inputs from a table, by name, as the fit read them.
type scanner struct {
	*load.Columns
	reader   table.Reader
	model    *model.Model
	options  Options
	requests []int         // For each input; nil if the rows are sparse.
	inputOf  map[int32]int // For each sparse index.
}

func open(ctx context.Context, m *model.Model, source table.Source, options Options) (*scanner, error) {
	if m == nil || source == nil || len(m.Intercept) == 0 {
		return nil, errors.New("scoring needs a fitted model and a source")
	}
	if !(options.Threshold >= 0 && options.Threshold <= 1 && options.Level >= 0 && options.Level < 1) {
		return nil, errors.New("the threshold and the level must be between 0 and 1")
	}
	reader, err := source.Open(ctx)
	if err != nil {
		return nil, err
	}
	s := &scanner{Columns: &load.Columns{Header: reader.Header()}, reader: reader, model: m, options: options}
	if err := s.request(); err != nil {
		return nil, errors.Join(err, reader.Close())
	}
	return s, nil
}

func (s *scanner) request() error {
	if s.Header.Sparse > 0 {
		s.inputOf = make(map[int32]int, len(s.model.Inputs))
	}
	for i, input := range s.model.Inputs {
		if s.inputOf == nil {
			k, err := s.Request(input.Name, input.Categorical())
			if s.requests = append(s.requests, k); err != nil {
				return fmt.Errorf("the model needs the column %s: %w", words.Quote(input.Name), err)
			}
		} else if index, err := strconv.ParseInt(input.Name, 10, 32); err == nil && s.model.Plain() {
			s.inputOf[int32(index)] = i
		} else {
			return fmt.Errorf("%s has sparse rows, and the model needs the column %s", s.Header.Name, words.Quote(input.Name))
		}
	}
	return nil
}

// A batch is the inputs of a chunk's rows, by input, and their linear predictors, by output.
type batch struct {
	rows   int
	inputs [][]float64 // Nil if the rows are sparse.
	eta    [][]float64 // NaN in a row that lacks a value.
	room   *[]float64

	unseen []table.Values // For each input that has a level that the fit never saw.
	faults []fault
}

// A fault is a row that has all its values and yet no prediction. It matters only if the row is used.
type fault struct {
	row     int
	explain func() error
}

// unseenLevel is the index of a level that the fit never saw.
const unseenLevel = -1

var roomPool = sync.Pool{New: func() any { return new([]float64) }}

// release lets another batch have the inputs' memory.
func (b *batch) release() {
	if b.room != nil {
		roomPool.Put(b.room)
	}
}

// row gathers one row's inputs into x.
func (b *batch) row(x []float64, i int) []float64 {
	for j, column := range b.inputs {
		x[j] = column[i]
	}
	return x
}

func (s *scanner) score(ctx context.Context, chunk *table.Chunk) (*batch, error) {
	m, b := s.model, &batch{rows: chunk.Rows}
	for _, intercept := range m.Intercept {
		b.eta = append(b.eta, slices.Repeat([]float64{intercept}, chunk.Rows))
	}
	if s.inputOf != nil {
		s.scoreSparse(b, chunk.Sparse)
		return b, nil
	}
	if err := s.readInputs(ctx, b, chunk); err != nil {
		return nil, err
	}
	x, eta := make([]float64, len(m.Inputs)), []float64(nil)
	for k := 0; s.model.Plain() && k < len(b.eta); k++ {
		for j, column := range b.inputs {
			linalg.Axpy(b.eta[k], m.Coef[k*len(x)+j], column)
		}
	}
	for i := range chunk.Rows {
		if !s.model.Plain() {
			eta = m.Linears(eta[:0], b.row(x, i))
			for k, v := range eta {
				b.eta[k][i] = v
			}
		}
		if v := b.eta[len(b.eta)-1][i]; math.IsNaN(v) || math.IsInf(v, 0) {
			if !slices.ContainsFunc(b.row(x, i), math.IsNaN) {
				row, unseen, locate := slices.Clone(x), b.unseen, chunk.Locate
				b.faults = append(b.faults, fault{chunk.First + i, func() error { return s.explain(row, unseen, i, locate(i)) }})
			}
			for k := range b.eta {
				b.eta[k][i] = math.NaN()
			}
		}
	}
	return b, nil
}

// explain says why the inputs x, from row i of a chunk, have no prediction.
func (s *scanner) explain(x []float64, unseen []table.Values, i int, place string) error {
	m := s.model
	for j, input := range m.Inputs {
		if input.Categorical() && x[j] == unseenLevel {
			level := unseen[j].Levels[unseen[j].Codes[i]]
			return fmt.Errorf("%s: column %s has the level %s, which the fit never saw; correct it, or pass --unseen reference; %s",
				place, words.Quote(input.Name), words.Quote(level), words.Suggest(level, input.Levels))
		}
	}
	for _, t := range m.Terms {
		if _, value := t.Entry(x, 0); math.IsNaN(value) || math.IsInf(value, 0) {
			return fmt.Errorf("%s: %s is %g; correct the row, or empty the cell", place, words.Quote(t.Label()), value)
		}
	}
	for _, e := range m.Offsets {
		if value := e.Eval(x); math.IsNaN(value) || math.IsInf(value, 0) {
			var names []string
			e.Inputs(func(i int) { names = append(names, m.Inputs[i].Name) })
			return fmt.Errorf("%s: the offset from %s is %g, as it is for an exposure of zero or less; correct the row, or empty the cell",
				place, words.List(names, 5), value)
		}
	}
	return fmt.Errorf("%s: the prediction overflows; check the row's values", place)
}

func (s *scanner) readInputs(ctx context.Context, b *batch, chunk *table.Chunk) error {
	b.room, b.inputs = roomPool.Get().(*[]float64), make([][]float64, len(s.requests))
	if !s.model.Plain() {
		b.unseen = make([]table.Values, len(s.requests))
	}
	*b.room = slices.Grow((*b.room)[:0], len(s.requests)*chunk.Rows)
	memory.PreferHugePages((*b.room)[:cap(*b.room)])
	return load.EachColumn(ctx, chunk, s.requests, func(j int, values table.Values) error {
		input, column := s.model.Inputs[j], (*b.room)[j*chunk.Rows:(j+1)*chunk.Rows]
		if b.inputs[j] = column; !input.Categorical() {
			copy(column, values.Numbers)
			return nil
		}
		indexOf := []float64{math.NaN()}
		for _, level := range values.Levels {
			index, seen := s.model.Level(j, level)
			if !seen && !s.options.UnseenAsReference {
				index = unseenLevel
			}
			indexOf = append(indexOf, float64(index))
		}
		for i, code := range values.Codes {
			column[i] = indexOf[code+1]
		}
		if slices.Contains(indexOf, unseenLevel) {
			b.unseen[j] = table.Values{Codes: slices.Clone(values.Codes), Levels: slices.Clone(values.Levels)}
		}
		return nil
	})
}

// scoreSparse ignores an index that the fit never saw, whose coefficient would be zero.
func (s *scanner) scoreSparse(b *batch, rows *table.SparseRows) {
	for i, to := range rows.Start[1:] {
		for at := rows.Start[i]; at < to; at++ {
			if j, known := s.inputOf[rows.Index[at]]; known {
				for k := range b.eta {
					b.eta[k][i] += s.model.Coef[k*len(s.model.Inputs)+j] * rows.Value[at]
				}
			}
		}
	}
}
