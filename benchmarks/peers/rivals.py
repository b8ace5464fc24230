"""Runs each peer at the loosest tolerance that reaches the optimum, which is its best case."""

import os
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
from liblinear import liblinearutil
from scipy import sparse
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


def fit(peer: str, problem: Problem, tol: float, *converted: Any) -> Array:
    x, y, ridge = problem.design, problem.y, problem.ridge
    if peer == "statsmodels":
        return sm.Logit(y, sm.add_constant(x), check_rank=False).fit(disp=False, tol=tol).params
    if peer == "liblinear":
        threads = os.cpu_count()
        trained = liblinearutil.train(converted[0], f"-s 0 -B 1 -R -q -m {threads} -e {tol} -c {1 / ridge / len(y)}")
        slopes, intercept = trained.get_decfun(trained.get_labels().index(1))
        return np.array([intercept, *slopes])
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
        converted = [liblinearutil.problem(problem.y, problem.design)] if peer == "liblinear" else []  # Not timed.
        for tol in np.logspace(-2, -9.5, 16):
            attempt = partial(fit, peer, problem, tol, *converted)
            seconds, coef = clock(attempt)
            if problem.objective(coef) <= standing.optimum[0] * (1 + FIT_ACCURACY):
                standing.seconds[peer] = statistics.median([seconds, clock(attempt)[0], clock(attempt)[0]])
            # A tighter tolerance only takes longer, so a peer that is already behind is out.
            if peer in standing.seconds or seconds > 0.1 + 1.2 * min(standing.seconds.values(), default=np.inf):
                break
    return standing


def by_column(problem: Problem) -> Array:
    return problem.design.tocsc() if sparse.issparse(problem.design) else np.asfortranarray(problem.design)


def glmnet_path(problem: Problem, scratch: Path) -> Callable[[float], tuple[float, Array]]:
    """Returns a function from a tolerance to the seconds, and the coefficients at each strength."""
    x = by_column(problem)
    parts = (x.data, x.indices, x.indptr) if sparse.issparse(x) else (x.T, None, None)
    inputs = dict(zip(("x", "row", "start"), parts, strict=True))
    for name, values in (inputs | {"y": problem.y, "lambda": problem.lassos, "folds": problem.folds}).items():
        np.asarray([] if values is None else values, dtype=float, order="C").tofile(scratch / name)

    def attempt(tol: float) -> tuple[float, Array]:
        script = Path(__file__).with_name("glmnet.R").resolve()
        seconds = float(subprocess.check_output(["Rscript", script, str(tol)], cwd=scratch))
        return seconds, np.fromfile(scratch / "coef").reshape(len(problem.lassos), -1)

    return attempt


def adelie_path(problem: Problem, threads: int) -> Callable[[float], tuple[float, Array]]:
    """The same. A fold is a path in which its rows have no weight, as in adelie's own cross-validation."""
    import adelie  # Only now: see race_paths.

    x, y = by_column(problem), problem.y.astype(float)
    folds = [] if problem.folds is None else [problem.folds != fold for fold in np.unique(problem.folds)]

    def walk(tol: float, used: Array) -> Any:
        matrix = adelie.matrix.sparse(x, n_threads=threads) if sparse.issparse(x) else x
        loss, grid = adelie.glm.binomial(y, weights=used / used.sum()), np.array(problem.lassos)
        settings = {"tol": tol, "irls_tol": tol, "n_threads": threads, "early_exit": False, "progress_bar": False}
        return adelie.grpnet(matrix, loss, groups=problem.groups, lmda_path=grid, **settings)

    def attempt(tol: float) -> tuple[float, Array]:
        seconds, states = clock(lambda: [walk(tol, used) for used in [np.ones(len(y)), *folds]])
        return seconds, np.column_stack([states[0].intercepts, states[0].betas.toarray()])

    return attempt


def race_paths(problem: Problem, scratch: Path) -> Standing:
    cores = os.sched_getaffinity(0)
    peers = {"glmnet": glmnet_path(problem, scratch)} if "glmnet" in problem.peers else {}
    peers |= {"adelie": adelie_path(problem, os.cpu_count() or 1), "adelie on one core": adelie_path(problem, 1)}

    def objectives(path: Array) -> Array:
        return np.array([problem.objective(*point) for point in zip(path, problem.lassos, strict=True)])

    optimum = objectives(next(iter(peers.values()))(1e-14)[1])
    standing = Standing(list(optimum), {}, None if problem.folds is None else np.fromfile(scratch / "held"))
    for peer, attempt in peers.items():
        for tol in np.logspace(-5, -13, 9):
            seconds, path = attempt(tol)
            if (objectives(path) <= optimum * (1 + PATH_ACCURACY)).all():
                standing.seconds[peer] = statistics.median([seconds, attempt(tol)[0], attempt(tol)[0]])
            if peer in standing.seconds or seconds > 0.1 + 1.2 * min(standing.seconds.values(), default=np.inf):
                break
    os.sched_setaffinity(0, cores)  # Loading adelie binds this thread to one core, and glmx would inherit that.
    return standing


def reading(file: Path) -> float:
    """The least time in which Python has the file as a matrix."""
    if file.suffix == ".svm":
        return clock(partial(datasets.load_svmlight_file, str(file)))[0]
    read = pd.read_parquet if file.suffix == ".parquet" else partial(pd.read_csv, engine="pyarrow")
    return min(clock(lambda: read(file).select_dtypes("number").to_numpy())[0] for _ in range(3))
