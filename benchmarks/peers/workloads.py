"""Seeded problems, and the objective by which every answer to them is judged."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import signal, sparse, special

Array = Any  # A NumPy array or a SciPy sparse matrix.


@dataclass
class Problem:
    x: Array
    y: Array
    peers: tuple[str, ...] = ("newton-cholesky", "lbfgs", "newton-cg", "glum", "statsmodels")
    family: str = "binomial"
    ridge: float = 0.0
    factors: list[Array] = field(default_factory=list)
    lassos: list[float] = field(default_factory=list)  # The strengths of a path.
    folds: Array = None
    grouped: bool = False  # Each factor enters whole.
    errors: bool = False
    suffix: str = ".parquet"

    @cached_property
    def design(self) -> Array:
        """The numbers, then an indicator for each level but the first."""
        indicators = [sparse.eye(f.max() + 1, format="csr")[f][:, 1:] for f in self.factors]
        return sparse.hstack([self.x, *indicators], format="csr") if indicators else self.x

    @cached_property
    def groups(self) -> Array:
        """The first column of each group of the lasso."""
        widths = [1] * self.x.shape[1] + [int(f.max()) for f in self.factors]
        return np.cumsum([0, *widths[:-1]]) if self.grouped else np.arange(sum(widths))

    def group_norms(self, slopes: Array) -> tuple[Array, Array]:
        """Each group's norm, and the root of its size."""
        return np.sqrt(np.add.reduceat(slopes**2, self.groups)), np.sqrt(np.diff([*self.groups, len(slopes)]))

    def objective(self, coef: Array, lasso: float = 0.0) -> float:
        """Coef has the intercept first, and for several classes a column for each."""
        y, slopes = self.y, coef[1:]
        eta = coef[0] + self.design @ slopes
        if self.family == "multinomial":
            loss = -special.log_softmax(eta, axis=1)[np.arange(len(y)), y]
        elif self.family == "poisson":
            loss = special.kl_div(y, np.exp(eta))
        elif self.family == "gamma":
            loss = y * np.exp(-eta) - 1 + eta - np.log(y)
        else:
            loss = -special.log_expit((2 * y - 1) * eta)
        l1 = np.dot(*self.group_norms(slopes)) if lasso else 0
        return float(loss.mean() + self.ridge * (slopes**2).sum() / 2 + lasso * l1)


