package chart

import (
	"context"
	"errors"

	"github.com/glmx/glmx/internal/gather"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/table"
	"github.com/glmx/glmx/train"
)

func refit(ctx context.Context, m *model.Model, source table.Source, options Options) (*Figure, error) {
	config, err := train.ConfigOf(m)
	if err != nil {
		return nil, err
	}
	if source = gather.AsFitted(source, m); options.Kind == "convergence" {
		return compareSolvers(ctx, source, config)
	}
	path := train.PathConfig{Config: config, Ridge: config.Lambda > 0 && config.L1Ratio == 0}
	path.Standardize = path.Standardize || config.Lambda == 0 // The fit chose no scale for a penalty.
	path.Lambda, path.Firth, path.Progress = 0, false, options.Progress
	if options.Kind == "path" {
		result, err := train.FitPath(ctx, source, path)
		if err != nil {
			return nil, err
		}
		return Path(result), nil
	}
	result, err := train.CrossValidate(ctx, source, train.CVConfig{PathConfig: path})
	if err != nil {
		return nil, err
	}
	return CV(result), nil
}

func compareSolvers(ctx context.Context, source table.Source, config train.Config) (*Figure, error) {
	if config.Firth {
		return nil, errors.New("a fit by Firth's method changes its objective as it goes, so it has no curve of convergence")
	}
	solvers := []string{"auto", "newton", "lbfgs", "gd"}
	if config.L1Ratio > 0 {
		solvers = solvers[:1]
	}
	var traces []trace
	for _, solver := range solvers {
		own := trace{Solver: solver}
		config.Solver, config.Vcov, config.MaxIter, config.Tol = solver, "none", 200, 1e-12
		config.Progress = func(p train.Progress) {
			if p.Stage == "fitting" {
				own.Objectives = append(own.Objectives, p.Objective)
			}
		}
		if _, err := train.Fit(ctx, source, config); err != nil && !errors.Is(err, train.ErrNotConverged) {
			return nil, err
		}
		traces = append(traces, own)
	}
	return drawConvergence(traces), nil
}
