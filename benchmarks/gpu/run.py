#!/usr/bin/env python3
"""Measures glmx on a CUDA machine beside JAX, PyTorch and scikit-learn, on the same rows.

Needs those three packages and NumPy. Every fit must come within 1e-8 of the best objective.
Each contender runs in a process of its own, so that none holds the GPU while another is timed.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

COLUMNS = 200
ACCURACY = 1e-8
Vector = npt.NDArray[np.float64]
Result = dict[str, Any]


def read_rows(file: Path) -> Vector:
    return np.memmap(file, dtype=np.float64, mode="c").reshape(-1, COLUMNS + 1)


def make_rows(file: Path, rows: int) -> Result:
    """Writes normal columns whose neighbours correlate by 0.9, and a response with a logistic law."""
    import torch

    torch.manual_seed(1)
    on_gpu: Any = {"dtype": torch.float64, "device": "cuda"}
    place = torch.arange(COLUMNS, **on_gpu)
    mixer = torch.linalg.cholesky(0.9 ** (place[:, None] - place).abs()).T
    coef = torch.randn(COLUMNS, **on_gpu)
    coef *= 2 / (mixer @ coef).norm()
    with file.open("wb") as out:
        for first in range(0, rows, 250_000):
            x = torch.randn(min(250_000, rows - first), COLUMNS, **on_gpu) @ mixer
            y = torch.bernoulli(torch.sigmoid(x @ coef - 1))
            out.write(torch.column_stack([x, y]).cpu().numpy().data)
    return {}


def on_device(file: Path) -> tuple[Any, Any, Callable[[Any], Any]]:
    import torch

    rows = torch.from_numpy(read_rows(file)).cuda()
    x, y = rows[:, :-1].contiguous(), rows[:, -1].contiguous()
    return x, y, lambda coef: torch.nn.functional.binary_cross_entropy_with_logits(x @ coef[1:] + coef[0], y)


def objectives(file: Path, candidates: list[list[float]]) -> Result:
    _, y, loss = on_device(file)
    return {"values": [loss(y.new_tensor(coef)).item() for coef in candidates]}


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


def torch_lbfgs(file: Path) -> Result:
    import torch

    _, y, loss = on_device(file)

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

    return quickest(fit, lambda coef: float(loss(coef)), 160)


def jax_newton(file: Path) -> Result:
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)
    parts = [jnp.asarray(part) for part in np.array_split(read_rows(file), 10)]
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

    return quickest(fit, loss, 10)


def scikit_learn(file: Path) -> Result:
    """Newton's method, its fastest solver on correlated columns, at its default tolerance."""
    from sklearn.linear_model import LogisticRegression

    rows = read_rows(file)
    x, y = np.ascontiguousarray(rows[:, :-1]), np.array(rows[:, -1])
    start = time.perf_counter()
    fit = LogisticRegression(C=np.inf, solver="newton-cholesky").fit(x, y)
    seconds = time.perf_counter() - start
    return {"seconds": seconds, "passes": int(fit.n_iter_[0]), "coef": [*fit.intercept_, *fit.coef_[0]]}


CHILDREN: dict[str, Callable[..., Result]] = {
    f.__name__: f for f in (make_rows, objectives, torch_lbfgs, jax_newton, scikit_learn)
}


def measure(label: str, command: list[Any], env: dict[str, str] | None = None) -> Result:
    output = subprocess.check_output([str(word) for word in command], env=os.environ | (env or {}))
    result: Result = json.loads(output)
    if label:
        print(f"{label:34}", {k: v for k, v in result.items() if k != "coef"}, flush=True)
    return result


def child(name: str, file: Path, *args: Any, label: str = "") -> Result:
    return measure(label, [sys.executable, __file__, "--child", json.dumps([name, str(file), *args])])


def logistic(helper: Path, file: Path, checks: list[str]) -> bool:
    def glmx(label: str, job: str, backend: str = "cuda", env: dict[str, str] | None = None) -> Result:
        return measure(label, [helper, "-file", file, "-backend", backend, job], env)

    fits: dict[str, Result] = {}
    if "logistic" in checks:
        glmx("one pass", "pass")
        fits = {name: glmx(name, name.split()[1]) for name in ("glmx warm", "glmx cold", "glmx cold again")}
        if fits["glmx cold"]["coef"] != fits["glmx cold again"]["coef"]:
            print("two runs gave different bits")
            return False
    if "stream" in checks:
        fits["streaming"] = glmx("cold, in 8 GiB of GPU memory", "cold", env={"GLMX_GPU_MEMORY": "8192"})
    if "cpu" in checks:
        fits["auto"] = glmx("cold, --backend auto", "cold", "auto")
        glmx("one pass on all cores", "pass", "cpu")
        measure("one pass on one core", ["taskset", "-c", "0", helper, "-file", file, "-backend", "cpu", "pass"])
    if "peers" in checks:
        fits |= {name: child(name, file, label=name) for name in ("jax_newton", "torch_lbfgs", "scikit_learn")}
    values = child("objectives", file, [fit["coef"] for fit in fits.values()])["values"]
    for name, value in zip(fits, values, strict=True):
        print(f"{name:34} excess {value / min(values) - 1:.1e}")
    return bool(max(values) <= min(values) * (1 + ACCURACY))


def other_job(helper: Path, job: str, scale: float, backends: list[str]) -> bool:
    runs = [measure(f"{job} on {b}", [helper, "-backend", b, "-scale", scale, job]) for b in backends]
    values = [run["objective"] for run in runs]
    repeats = len({run["objective"] for run in runs if run["backend"] == "xla:cuda"}) == 1
    return repeats and bool(max(values) <= min(values) * (1 + ACCURACY))


def main() -> int:
    with_file, jobs = ["logistic", "stream", "cpu", "peers"], ["multi", "cat", "cv"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", default=with_file + jobs, help=f"any of {with_file + jobs}")
    parser.add_argument("--helper", type=Path, help="the built ./benchmarks/gpu; by default Go builds it")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the rows; 1 needs 40 GB on the GPU")
    parser.add_argument("--child", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        name, file, *args = json.loads(options.child)
        print(json.dumps(CHILDREN[name](Path(file), *args)))
        return 0
    held = True
    with tempfile.TemporaryDirectory() as scratch:
        helper, file = options.helper or Path(scratch, "gpu"), Path(scratch, "rows")
        if not options.helper:
            subprocess.run(["go", "build", "-o", helper, "."], cwd=Path(__file__).parent, check=True)
        if set(options.checks) & set(with_file):
            child("make_rows", file, int(10_000_000 * options.scale))
            held = logistic(helper, file, options.checks)
        backends = ["cuda", "cuda", "cpu"] if "cpu" in options.checks else ["cuda", "cuda"]
        for job in jobs:
            if job in options.checks:
                held &= other_job(helper, job, options.scale, backends)
    print("all answers agree" if held else "SOME ANSWERS DISAGREE")
    return 0 if held else 1


if __name__ == "__main__":
    sys.exit(main())
