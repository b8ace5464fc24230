"""What is measured, most important first. A step yields each result as soon as it has it."""

import json
import os
import runpy
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

from contenders import ACCURACY, Result
from shell import Failed, Shell, complaint

HERE = Path(__file__).resolve().parent
GLMX, HELPER, CASES, CPU_PLUGIN = HERE / "glmx", HERE / "gpu", HERE / "cases", HERE / "xla_cpu_pjrt.so"
CORES = len(os.sched_getaffinity(0))
Results = Iterator[tuple[str, Result]]


@dataclass
class Bench:
    shell: Shell
    rows: IO[bytes]
    scale: float
    device: str  # The peers'.
    quick: bool

    def helper(self, job: str, backend: str = "cuda", scale: float = 1, **env: str) -> Result:
        command = [HELPER, "-backend", backend, "-scale", scale, job]
        return dict(json.loads(self.shell.output(*command, stdin=self.rows, env=env)))

    def python(self, function: str, *args: Any, **env: str) -> Result:
        command = [sys.executable, HERE / "contenders.py", function, *map(json.dumps, args)]
        return dict(json.loads(self.shell.output(*command, stdin=self.rows, env=env)))

    def numpy(self, function: str, *args: Any) -> Result:
        """For functions that start a thread on each core themselves."""
        return self.python(function, *args, OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1", OMP_NUM_THREADS="1")

    def scored(self, label: str, fit: Result, must_reach: bool = True) -> Results:
        yield label, fit
        fit = fit | self.numpy("excess", fit["coef"])
        yield label, fit
        if must_reach and not fit["excess"] <= ACCURACY:
            raise Failed(f"{label} ended {fit['excess']:.1e} above the optimum")


def same_bits(fits: list[Result]) -> None:
    if len({fit["bits"] for fit in fits}) > 1:
        raise Failed("two runs gave different bits")


def same_objective(fits: list[Result]) -> None:
    values = [fit["objective"] for fit in fits]
    if not max(values) - min(values) <= ACCURACY * abs(min(values)):
        raise Failed(f"the objectives differ: {values}")


def backends(b: Bench) -> Results:
    found = {s.pop("name"): s for s in json.loads(b.shell.output(GLMX, "backend", "list", "--json"))["backends"]}
    yield from found.items()
    if not found["cuda"]["available"]:
        raise Failed(found["cuda"]["detail"])


def self_test(b: Bench) -> Results:
    done = b.shell.run(GLMX, "backend", "check", "cuda", "--json")
    if done.stdout.lstrip().startswith(("{", "[")):
        yield "cuda", {"report": json.loads(done.stdout)}
    if done.returncode:
        raise Failed(complaint(done))


def make_rows(b: Bench) -> Results:
    yield "made", b.numpy("make_rows", round(10_000_000 * b.scale))


def one_pass(b: Bench, backend: str = "cuda") -> Results:
    result = b.helper("pass", backend)
    yield "pass", result
    if not result["difference"] <= 1e-10:
        raise Failed(f"the two gradients differ by {result['difference']:.1e}")


def warm(b: Bench) -> Results:
    yield from b.scored("fit", b.helper("warm"))


def cold(b: Bench) -> Results:
    fits = []
    for label in ("fit", "again"):
        fits.append(b.helper("cold"))
        yield from b.scored(label, fits[-1])
    same_bits(fits)


def peer(function: str, b: Bench) -> Results:
    """A peer that stops short of the optimum only flatters its own time, so that is no failure."""
    args = [] if function == "scikit_learn" else [b.device]
    yield from b.scored("fit", b.python(function, *args), must_reach=False)


def finished_cases(first_only: bool) -> list[tuple[str, Result]]:
    """Those that the runner takes by default, and those that .ci/run names."""
    unbuilt, named = runpy.run_path(str(CASES / "run"))["UNBUILT"], set((CASES / "named").read_text().split())
    chosen = []
    for file in sorted(CASES.glob("*.json")):
        group = json.loads(file.read_text(encoding="utf-8"))
        group = [case for case in group if file.stem not in unbuilt or named & {"all", file.stem, case["id"]}]
        chosen += [(file.stem, case) for case in group[: 1 if first_only else None]]
    return chosen


def reference_cases(b: Bench) -> Results:
    """Side by side, since a case spends its time starting CUDA and compiling."""

    def fault(group: str, case: Result) -> str:
        with tempfile.TemporaryDirectory() as folder:  # An id may recur in other groups, so it cannot name the case.
            Path(folder, f"{group}.json").write_text(json.dumps([case]))
            Path(folder, "data").symlink_to(CASES / "data")
            done = b.shell.run(sys.executable, CASES / "run", GLMX, "--backend", "cuda", "--cases", folder, "all")
        return case["id"] if done.returncode else ""

    cases = finished_cases(b.quick)
    groups: dict[str, Result] = {}
    for group, _ in cases:
        groups.setdefault(group, {"cases": 0, "passed": 0, "failed": []})["cases"] += 1
    yield from groups.items()
    with ThreadPoolExecutor(min(CORES, 12)) as pool:  # Each holds a CUDA context on the device.
        started = {pool.submit(fault, group, case): group for group, case in cases}
        try:
            for future in as_completed(started):
                counts = groups[started[future]]
                if future.result():
                    counts["failed"].append(future.result())
                else:
                    counts["passed"] += 1
                yield started[future], counts
        finally:
            b.shell.deadline = 0  # Otherwise an interrupt would wait for all the cases.
    if failures := sum(len(counts["failed"]) for counts in groups.values()):
        raise Failed(f"{failures} of {len(cases)} cases disagree; log.txt says how")


def twice(job: str, b: Bench) -> Results:
    fits = []
    for label in ("fit", "again"):
        fits.append(b.helper(job, scale=b.scale))
        yield label, fits[-1]
    same_bits(fits)


def beside_cpu(job: str, share: float, b: Bench) -> Results:
    fits = []
    for backend in ("cuda", "cpu"):
        fits.append(b.helper(job, backend, share * b.scale))
        yield f"{backend} at {share:g}", fits[-1]
    same_objective(fits)


def all_cores(b: Bench) -> Results:
    yield from b.scored("fit", b.helper("cold", "cpu"))
    yield from one_pass(b, "cpu")


def costs(b: Bench) -> Results:
    yield "cuda", b.helper("costs", "cuda", 4 * b.scale)  # With fewer rows, the call would hide the pass.
    allowed = os.sched_getaffinity(0)
    for backend in ("cpu", "go"):
        yield backend, b.helper("costs", backend, b.scale)
        os.sched_setaffinity(0, {min(allowed)})  # XLA starts threads of its own, so GOMAXPROCS would not do.
        try:
            result = b.helper("costs", backend, b.scale / 8)
        finally:
            os.sched_setaffinity(0, allowed)
        yield f"{backend}, one core", result


def auto(b: Bench) -> Results:
    """Whole fits on both sides of the sizes at which the best backend changes."""
    for share in (0.03, 0.3):
        fits = []
        for backend in ("auto", "cuda", "cpu", "go"):
            fits.append(b.helper("cold", backend, share))
            yield f"{backend} at {share:g}", fits[-1]
        same_objective(fits)
    yield from b.scored("auto at 1", b.helper("cold", "auto"))


def stream(b: Bench) -> Results:
    mebibytes = max(512, round(8192 * b.scale))  # glmx refuses less.
    yield from b.scored(f"in {mebibytes} MiB", b.helper("cold", GLMX_GPU_MEMORY=str(mebibytes)))


@dataclass
class Step:
    name: str
    share: float  # Seconds. They add up to more than a run has, since few steps need theirs.
    measure: Callable[[Bench], Results]
    needs: str = ""  # Any of: rows, peer, cases.


ROWS = Step("rows", 60, make_rows)
STEPS = [
    Step("list", 30, backends),
    Step("check", 75, self_test),
    Step("pass", 50, one_pass, "rows"),
    Step("warm", 50, warm, "rows"),
    Step("jax", 75, partial(peer, "jax_newton"), "rows peer"),
    Step("cold", 70, cold, "rows"),
    Step("sklearn", 120, partial(peer, "scikit_learn"), "rows peer"),
    Step("cases", 130, reference_cases, "cases"),
    Step("classes", 70, partial(twice, "classes")),
    Step("levels", 30, partial(twice, "levels")),
    Step("cv", 60, partial(twice, "cv")),
    Step("cpu", 60, all_cores, "rows"),
    Step("costs", 60, costs),
    Step("auto", 60, auto, "rows"),
    Step("stream", 60, stream, "rows"),
    Step("torch", 50, partial(peer, "torch_lbfgs"), "rows peer"),
    Step("levels-cpu", 30, partial(beside_cpu, "levels", 1)),
    Step("cv-cpu", 50, partial(beside_cpu, "cv", 0.3)),
    Step("classes-cpu", 70, partial(beside_cpu, "classes", 0.2)),
]
