#!/usr/bin/env python3
"""Checks and measures glmx on a CUDA machine, beside JAX, PyTorch and scikit-learn. It runs in an unpacked bundle.

It keeps results.json, summary.txt and log.txt up to date as it goes. If it finds a results.json
in their folder it adds to it, and with no step named it goes on with those not yet done.
"""

import argparse
import json
import os
import resource
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path
from typing import IO

import standin
import summary
from contenders import Result
from shell import Failed, Overran, Shell
from steps import CASES, CORES, CPU_PLUGIN, GLMX, HERE, ROWS, STEPS, Bench, Step

ENDED = ("ok", "failed", "overran", "skipped")


class Journal:
    def __init__(self, folder: Path, settings: Result) -> None:
        self.folder, earlier = folder, folder / "results.json"
        folder.mkdir(parents=True, exist_ok=True)
        notice = {"notice": summary.REHEARSAL} if settings["rehearsal"] else {}
        fresh = notice | {"settings": settings, "runs": [], "steps": {}}
        self.results: Result = json.loads(earlier.read_text()) if earlier.exists() else fresh
        if self.results["settings"] != settings:
            sys.exit(f"{earlier} is from {self.results['settings']}, not {settings}: give another --out")

    def left(self) -> list[str]:
        return [step.name for step in STEPS if self.results["steps"].get(step.name, {}).get("status") not in ENDED]

    def summary(self) -> str:
        return summary.text(self.results, self.left())

    def save(self, step: Step, record: Result) -> None:
        self.results["steps"][step.name] = record
        self.replace("results.json", json.dumps(self.results, indent=1))
        self.replace("summary.txt", self.summary())

    def replace(self, name: str, text: str) -> None:
        """A kill leaves the old file or the new one, never half."""
        (self.folder / "partial").write_text(text, encoding="utf-8")
        (self.folder / "partial").replace(self.folder / name)


def take(step: Step, bench: Bench, journal: Journal, share: float, end: float) -> str:
    start = time.monotonic()
    bench.shell.deadline = min(start + share, end)
    bench.shell.note(f"\n== {step.name}")
    record: Result = {"status": "unfinished", "run": len(journal.results["runs"]), "results": {}}
    journal.save(step, record)
    try:
        for label, result in step.measure(bench):
            record["results"][label] = {key: value for key, value in result.items() if key != "coef"}
            journal.save(step, record)
        record["status"] = "ok"
    except Overran:
        record |= {"status": "overran"} if start + share <= end else {"why": "the run's time was up"}
    except Exception as error:  # Not even a fault in a step may cost the later ones.
        record |= {"status": "failed", "why": str(error) if isinstance(error, Failed) else repr(error)}
        bench.shell.note(traceback.format_exc())
    record["seconds"] = time.monotonic() - start
    journal.save(step, record)
    print(f"{step.name}: {record['status']}", record.get("why", ""), flush=True)
    return str(record["status"])


def take_all(steps: list[Step], bench: Bench, journal: Journal, patience: float, end: float) -> bool:
    """Reports whether all went well."""
    outcomes: dict[str, str] = {}
    for step in steps:
        if "cases" in step.needs and not CASES.exists():
            journal.save(step, {"status": "skipped", "why": "the bundle was made without the reference cases"})
            continue
        if "peer" in step.needs and bench.quick:
            journal.save(step, {"status": "skipped", "why": "--quick runs no peers"})
            continue
        if end - time.monotonic() < step.share / 4:  # A shorter step may still fit.
            continue
        if "rows" in step.needs and ROWS.name not in outcomes:
            outcomes[ROWS.name] = take(ROWS, bench, journal, patience * ROWS.share, end)
        if "rows" not in step.needs or outcomes[ROWS.name] == "ok":
            outcomes[step.name] = take(step, bench, journal, patience * step.share, end)
        if step.name == "list":  # It has shown what glmx finds unaided.
            point_to_jax(bench.shell)
    return not {"failed", "overran"} & set(outcomes.values())


