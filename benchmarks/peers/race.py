"""Races glmx against scikit-learn, glum, statsmodels, LIBLINEAR, glmnet and adelie, at the same accuracy.

Each ratio is the best peer's time over ours. Cold counts starting the backend and compiling, and
warm does not. Whole adds reading the file on both sides, and for glmx is the whole process.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.csv
import rivals
from scipy import special
from sklearn import datasets
from workloads import WORKLOADS, Array, Maker, Problem

BACKENDS = ("auto", "cpu", "go")


def write(problem: Problem, file: Path) -> list[str]:
    """Returns glmx's names for the columns of the design."""
    names = [str(j + 1) for j in range(problem.x.shape[1])]
    if file.suffix == ".svm":
        datasets.dump_svmlight_file(problem.x, problem.y, str(file), zero_based=False)
        return names
    frame = pd.DataFrame(problem.x, columns=names).assign(label=problem.y)
    for j, codes in enumerate(problem.factors):
        levels = [f"v{level:03}" for level in range(codes.max() + 1)]
        frame[f"c{j}"] = pd.Categorical.from_codes(codes, levels)
        names += [f"c{j}[{level}]" for level in levels[1:]]
    if problem.folds is not None:
        frame["fold"] = problem.folds
    if file.suffix == ".csv":
        pyarrow.csv.write_csv(pyarrow.table(frame), file)
    else:
        frame.to_parquet(file)
    return names


def arguments(problem: Problem) -> list[str]:
    if not problem.lassos:
        return ["fit", "--lambda", repr(problem.ridge), "--vcov", "model" if problem.errors else "none"]
    command = ["path"] if problem.folds is None else ["cv", "--fold-column", "fold"]
    return [*command, *["--group-lasso"] * problem.grouped, "--lambda", ",".join(map(repr, problem.lassos))]


def matrix(problem: Problem, listed: list[dict[str, Any]], names: list[str], key: str = "estimate") -> Array:
    row = {name: i for i, name in enumerate(["(Intercept)", *names])}
    values = np.zeros((len(row), problem.y.max() + 1 if problem.family == "multinomial" else 1))
    for entry in listed:
        values[row[entry["name"]], int(entry.get("class", 0))] = entry[key]
    return values.squeeze()


def is_exact(problem: Problem, result: dict[str, Any], names: list[str], standing: rivals.Standing) -> bool:
    if "cv" in result:  # The objective is flat at its optimum and a held-out deviance is not, hence the root.
        deviances = [score["mean_deviance"] for score in result["cv"]]
        return np.allclose(deviances, standing.held_out, rtol=rivals.PATH_ACCURACY**0.5, atol=0)
    accuracy = rivals.PATH_ACCURACY if problem.lassos else rivals.FIT_ACCURACY
    for point, lasso, best in zip(result.get("path", [result]), problem.lassos or [0], standing.optimum, strict=True):
        coef = matrix(problem, point["coefficients"], names)
        if not problem.objective(coef, lasso) <= best * (1 + accuracy):
            return False
    if not problem.errors:
        return True
    x = np.insert(problem.x, 0, 1, axis=1)
    mean = special.expit(x @ coef)
    want = np.sqrt(np.linalg.inv(x.T @ (x * (mean * (1 - mean))[:, None])).diagonal())
    return np.allclose(matrix(problem, result["coefficients"], names, "std_error"), want, rtol=1e-6, atol=0)


@dataclass
class Run:
    cold: float
    wall: float
    result: dict[str, Any]


def run_glmx(glmx: str, problem: Problem, file: Path, backend: str) -> Run:
    command = [glmx, *arguments(problem), str(file), "--target", "label", "--family", problem.family]
    wall, output = rivals.clock(lambda: subprocess.check_output([*command, "--backend", backend, "--json"]))
    result = json.loads(output)
    return Run(wall if file.suffix == ".csv" else result["seconds"]["fit"], wall, result)


def race(name: str, options: argparse.Namespace, scratch: Path) -> bool:
    problem = WORKLOADS[name](Maker(options.seed, options.scale))
    if "glmnet" in problem.peers and not shutil.which("Rscript"):
        print(f"| `{name}` | not run: it needs R with glmnet |")
        return False
    file = scratch / f"rows{problem.suffix}"
    names = write(problem, file)
    standing = rivals.race_paths(problem, scratch) if problem.lassos else rivals.race_python(problem)
    peer = min(standing.seconds, key=standing.seconds.__getitem__)
    whole = standing.seconds[peer] + rivals.reading(file)
    lead = whole if file.suffix == ".csv" else standing.seconds[peer]
    cells, exact = [f"`{name}`", f"{peer}, {lead:.3g} s"], True
    for backend in options.backends:
        runs = sorted((run_glmx(options.glmx, problem, file, backend) for _ in range(3)), key=lambda run: run.cold)
        run, exact = runs[1], exact and is_exact(problem, runs[1].result, names, standing)
        if backend == "auto":
            cells += [f"{run.cold:.3g} s", f"**{lead / run.cold:.1f}×**", f"{whole / run.wall:.1f}×"]
        else:
            cells += [f"{lead / run.cold:.1f}×", f"{lead / (run.cold - run.result['seconds']['compile']):.1f}×"]
    print("|", " | ".join(cells), "|" if exact else "| INEXACT", flush=True)
    return exact


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS), help=", ".join(WORKLOADS))
    parser.add_argument("--glmx", required=True)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the rows")
    parser.add_argument("--backends", nargs="+", default=BACKENDS, choices=BACKENDS)
    options = parser.parse_args()
    named = {backend: [f"`{backend}` cold", f"`{backend}` warm"] for backend in BACKENDS}
    titles = [title for b in options.backends for title in (["`auto`", "cold", "whole"] if b == "auto" else named[b])]
    print("| workload | best peer |", " | ".join(titles), "|")
    print("| --- | --- |" + " --: |" * len(titles))
    held = True
    for name in options.workloads:
        with tempfile.TemporaryDirectory() as scratch:
            held &= race(name, options, Path(scratch))
    return 0 if held else 1


if __name__ == "__main__":
    sys.exit(main())
