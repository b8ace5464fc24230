"""Runs each peer at the loosest tolerance that reaches the optimum, which is its best case."""

import statistics
import subprocess
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import glum
import numpy as np
import pandas as pd
import statsmodels.api as sm
from sklearn import datasets, linear_model
from workloads import Array, Problem

warnings.simplefilter("ignore")
FIT_ACCURACY, PATH_ACCURACY = 1e-8, 1e-6  # Relative excess of the objective.


@dataclass
class Standing:
    optimum: list[float]  # At each strength.
    seconds: dict[str, float]
    held_out: Array = None  # The mean deviance of a cross-validation, at each strength.


def clock(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def fit(peer: str, problem: Problem, tol: float) -> Array:
    x, y, ridge = problem.design, problem.y, problem.ridge
    if peer == "statsmodels":
        return sm.Logit(y, sm.add_constant(x), check_rank=False).fit(disp=False, tol=tol).params
    if peer == "glum":
        if problem.factors:
            levels = {f"c{j}": pd.Categorical(f) for j, f in enumerate(problem.factors)}
            x = pd.DataFrame(problem.x).rename(columns=str).assign(**levels)
        model = glum.GeneralizedLinearRegressor(
            family=problem.family, alpha=ridge, l1_ratio=0, gradient_tol=tol, drop_first=True, robust=False
        ).fit(x, y, store_covariance_matrix=problem.errors)
    elif problem.family in ("poisson", "gamma"):
        kind = linear_model.PoissonRegressor if problem.family == "poisson" else linear_model.GammaRegressor
        model = kind(alpha=ridge, solver=peer, tol=tol, max_iter=1000).fit(x, y)
    else:
        inverse = 1 / (ridge * len(y)) if ridge else np.inf
        model = linear_model.LogisticRegression(C=inverse, solver=peer, tol=tol, max_iter=1000).fit(x, y)
    return np.column_stack([np.atleast_1d(model.intercept_), np.atleast_2d(model.coef_)]).T.squeeze()


def race_python(problem: Problem) -> Standing:
    standing = Standing([problem.objective(fit(problem.peers[0], problem, 1e-10))], {})
    for peer in problem.peers:
        for tol in np.logspace(-2, -9.5, 16):
            attempt = partial(fit, peer, problem, tol)
            seconds, coef = clock(attempt)
            if problem.objective(coef) <= standing.optimum[0] * (1 + FIT_ACCURACY):
                standing.seconds[peer] = statistics.median([seconds, clock(attempt)[0], clock(attempt)[0]])
            # A tighter tolerance only takes longer, so a peer that is already behind is out.
            if peer in standing.seconds or seconds > 0.1 + 1.2 * min(standing.seconds.values(), default=np.inf):
                break
    return standing


def race_glmnet(problem: Problem, scratch: Path) -> Standing:
    inputs = {"x": problem.x.T, "y": problem.y, "lambda": problem.lassos, "folds": problem.folds}
    for name, values in inputs.items():
        np.asarray([] if values is None else values, dtype=float, order="C").tofile(scratch / name)

    def attempt(threshold: float) -> tuple[float, Array]:
        script = Path(__file__).with_name("glmnet.R").resolve()
        seconds = float(subprocess.check_output(["Rscript", script, str(threshold)], cwd=scratch))
        path = np.fromfile(scratch / "coef").reshape(len(problem.lassos), -1)
        return seconds, np.array([problem.objective(*point) for point in zip(path, problem.lassos, strict=True)])

    optimum, held_out = attempt(1e-14)[1], np.fromfile(scratch / "held")
    for threshold in np.logspace(-5, -13, 9):
        seconds, reached = attempt(threshold)
        if (reached <= optimum * (1 + PATH_ACCURACY)).all():
            median = statistics.median([seconds, attempt(threshold)[0], attempt(threshold)[0]])
            return Standing(list(optimum), {"glmnet": median}, held_out)
    raise RuntimeError("glmnet never reached its own optimum")


def reading(file: Path) -> float:
    """The least time in which Python has the file as a matrix."""
    if file.suffix == ".svm":
        return clock(partial(datasets.load_svmlight_file, str(file)))[0]
    read = pd.read_parquet if file.suffix == ".parquet" else partial(pd.read_csv, engine="pyarrow")
    return min(clock(lambda: read(file).select_dtypes("number").to_numpy())[0] for _ in range(3))