class Maker:
    """Has a method for each workload."""

    def __init__(self, seed: int, scale: float) -> None:
        self.rng, self.scale = np.random.default_rng(seed), scale

    def _columns(self, rows: int, count: int, correlation: float) -> Array:
        """Standard normal columns, each correlated so with the one before."""
        noise, fresh = self.rng.standard_normal((int(rows * self.scale), count)), (1 - correlation**2) ** 0.5
        noise[:, 0] /= fresh
        return signal.lfilter([fresh], [1, -correlation], noise, axis=1)

    def _eta(self, x: Array, spread: float, *classes: int) -> Array:
        raw = x @ self.rng.standard_normal((x.shape[1], *classes))
        return spread * (raw - raw.mean(axis=0)) / raw.std()

    def _events(self, x: Array, spread: float = 2, shift: float = 0) -> Array:
        return (self._eta(x, spread) + shift > self.rng.logistic(size=x.shape[0])).astype(int)

    def _path(self, problem: Problem, count: int = 100, ratio: float = 1e-2) -> Problem:
        norms, roots = problem.group_norms((problem.y - problem.y.mean()) @ problem.design / len(problem.y))
        first = (norms / roots).max()
        peers = ("adelie",) if problem.grouped else ("glmnet", "adelie")
        return replace(problem, peers=peers, lassos=np.geomspace(first, first * ratio, count).tolist())

    def _lasso(self, x: Array, every: int) -> Problem:
        return self._path(Problem(x, self._events(x[:, ::every], 3)))

    def _classes(self, count: int, ridge: float) -> Problem:
        x = self._columns(50_000, 5, 0.5)
        y = np.argmax(self.rng.gumbel(self._eta(x, 0.5, count)), axis=1)
        return Problem(x, y, ("newton-cg", "lbfgs"), "multinomial", ridge)

    def small(self) -> Problem:
        x = self._columns(1000, 10, 0.5)
        return Problem(x, self._events(x))

    def easy(self) -> Problem:
        x = self._columns(1_000_000, 50, 0)
        return Problem(x, self._events(x))

    def tall(self) -> Problem:
        x = self._columns(1_000_000, 50, 0.9)
        return Problem(x, self._events(x, shift=-1))

    def raw(self) -> Problem:
        x = self._columns(500_000, 200, 0.8)
        x[:, 0::4], x[:, 1::4] = np.exp(x[:, 0::4]), x[:, 1::4] > 1.5
        y = self._events(x / x.std(axis=0), 1.5, -4)
        x += self.rng.uniform(0, 5, 200)
        return Problem(x * 10 ** self.rng.uniform(-2, 3, 200), y, ("newton-cholesky", "glum", "statsmodels"))

    def wide(self) -> Problem:
        x = self._columns(50_000, 2000, 0.9)
        return Problem(x, self._events(x, 3), ("newton-cg", "lbfgs"), ridge=1e-3)

    def errors(self) -> Problem:
        return replace(self.tall(), peers=("glum", "statsmodels"), errors=True)

    def csv(self) -> Problem:
        tall = self.tall()
        return replace(tall, x=tall.x.round(4), suffix=".csv")

    def awkward(self) -> Problem:
        """Sorted by class, with heavy tails, a column that is set in three rows, and 0.1% events."""
        x = self._columns(1_000_000, 50, 0.7)
        x[:, :10] /= np.sqrt(self.rng.chisquare(3, (len(x), 10)) / 3)
        y = self._events(np.clip(x, -6, 6), 1, -7.4)
        order = np.argsort(y, kind="stable")
        x, y = x[order], y[order]
        x[:, -1] = 0
        x[[5, len(y) // 2, -1], -1] = 1
        return Problem(x, y, ("newton-cholesky", "glum", "statsmodels", "lbfgs"))

    def poisson(self) -> Problem:
        x = self._columns(1_000_000, 50, 0.9)
        return Problem(x, self.rng.poisson(np.exp(self._eta(x, 0.5))), ("newton-cholesky", "glum", "lbfgs"), "poisson")

    def gamma(self) -> Problem:
        x = self._columns(1_000_000, 50, 0.9)
        y = self.rng.gamma(2, np.exp(self._eta(x, 0.5)) / 2)
        return Problem(x, y, ("newton-cholesky", "glum", "lbfgs"), "gamma")

    def multi(self) -> Problem:
        x = self._columns(200_000, 100, 0.8)
        y = np.argmax(self.rng.gumbel(self._eta(x, 2, 10)), axis=1)
        return Problem(x, y, ("newton-cg", "lbfgs"), "multinomial", ridge=1e-5)

    def classes(self) -> Problem:
        return self._classes(100, 0)

    def many(self) -> Problem:
        return self._classes(1000, 1e-4)

    def _zipf(self, count: int, size: int, start: int = 1) -> Array:
        weights = 1 / np.arange(start, start + count)
        return self.rng.choice(count, size, p=weights / weights.sum())

    def cat(self) -> Problem:
        x = self._columns(1_000_000, 10, 0.5)
        factors = [self._zipf(levels, len(x)) for levels in (5, 10, 20, 50, 100, 300, 500)]
        eta = self._eta(x, 0.4) - 1.5 + sum(self.rng.normal(0, 0.2, f.max() + 1)[f] for f in factors)
        return Problem(x, self.rng.poisson(np.exp(eta)), ("newton-cholesky", "glum"), "poisson", 1e-6, factors)

    def sparse(self) -> Problem:
        rows = np.arange(int(500_000 * self.scale), dtype=np.int32).repeat(50)
        columns = self._zipf(100_000, len(rows), 10).astype(np.int32)
        x = sparse.csr_matrix((self.rng.uniform(0, 0.25, len(rows)), (rows, columns)))
        return Problem(x, self._events(x, 3), ("newton-cg", "liblinear"), ridge=1e-6, suffix=".svm")

    def path(self) -> Problem:
        return self._lasso(self._columns(20_000, 1000, 0.5), 20)

    def fat(self) -> Problem:
        return self._lasso(self._columns(500, 20_000, 0.5), 1000)

    def words(self) -> Problem:
        """Counts of the 20 words of each row."""
        rows = np.arange(int(100_000 * self.scale), dtype=np.int32).repeat(20)
        columns = ((self.rng.zipf(1.2, len(rows)) - 1) % 10_000).astype(np.int32)
        x = sparse.csr_matrix((np.ones(len(rows)), (rows, columns)))
        return self._path(Problem(x, self._events(x), suffix=".svm"), 30, 10**-3.5)

    def units(self) -> Problem:
        words = self.words()
        scales = sparse.diags(10 ** self.rng.uniform(-3, 3, words.x.shape[1]))
        return replace(words, x=(words.x @ scales).tocsr().sorted_indices())

    def groups(self) -> Problem:
        x = self._columns(100_000, 10, 0.5)
        factors = [self._zipf(5 + k % 12, len(x), 3) for k in range(60)]
        eta = self._eta(x, 1) + sum(self.rng.normal(0, 0.3, f.max() + 1)[f] for f in factors[::4])
        y = (eta > self.rng.logistic(size=len(x))).astype(int)
        return self._path(Problem(x, y, factors=factors, grouped=True), ratio=2e-3)

    def cv(self) -> Problem:
        path = self.path()
        return replace(path, folds=np.arange(len(path.y)) % 5 + 1)


WORKLOADS: dict[str, Callable[[Maker], Problem]] = {k: v for k, v in vars(Maker).items() if not k.startswith("_")}
