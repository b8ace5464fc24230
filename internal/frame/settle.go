package frame

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/glmx/glmx/internal/basis"
	"github.com/glmx/glmx/internal/formula"
	"github.com/glmx/glmx/internal/gather"
	"github.com/glmx/glmx/internal/reduce"
	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/model/term"
)

// A Frame is all that it takes to encode any part of the rows alike. It is plain data, and does not change once it is made.
type Frame struct {
	Model    *model.Model // With no coefficients yet.
	Editing  Editing
	Clusters []model.Cluster
	Groups   [][]string // Of each way of clustering.
	Count    model.Rows
	Notes    []string
}

func (f *Frame) note(format string, args ...any) {
	f.Notes = append(f.Notes, fmt.Sprintf(format, args...))
}

func (f *Frame) survey(ctx context.Context, rows Rows) (*survey, error) {
	return reduce.Ask[*survey](ctx, rows, surveying{f.Editing})
}

// Settle learns the frame from surveys of the rows.
func (p *Plan) Settle(ctx context.Context, rows Rows) (*Frame, error) {
	f := &Frame{Model: new(p.skeleton), Editing: Editing{Dropped: make([][]string, len(p.Parsed.Terms))}}
	s, err := f.survey(ctx, rows)
	switch {
	case err != nil:
		return nil, err
	case s.Rows == 0:
		return nil, fmt.Errorf("%s has no rows", p.Header.Name)
	}
	if err := p.settleClasses(f.Model, s); err != nil {
		return nil, err
	} else if s.Count.Used == 0 {
		return nil, gather.NoRows(p.Header.Name, s.Gaps)
	} else if s.Count.Dropped > 0 {
		f.note("dropped %s with a missing value%s", words.Count(s.Count.Dropped, "row"), gather.Emptiest(s.Gaps))
	}
	if s, err = p.settleSpellings(ctx, f, s, rows); err != nil {
		return nil, err
	}
	for i, in := range p.inputs {
		if in.factor && !in.declared {
			if err := p.checkLevels(in, s.Levels[i], s.Strays[i]); err != nil {
				return nil, err
			}
		}
	}
	seen := s.Levels
	if s, err = p.separateLevels(ctx, f, s, rows); err != nil {
		return nil, err
	}
	if err := p.weighClasses(f.Model, s); err != nil {
		return nil, err
	}
	f.Count, f.Model.Inputs = s.Count, make([]term.Input, len(p.inputs))
	for i, in := range p.inputs {
		own := &f.Model.Inputs[i]
		own.Name = in.name
		if !in.factor {
			own.Indicator = in.column != 0 && s.Varied[i] == 0
			continue
		}
		if own.Levels, err = f.settleLevels(in, s.Levels[i]); err != nil {
			return nil, err
		}
		own.Spellings = spellingsOf(s.Levels[i], s.Spellings, f.Editing.Synonyms[in.name])
		if len(seen[i]) > len(own.Levels) {
			own.Separated = slices.DeleteFunc(sortedLevels(seen[i]), func(level string) bool { return s.Levels[i][level] > 0 })
		}
	}
	for k, groups := range s.Clusters {
		f.Clusters = append(f.Clusters, model.Cluster{Name: p.Clusters[k], Count: len(groups)})
		f.Groups = append(f.Groups, slices.Sorted(maps.Keys(groups)))
	}
	return f, p.settleTerms(ctx, f, rows)
}

// settleTerms gives each factor its columns, and each basis its polynomials.
func (p *Plan) settleTerms(ctx context.Context, f *Frame, rows Rows) (err error) {
	bases, terms := map[int]*term.Basis{}, slices.Clone(p.skeleton.Terms)
	for t, variables := range p.Parsed.Terms {
		terms[t] = slices.Clone(terms[t])
		for i, v := range variables {
			part := &terms[t][i]
			if part.Factor != nil {
				part.Factor = new(*part.Factor)
				if !p.keepsAll[t][i] {
					part.Factor.First = 1
				}
				part.Factor.Width = len(f.Model.Inputs[part.Factor.Input].Levels) - part.Factor.First
			}
			if p.Parsed.Variables[v].Basis == formula.NoBasis {
				continue
			}
			if bases[v] == nil {
				bases[v], err = basis.Learn(part, p.Parsed.Variables[v].Basis, func(probe basis.Probe) (*basis.Summary, error) {
					return reduce.Ask[*basis.Summary](ctx, rows, probing{f.Editing, t, i, probe})
				})
				if err != nil {
					return err
				}
			}
			part.Basis = bases[v]
		}
	}
	f.Model.Terms = terms
	return nil
}
