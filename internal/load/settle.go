package load

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/glmx/glmx/internal/formula"
	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/model/term"
)

// settled is all that it takes to finish any part of the rows alike.
type settled struct {
	How      labelling
	Clusters [][]string // By way of clustering.
	Shifts   []float64  // Nil lets the part choose.
}

// settle completes the model, but for its coefficients, from surveys of the rows.
func (l *loader) settle(ctx context.Context, d *Data, ask surveyor) (*settled, error) {
	how := labelling{Dropped: make([][]string, len(l.formula.Terms))}
	s, err := ask(ctx, inquiry{How: how})
	switch {
	case err != nil:
		return nil, err
	case s.Rows == 0:
		return nil, fmt.Errorf("%s has no rows", l.Header.Name)
	}
	if err := l.settleClasses(s); err != nil {
		return nil, err
	} else if s.Count.Used == 0 {
		return nil, noRows(l.Header.Name, s.Gaps)
	} else if s.Count.Dropped > 0 {
		d.note("dropped %s with a missing value%s", words.Count(s.Count.Dropped, "row"), emptiest(s.Gaps))
	}
	if s, err = l.settleSpellings(ctx, d, s, &how, ask); err != nil {
		return nil, err
	}
	for i, in := range l.inputs {
		if in.factor && !in.declared {
			if err := l.checkLevels(in, s.Levels[i], s.Strays[i]); err != nil {
				return nil, err
			}
		}
	}
	seen := s.Levels
	if s, err = l.separateLevels(ctx, d, s, how, ask); err != nil {
		return nil, err
	}
	if err := l.weighClasses(s); err != nil {
		return nil, err
	}
	l.model.Inputs = make([]term.Input, len(l.inputs))
	for i, in := range l.inputs {
		own := &l.model.Inputs[i]
		own.Name = in.name
		if !in.factor {
			own.Indicator = in.values != nil && s.Varied[i] == 0
			continue
		}
		if own.Levels, err = settleLevels(d, in, s.Levels[i]); err != nil {
			return nil, err
		}
		own.Spellings = spellingsOf(s.Levels[i], s.Spellings, how.Synonyms[in.name])
		if len(seen[i]) > len(own.Levels) {
			own.Separated = slices.DeleteFunc(sortedLevels(seen[i]), func(level string) bool { return s.Levels[i][level] > 0 })
		}
	}
	if err := l.settleParts(ctx, how, ask); err != nil {
		return nil, err
	}
	d.Count, how.Model = s.Count, l.model
	result := &settled{How: how}
	for k, groups := range s.Clusters {
		d.Clusters = append(d.Clusters, model.Cluster{Name: l.Clusters[k], Count: len(groups)})
		result.Clusters = append(result.Clusters, slices.Sorted(maps.Keys(groups)))
	}
	return result, nil
}

// settleParts gives each factor its columns, and each basis its polynomials.
func (l *loader) settleParts(ctx context.Context, how labelling, ask surveyor) (err error) {
	bases := map[int]*term.Basis{}
	for t, variables := range l.formula.Terms {
		for i, v := range variables {
			part := &l.model.Terms[t][i]
			if f := part.Factor; f != nil {
				if !l.keepsAll[t][i] {
					f.First = 1
				}
				f.Width = len(l.model.Inputs[f.Input].Levels) - f.First
			}
			if l.formula.Variables[v].Basis == formula.NoBasis {
				continue
			}
			if bases[v] == nil {
				bases[v], err = learnBasis(part, l.formula.Variables[v].Basis, func(p probe) (probed, error) {
					p.Term, p.Part = t, i
					s, err := ask(ctx, inquiry{how, &p})
					if err != nil {
						return probed{}, err
					}
					return s.Probed, nil
				})
				if err != nil {
					return err
				}
			}
			part.Basis = bases[v]
		}
	}
	return nil
}
