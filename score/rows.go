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

	"github.com/glmx/glmx/internal/cell"
	"github.com/glmx/glmx/internal/gather"
	"github.com/glmx/glmx/internal/infer"
	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/memory"
	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/model/family"
	"github.com/glmx/glmx/model/term"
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
	// Note, if not nil, is told how many rows had no prediction, or were taken as the reference, and why.
	Note func(string)
}

func (o Options) note(format string, args ...any) {
	if o.Note != nil {
		o.Note(fmt.Sprintf(format, args...))
	}
}

// ErrNoCovariance says that a model lacks what intervals and tests need.
var ErrNoCovariance = infer.ErrNoCovariance

// A scanner reads a model's inputs from a table, by name, as the fit read them.
type scanner struct {
	gather.Selection
	reader   table.Reader
	model    *model.Model
	options  Options
	sparse   int           // So many of the inputs are the indices of sparse rows.
	requests []int         // For each of the others.
	inputOf  map[int32]int // For each sparse index.
}

func open(ctx context.Context, m *model.Model, source table.Source, options Options) (*scanner, error) {
	if m == nil || source == nil || len(m.Intercept) == 0 {
		return nil, errors.New("scoring needs a fitted model and a source")
	}
	if !(options.Threshold >= 0 && options.Threshold <= 1 && options.Level >= 0 && options.Level < 1) {
		return nil, errors.New("the threshold and the level must be between 0 and 1")
	}
	reader, err := gather.AsFitted(source, m).Open(ctx)
	if err != nil {
		return nil, err
	}
	s := &scanner{Selection: gather.Selection{Header: reader.Header()}, reader: reader, model: m.ByInput(), options: options}
	if err := s.request(); err != nil {
		return nil, errors.Join(err, reader.Close())
	}
	return s, nil
}

func (s *scanner) request() error {
	m := s.model
	if s.Header.Sparse > 0 {
		s.sparse, s.inputOf = len(m.Inputs), make(map[int32]int, len(m.Inputs))
		if m.Sparse {
			s.sparse = len(m.Terms)
		}
	}
	for i, input := range m.Inputs {
		if i >= s.sparse {
			k, err := s.Request(input.Name, input.Categorical())
			if s.requests = append(s.requests, k); err != nil {
				return fmt.Errorf("the model needs the column %s: %w", words.Quote(input.Name), err)
			}
		} else if index, err := strconv.ParseInt(input.Name, 10, 32); err == nil && (m.Plain() || m.Sparse) {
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
	inputs [][]float64 // Those that are not sparse.
	eta    [][]float64 // NaN in a row that lacks a value.
	room   *[]float64

	unseen  []table.Values // For each input that has a level that the fit never saw.
	remarks []remark
}

// The indices of levels that are not in the model.
const (
	unseenLevel    = -1
	separatedLevel = -2
)

var roomPool = sync.Pool{New: func() any { return new([]float64) }}

// release lets another batch have the inputs' memory.
func (b *batch) release() { roomPool.Put(b.room) }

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
	if err := s.readInputs(ctx, b, chunk); err != nil {
		return nil, err
	}
	if s.inputOf != nil {
		s.scoreSparse(b, chunk)
		return b, nil
	}
	taken := s.resolveUnseen(b)
	x, eta, byColumn := make([]float64, len(m.Inputs)), []float64(nil), m.Plain() && m.Dependence == nil
	for k := 0; byColumn && k < len(b.eta); k++ {
		for j, column := range b.inputs {
			linalg.Axpy(b.eta[k], m.Coef[k*len(x)+j], column)
		}
	}
	for i := range chunk.Rows {
		if !byColumn {
			eta = m.Linears(eta[:0], b.row(x, i))
			for k, v := range eta {
				b.eta[k][i] = v
			}
		}
		if !b.isInRange(i, m.Side) {
			if b.blank(i); !slices.ContainsFunc(b.row(x, i), math.IsNaN) {
				b.remarks = append(b.remarks, s.diagnose(x, b.unseen, chunk, i))
			}
		} else if taken[i] {
			b.remarks = append(b.remarks, remark{row: chunk.First + i, kind: asReference})
		}
	}
	return b, nil
}

func (b *batch) isInRange(row int, side float64) bool {
	for _, eta := range b.eta {
		if !(math.Abs(eta[row]) <= math.MaxFloat64 && side*eta[row] >= 0) {
			return false
		}
	}
	return true
}

func (b *batch) blank(row int) {
	for _, eta := range b.eta {
		eta[row] = math.NaN()
	}
}

// resolveUnseen takes the levels that the fit never saw as the reference, if that was asked for, and marks their rows.
func (s *scanner) resolveUnseen(b *batch) []bool {
	taken := make([]bool, b.rows)
	for j, values := range b.unseen {
		if values.Codes == nil || !s.options.UnseenAsReference {
			continue
		}
		for i, level := range b.inputs[j] {
			if level == unseenLevel {
				b.inputs[j][i], taken[i] = 0, true
			}
		}
	}
	return taken
}

func (s *scanner) readInputs(ctx context.Context, b *batch, chunk *table.Chunk) error {
	b.room, b.inputs = roomPool.Get().(*[]float64), make([][]float64, len(s.requests))
	if !s.model.Plain() {
		b.unseen = make([]table.Values, len(s.requests))
	}
	*b.room = slices.Grow((*b.room)[:0], len(s.requests)*chunk.Rows)
	memory.PreferHugePages((*b.room)[:cap(*b.room)])
	return gather.EachColumn(ctx, chunk, s.requests, func(j int, values table.Values) error {
		input, column := s.model.Inputs[s.sparse+j], (*b.room)[j*chunk.Rows:(j+1)*chunk.Rows]
		if b.inputs[j] = column; !input.Categorical() {
			copy(column, values.Numbers)
			return nil
		}
		indexOf, separated := []float64{math.NaN()}, term.IndexLevels(input.Separated)
		for _, level := range values.Levels {
			if index, seen := s.model.Level(j, level); seen {
				indexOf = append(indexOf, float64(index))
			} else if cell.GapCode(level) && cell.Numeric(input.Levels[0]) { // These few rows may have had no number to show that.
				indexOf = append(indexOf, math.NaN())
			} else if _, dropped := separated.Find(level); dropped {
				indexOf = append(indexOf, separatedLevel)
			} else {
				indexOf = append(indexOf, unseenLevel)
			}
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