def point_to_jax(shell: Shell) -> None:
    """glmx looks for JAX's plugin from PATH, which need not lead to this Python."""
    for folder in sys.path:
        for plugin in Path(folder).glob("jax_plugins/xla_cuda*/xla_cuda_plugin.so"):
            shell.env.setdefault("GLMX_CUDA_PLUGIN", str(plugin))


def nameless_file() -> IO[bytes]:
    """In memory where Python can do that, since writing 16 GB to a disk would disturb the timings."""
    return os.fdopen(os.memfd_create("rows"), "r+b") if hasattr(os, "memfd_create") else tempfile.TemporaryFile()


def prepare(shell: Shell, rehearse: bool, scratch: Path) -> str:
    """Sets the environment of all commands, and describes the machine."""
    shell.deadline = time.monotonic() + 15
    if CPU_PLUGIN.exists():
        shell.env["GLMX_CPU_PLUGIN"] = str(CPU_PLUGIN)
    if rehearse:
        if "GLMX_CPU_PLUGIN" not in shell.env:
            sys.exit(f"{GLMX.parent} has no CPU plugin to play the GPU: set GLMX_CPU_PLUGIN to the path of one")
        shell.env |= standin.environment(scratch, shell.env["GLMX_CPU_PLUGIN"])
        shell.note(summary.REHEARSAL)
        return f"no GPU, {CORES} cores"
    try:
        card = shell.output("nvidia-smi", "--query-gpu=name,memory.total,driver_version", "--format=csv,noheader")
    except (OSError, Failed, Overran):
        card = "no GPU that nvidia-smi names"
    return f"{'; '.join(card.strip().splitlines())}, {CORES} cores"


def parse() -> argparse.Namespace:
    names = [step.name for step in STEPS]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("steps", nargs="*", metavar="STEP", help=f"any of: {' '.join(names)}")
    parser.add_argument("--out", type=Path, default=Path("results"), help="the folder for results (default results)")
    parser.add_argument("--seconds", type=float, help="when to stop the whole run (default 510; 1800 in a rehearsal)")
    parser.add_argument(
        "--patience", type=float, help="multiplies the steps' shares of time (default 1; 4 in a rehearsal)"
    )
    parser.add_argument("--scale", type=float, help="multiplies the rows; 1 needs 40 GB on the GPU")
    parser.add_argument("--rehearse", action="store_true", help="let the CPU play the GPU, on few rows")
    parser.add_argument("--quick", action="store_true", help="very few rows, one case of each group, and no peers")
    options = parser.parse_intermixed_args()
    if unknown := set(options.steps) - set(names):
        parser.error(f"no step is named {min(unknown)}: use {', '.join(names)}")
    # At a scale of 0.02 the rows still overflow the smallest GPU memory.
    scale, seconds, patience = (0.02, 1800, 4) if options.rehearse else (1, 510, 1)
    options.scale = options.scale or (0.002 if options.quick else scale)
    options.seconds, options.patience = options.seconds or seconds, options.patience or patience
    if not GLMX.exists():
        parser.error(f"{GLMX} is missing: make a bundle with benchmarks/gpu/bundle, and run the run.py in that")
    return options


def main() -> int:
    options = parse()
    end = time.monotonic() + options.seconds
    version = (HERE / "version").read_text().strip()
    settings = {"version": version, "scale": options.scale, "rehearsal": options.rehearse, "quick": options.quick}
    journal = Journal(options.out, settings)
    names = options.steps or journal.left()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A stopped peer would dump all its rows.
    with tempfile.TemporaryDirectory() as scratch, nameless_file() as rows:
        shell = Shell(options.out / "log.txt")
        journal.results["runs"].append(prepare(shell, options.rehearse, Path(scratch)))
        if "list" not in names:
            point_to_jax(shell)
        bench = Bench(shell, rows, options.scale, "cpu" if options.rehearse else "cuda", options.quick)
        try:
            well = take_all([step for step in STEPS if step.name in names], bench, journal, options.patience, end)
        except KeyboardInterrupt:
            well = False
    print(f"\n{journal.summary()}", end="")
    return 0 if well and not set(names) & set(journal.left()) and not summary.missed(journal.results) else 1


if __name__ == "__main__":
    sys.exit(main())
