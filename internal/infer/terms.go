package infer

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/optimum"
	"github.com/glmx/glmx/internal/param"
	"github.com/glmx/glmx/internal/solve"
	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/model/term"
)

// testTerms adds to the summary a test of dropping each of the tested terms: by refitting, as R's drop1 does, or
// by Wald's test if the errors are robust.
func (f *Fit) testTerms(ctx context.Context, terms []term.Term, tested func(term int) bool, root *Root) error {
	if tested == nil {
		return nil
	}
	s, whole := f.summary, optimum.NewProblem(f.Set, false) // Without a term, a column may be aliased no longer.
	whole.Exact = f.Exact
	for t, blocks := range f.Params.Terms(terms) {
		if !tested(t) {
			continue
		}
		smaller := whole.Without(func(j int) bool {
			return slices.ContainsFunc(blocks, func(b param.Block) bool { return j >= b.From && j < b.To })
		})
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
		if root != nil && IsRobust(s.Vcov) {
			test, err = f.waldAgainst(ctx, smaller, ReferenceOf(s), *root)
		} else {
			test, err = f.refitAgainst(ctx, smaller, ReferenceOf(s))
		}
		_, singular := errors.AsType[*SingularError](err)
		switch test.Name = terms[t].Label(); {
		case singular:
			s.Notes = append(s.Notes, fmt.Sprintf("for %s %v", words.Quote(test.Name), err))
		case solve.Failed(err) || errors.Is(err, optimum.ErrNoStart) || errors.Is(err, optimum.ErrBoundary):
			s.Notes = append(s.Notes, fmt.Sprintf("no test for %s: without it, no optimum was found that keeps every mean in its range", words.Quote(test.Name)))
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
	if f.Likelihood.Dispersion { // Here R takes the mean deviance for it.
		rise /= f.deviance / f.dfResidual()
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
		if !smaller.IsFree(j) {
			dropped = append(dropped, a)
		}
	}
	columns := f.Params.ColumnsOf(f.Free)
	revived := slices.DeleteFunc(f.Params.ColumnsOf(smaller.Free), func(j int) bool {
		_, had := slices.BinarySearch(columns, j)
		return had
	})
	var span [][]float64
	if len(revived) > 0 {
		fits, err := f.Regress(ctx, revived, columns)
		if err != nil {
			return model.Test{}, err
		}
		for predictor, _ := f.Params.Locate(f.Free[0]); predictor < f.Params.Outputs; predictor++ {
			for k := range revived {
				whole := make([]float64, f.Size())
				linalg.Place(f.Params.Of(whole, predictor), columns, fits.Row(k))
				span = append(span, linalg.Pick(linalg.Pick(whole, f.Free), dropped))
			}
		}
	}
	own, estimates := root.Pick(linalg.Pick(f.at(), f.Free), dropped)
	return reference.TestWithin(ctx, own, estimates, span)
}
