package train

import (
	"cmp"
	"context"
	"strings"

	"github.com/glmx/glmx/internal/infer"
	"github.com/glmx/glmx/internal/optimum"
	"github.com/glmx/glmx/internal/solve"
	"github.com/glmx/glmx/internal/words"
)

// solveBounded is for bounds with no penalty. The problem that it returns holds the coefficients that are at theirs.
func (j *job) solveBounded(ctx context.Context, options solve.Options) (interior *optimum.Problem, solution solve.Result, err error) {
	p, err := j.penalise(ctx)
	if err == nil {
		err = p.Start(ctx)
	}
	if err != nil {
		return nil, solution, err
	} else if err := cmp.Or(j.recordAliased(ctx, p.Aliased), j.checkCounts(p.Problem), infer.CheckRoom(p.Problem, j.Vcov, len(j.Clusters))); err != nil {
		return nil, solution, err
	}
	if interior, solution, err = p.WithinBounds(ctx, options); err != nil {
		return nil, solution, err
	}
	var names []string
	name := infer.Names(j.model, p.Params)
	for _, at := range p.Free {
		if !interior.IsFree(at) && (solution.Coef[at] != 0 || p.X.MeanSquare[max(0, p.Params.Column(at))] > 0) { // A column of zeros has no estimate.
			class, column := name(at)
			j.held, names = append(j.held, at), append(names, strings.TrimSpace(class+" "+column))
		}
	}
	if names != nil {
		j.notes = append(j.notes, "held by the bounds, and taken as known in any standard errors and tests: "+words.List(names, 8))
	}
	return interior, solution, nil
}
