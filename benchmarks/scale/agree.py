"""Checks that two outputs of `glmx fit --json` are the same fit: agree.py WANT.json GOT.json."""

import json
import sys
from pathlib import Path
from typing import Any

Summary = dict[str, Any]


def gaps(want: Summary, got: Summary) -> dict[str, float]:
    """The largest relative difference in the objective, the estimates and the standard errors."""
    found = {"objective": abs(got["objective"] / want["objective"] - 1)}
    pairs = list(zip(want["coefficients"], got["coefficients"], strict=True))
    for key in ("estimate", "std_error"):
        found[key] = max((abs(b[key] / a[key] - 1) for a, b in pairs if a[key]), default=0.0)
    return found


def agree(want: Summary, got: Summary) -> bool:
    found = gaps(want, got)
    close = found["objective"] <= 1e-8 and found["estimate"] <= 1e-6 and found["std_error"] <= 1e-6
    return close and got["rows"] == want["rows"]


def describe(want: Summary, got: Summary) -> str:
    return ", ".join(f"{key} {gap:.0e}" for key, gap in gaps(want, got).items())


if __name__ == "__main__":
    want, got = (json.loads(Path(path).read_text()) for path in sys.argv[1:])
    seconds = got["seconds"]["read"] + got["seconds"]["fit"]
    print(f"{got['rows']['used']} rows, {got['passes']} passes, {seconds:.1f} s; differences: {describe(want, got)}")
    sys.exit(0 if agree(want, got) else 1)
