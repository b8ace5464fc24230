"""Makes the benchmark's rows, fits them with a peer, or scores a fit. It prints JSON.

usage: contenders.py FUNCTION [JSON_ARGUMENT ...] <ROWS
Each call is a process, so that no peer holds the GPU while another is timed.
"""

import json
import mmap
import os
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import numpy.typing as npt

COLUMNS = 200
ACCURACY = 1e-8
Array = npt.NDArray[np.float64]
Result = dict[str, Any]


def map_rows(access: int = mmap.ACCESS_READ) -> Array:
    return np.frombuffer(mmap.mmap(0, 0, access=access), dtype=np.float64).reshape(-1, COLUMNS + 1)


def by_block(rows: Array, work: Callable[[int, Array], Any]) -> list[Any]:
    height = 5000
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return list(pool.map(lambda first: work(first, rows[first : first + height]), range(0, len(rows), height)))


def make_rows(count: int) -> Result:
    """Writes normal columns whose neighbours correlate by 0.9, and a response with a logistic law."""
    place = np.arange(COLUMNS)
    mixer = np.linalg.cholesky(0.9 ** np.abs(place[:, None] - place)).T
    coef = np.random.default_rng(1).standard_normal(COLUMNS)
    coef *= 2 / np.linalg.norm(mixer @ coef)

    def draw(first: int, block: Array) -> None:
        rng = np.random.default_rng([2, first])
        x = rng.standard_normal((len(block), COLUMNS)) @ mixer
        block[:, :-1], block[:, -1] = x, rng.logistic(size=len(block)) < x @ coef - 1

    os.ftruncate(0, 8 * count * (COLUMNS + 1))
    by_block(map_rows(mmap.ACCESS_WRITE), draw)
    return {"rows": count, "columns": COLUMNS}


def excess(coef: list[float]) -> Result:
    """How far the objective is above its minimum, as a share of it: the fall that Newton's step predicts.

    It needs no other fit to compare with. The gradient is from all rows, and the Hessian from the first.
    """
    rows, slopes, sample = map_rows(), np.array(coef[1:]), 400_000

    def sums(first: int, block: Array) -> tuple[Any, Any, Any]:
        x, y = block[:, :-1], block[:, -1]
        eta = x @ slopes + coef[0]
        mean, hessian = np.exp(-np.logaddexp(0, -eta)), 0
        if first < sample:
            weighted = np.column_stack([np.ones(len(x)), x]) * np.sqrt(mean * (1 - mean))[:, None]
            hessian = weighted.T @ weighted
        return (np.logaddexp(0, eta) - y * eta).sum(), np.append((mean - y).sum(), (mean - y) @ x), hessian

    loss, gradient, hessian = (sum(parts) for parts in zip(*by_block(rows, sums), strict=True))
    step = np.linalg.solve(hessian * max(1, len(rows) / sample), gradient)
    return {"excess": float(gradient @ step / 2 / loss)}


def quickest(fit: Callable[[int], Any], loss: Callable[[Any], float], most: int) -> Result:
    """Times a peer at the fewest steps that reach the optimum, so it pays for no stopping test."""
    best, low, high = loss(fit(most)), 0, most
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if loss(fit(middle)) <= best * (1 + ACCURACY) else (middle, high)
    times = []
    for _ in range(3):
        start = time.perf_counter()
        coef = fit(high).tolist()
        times.append(time.perf_counter() - start)
    return {"seconds": statistics.median(times), "passes": high, "coef": coef}


def torch_lbfgs(device: str) -> Result:
    import torch

    rows = torch.from_numpy(map_rows(mmap.ACCESS_COPY)).to(device)
    x, y = rows[:, :-1].contiguous(), rows[:, -1].contiguous()

    def loss(coef: Any) -> Any:
        return torch.nn.functional.binary_cross_entropy_with_logits(x @ coef[1:] + coef[0], y)

    def fit(steps: int) -> Any:
        coef = y.new_zeros(COLUMNS + 1, requires_grad=True)
        solver = torch.optim.LBFGS(
            [coef], max_iter=steps, tolerance_grad=0, tolerance_change=0, line_search_fn="strong_wolfe"
        )

        def closure() -> Any:
            solver.zero_grad()
            value = loss(coef)
            value.backward()
            return value

        solver.step(closure)
        return coef.detach()

    return quickest(fit, lambda coef: float(loss(coef)), 160) | {"version": torch.__version__, "device": str(x.device)}


def jax_newton(device: str) -> Result:
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)
    if (jax.default_backend() == "cpu") != (device == "cpu"):  # JAX falls back to the CPU with only a warning.
        sys.exit(f"JAX would run on {jax.default_backend()}, not on {device}")
    parts = [jnp.asarray(part) for part in np.array_split(map_rows(), 10)]
    blocks = [(jnp.column_stack([jnp.ones(len(part)), part[:, :-1]]), part[:, -1]) for part in parts]
    del parts

    def newton_step(coef: Any, blocks: Any) -> Any:
        gradient, hessian = 0, 0
        for x, y in blocks:
            mean = jax.nn.sigmoid(x @ coef)
            gradient += x.T @ (mean - y)
            hessian += x.T @ (x * (mean * (1 - mean))[:, None])
        return coef - jnp.linalg.solve(hessian, gradient)

    step = jax.jit(newton_step)

    def fit(steps: int) -> Any:
        coef = jnp.zeros(COLUMNS + 1)
        for _ in range(steps):
            coef = step(coef, blocks)
        return coef

    def loss(coef: Any) -> float:
        return float(sum((jnp.logaddexp(0, x @ coef) - y * (x @ coef)).sum() for x, y in blocks))

    return quickest(fit, loss, 10) | {"version": jax.__version__, "device": jax.devices()[0].device_kind}


def scikit_learn() -> Result:
    """Newton's method, its fastest solver on correlated columns. If its default stops short, it goes on."""
    import sklearn
    from sklearn.linear_model import LogisticRegression
    from threadpoolctl import threadpool_limits

    rows = map_rows()
    x, y = np.ascontiguousarray(rows[:, :-1]), np.array(rows[:, -1])
    model = LogisticRegression(C=np.inf, solver="newton-cholesky", warm_start=True)

    def fit() -> tuple[float, int, list[float]]:
        start = time.perf_counter()
        model.fit(x, y)
        return time.perf_counter() - start, int(model.n_iter_[0]), [*model.intercept_, *model.coef_[0]]

    seconds, passes, coef = fit()
    result = {"version": sklearn.__version__, "seconds_by_default": seconds}
    with threadpool_limits(1):
        short = excess(coef)["excess"] > ACCURACY
    if short:
        more, steps, coef = fit()
        seconds, passes = seconds + more, passes + steps
    return {"seconds": seconds, "passes": passes, "coef": coef} | result


if __name__ == "__main__":
    functions: list[Callable[..., Result]] = [make_rows, excess, torch_lbfgs, jax_newton, scikit_learn]
    chosen = {f.__name__: f for f in functions}[sys.argv[1]]
    print(json.dumps(chosen(*map(json.loads, sys.argv[2:]))))
