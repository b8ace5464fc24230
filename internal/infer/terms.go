package infer

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/glmx/glmx/internal/optimum"
	"github.com/glmx/glmx/internal/solve"
	"github.com/glmx/glmx/internal/tally"
	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/model"
)

// TestTerms adds to a summary a test of dropping each term that no other holds: by refitting, as R's
// drop1 does, or by Wald's test if there is a robust root. Whole is the problem before aliased columns
// were set aside, since without a term they may be aliased no longer.
func (f *Fit) TestTerms(ctx context.Context, s *model.Summary, whole *optimum.Problem, robust *Root) error {
	end := 0
	if f.X.Intercept {
		end++
	}
	for t, term := range f.Data.Model.Terms {
		first := end
		if end += term.Width(); !f.Data.Model.Sparse && !f.Data.Formula.Droppable(t) {
			continue
		}
		smaller := whole.Without(func(j int) bool { return j%f.X.Columns >= first && j%f.X.Columns < end })
		if len(whole.Free) > len(f.Free) {
			aliased, err := smaller.Aliased(ctx)
			if err != nil {
				return err
			}
			smaller = smaller.WithoutColumns(aliased.Columns)
		}
		if len(smaller.Free) == len(f.Free) {
			continue
		}
		var (
			test model.Test
			err  error
		)
		if robust != nil {
			test, err = f.waldAgainst(ctx, smaller, ReferenceOf(s), *robust)
		} else {
			test, err = f.refitAgainst(ctx, smaller, ReferenceOf(s))
		}
		_, singular := errors.AsType[*SingularError](err)
		switch test.Name = term.Label(); {
		case singular:
			s.Notes = append(s.Notes, fmt.Sprintf("for %s %v", words.Quote(test.Name), err))
		case err != nil:
			return fmt.Errorf("the fit without %s: %w", test.Name, err)
		case Number(test.Statistic) != nil:
			s.Terms = append(s.Terms, test)
		}
	}
	return nil
}

func (f *Fit) refitAgainst(ctx context.Context, smaller *optimum.Problem, reference Reference) (model.Test, error) {
	result, err := smaller.Find(ctx, solve.Options{Tol: 1e-13})
	if err != nil {
		return model.Test{}, err
	}
	rise, err := f.rise(ctx, result)
	if f.Family.Dispersion {
		rise /= f.Deviance / f.DFResidual()
	}
	if Number(rise) == nil {
		return model.Test{Statistic: rise}, err
	}
	return reference.Test(rise, float64(len(f.Free)-len(smaller.Free))), err
}

// waldAgainst tests the coefficients that the smaller problem lacks. The columns that it has in their
// place, which were aliased, leave some combinations of them free.
func (f *Fit) waldAgainst(ctx context.Context, smaller *optimum.Problem, reference Reference, root Root) (model.Test, error) {
	var dropped []int // By place among the free.
	for a, j := range f.Free {
		if _, kept := slices.BinarySearch(smaller.Free, j); !kept {
			dropped = append(dropped, a)
		}
	}
	columns := tally.ColumnsOf(f.X, f.Free)
	revived := slices.DeleteFunc(tally.ColumnsOf(f.X, smaller.Free), func(j int) bool {
		_, had := slices.BinarySearch(columns, j)
		return had
	})
	var span [][]float64
	if len(revived) > 0 {
		fits, err := f.Regress(ctx, revived, columns)
		if err != nil {
			return model.Test{}, err
		}
		for class := range len(f.Free) / len(columns) {
			for k := range revived {
				along := make([]float64, len(dropped))
				for d, a := range dropped {
					if a/len(columns) == class {
						along[d] = *fits.At(k, a%len(columns))
					}
				}
				span = append(span, along)
			}
		}
	}
	own, estimates := root.Pick(f.Pick(f.At), dropped)
	return reference.TestWithin(ctx, own, estimates, span)
}
