"""Checks exported models with onnxruntime against `glmx predict`, for every family and link.

usage: check.py GLMX
"""

import csv
import io
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

TESTDATA = Path(__file__).resolve().parents[2] / "internal/cli/testdata"
TOLERANCE = 1e-6
ROWS: dict[str, list[float] | list[str]] = {
    "x": [0.3, -1.2, 40, -40, 800, -800, 1e6, -1e6, float("nan"), 0],
    "z": [5, 1.5, 9, 0.01, 300, 2, 7, 3, 4, 4],
    "w": [1, 2, 0.5, 1, 1, 3, 1, 1, 1, 1],
    "g": ["a", "b", "c", "a", "b", "c", "a", "b", "c", ""],
    "h": ["u", "v"] * 5,
}
TERMS = [
    "x * g + g:h + log(z)",
    "ns(z, 4):h + poly(x, 3)",
    "I(z > 5):x + g + I(x * (z > 5) - x * (z > 6)) + I(z > 200) + I(2 * x)",
    "0 + g/x + I(z > 5) + I(x != 0) + sqrt(z) + cos(z) + log1p(z) + log10(z):sin(z) + I(-abs(x)^2 / exp(1))",
]


def fits() -> list[list[str]]:
    found = [["event ~ x + z + g", "--link", link] for link in ("logit", "probit", "cloglog", "cauchit")]
    found += [["cbind(wins, trials - wins) ~ x + g", "--family", "quasi-binomial", "--link", "log"]]
    found += [["amount ~ x + g", "--family", "gamma", "--link", link] for link in ("identity", "inverse", "sqrt")]
    found += [["amount ~ x + g", "--family", family] for family in ("gaussian", "gamma", "inverse-gaussian")]
    counts = [["poisson"], ["quasi-poisson"], ["negative-binomial"], ["tweedie", "--power", "1.5"]]
    found += [["count ~ x + g", "--exposure", "w", "--family", *family] for family in counts]
    found += [[f"event ~ {terms}"] for terms in TERMS]
    return found + [[f"class ~ {terms}", "--family", "multinomial"] for terms in TERMS]


def agree(got: np.ndarray, want: np.ndarray) -> bool:
    # Where a mean overflows, onnxruntime may stop at a number near the largest.
    got, want = np.clip(got, -1e300, 1e300), np.clip(want, -1e300, 1e300)
    return bool(np.allclose(got, want, rtol=TOLERANCE, atol=TOLERANCE, equal_nan=True))


def check(glmx: str, fit: list[str], feeds: dict[str, np.ndarray], rows: Path) -> bool:
    model, exported = rows.with_name("m.json"), rows.with_name("m.onnx")
    subprocess.check_output([glmx, "fit", *fit, "-o", model])
    subprocess.check_output([glmx, "export", model, "-o", exported])
    header, *body = csv.reader(io.StringIO(subprocess.check_output([glmx, "predict", model, rows], text=True)))
    onnx.checker.check_model(str(exported), full_check=True)
    session = onnxruntime.InferenceSession(exported)
    outputs = session.run(None, {i.name: feeds[i.name] for i in session.get_inputs()})
    got = {output.name: value for output, value in zip(session.get_outputs(), outputs, strict=True)}
    columns = [j for j, name in enumerate(header) if name.startswith(("probability", "mean"))]
    want = np.array([[float(row[j] or "nan") for j in columns] for row in body]).squeeze()
    same_classes = "class" not in got or list(got["class"]) == [row[-1] for row in body]
    return same_classes and agree(got["mean" if "mean" in got else "probability"], want)


def main() -> int:
    glmx = sys.argv[1]
    feeds = {name: np.array(v, dtype=object if isinstance(v[0], str) else float) for name, v in ROWS.items()}
    with tempfile.TemporaryDirectory() as scratch:
        rows, sparse = Path(scratch, "rows.csv"), Path(scratch, "rows.svm")
        with rows.open("w", newline="") as file:
            csv.writer(file).writerows([list(ROWS), *zip(*ROWS.values(), strict=True)])
        sparse.write_text("1 1:2 3:1\n0 2:1\n0 1:-1 3:4\n")
        cases = [([str(TESTDATA / "rows.csv"), "--formula", *fit], feeds, rows) for fit in fits()]
        cases += [([str(sparse), "-C", "1"], {"features": np.array([[2.0, 0, 1], [0, 1, 0], [-1, 0, 4]])}, sparse)]
        failures = [fit for fit, inputs, file in cases if not check(glmx, fit, inputs, file)]
    for fit in failures:
        print("onnxruntime disagrees:", *fit)
    print(f"onnx: {len(cases) - len(failures)} passed, {len(failures)} failed")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
