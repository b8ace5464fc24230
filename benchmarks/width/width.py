"""Times every feature through the command line and the Go API at three sizes, beside a peer at the first two."""

import argparse
import json
import re
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import peers
import pyarrow as pa
import pyarrow.csv
from features import FEATURES, MODELS, NUMBERS, Feature
from scipy import special
from sklearn import datasets

SIZES = (2_000, 200_000, 2_000_000)


def make_rows(rows: int, seed: int) -> Any:
    """Twelve numbers that share a cause, factors of 8 and 25 levels, and a response for each family."""
    rng = np.random.default_rng(seed)
    x = (rng.standard_normal((rows, len(NUMBERS))) + rng.standard_normal((rows, 1))).round(5)
    region, shop, trials = rng.integers(8, size=rows), rng.integers(25, size=rows), rng.integers(1, 10, rows)
    eta = x @ rng.normal(0, 0.2, len(NUMBERS)) + rng.normal(0, 0.3, 8)[region] + rng.normal(0, 0.3, 25)[shop]
    mean, hits = np.exp(eta / 2), rng.binomial(trials, special.expit(eta))
    return pd.DataFrame(x, columns=NUMBERS).assign(
        region=np.array([f"region {k}" for k in range(8)])[region],
        shop=np.array([f"shop {k}" for k in range(25)])[shop],
        sold=rng.binomial(1, special.expit(eta)),
        kind=np.array(list("abcd"))[np.argmax(rng.gumbel(np.outer(eta, [0, 0.5, 1, -1])), axis=1)],
        count=rng.poisson(mean * rng.gamma(3, 1 / 3, rows)),
        cost=rng.gamma(4, mean / 4).round(6),
        trials=trials,
        hits=hits,
        share=hits / trials,
        home=rng.integers(rows // 20, size=rows),
    )


def write(frame: Any, file: Path) -> None:
    if file.suffix == ".parquet":
        frame.to_parquet(file)
    elif file.suffix == ".xlsx":
        frame.to_excel(file, index=False)
    elif file.suffix == ".svm":
        datasets.dump_svmlight_file(peers.Rows(file).dense, frame["sold"], str(file))
    elif file.suffix == ".folder":
        file.mkdir()
        for k in range(20):
            write(frame[k * len(frame) // 20 : (k + 1) * len(frame) // 20], file / f"{k:02}.csv")
    else:
        with pa.output_stream(file) as stream:
            pyarrow.csv.write_csv(pa.Table.from_pandas(frame, preserve_index=False), stream)


def flags(settings: dict[str, Any], out: Path) -> list[str]:
    listed = []
    for key, value in settings.items():
        flag = "--" + re.sub("(?<=.)([A-Z])", r"-\1", key).lower()
        listed += [flag, f"{out}.csv"] if key == "Residuals" else [flag] if value is True else [flag, str(value)]
    return listed


class Bench:
    def __init__(self, programs: Path, folder: Path, seed: int) -> None:
        self.glmx, self.api, self.folder, self.seed = programs / "glmx", programs / "width", folder, seed

    def file(self, rows: int, kind: str) -> Path:
        file = self.folder / str(rows) / f"rows.{kind}"
        if not file.exists():
            file.parent.mkdir(exist_ok=True, parents=True)
            write(make_rows(rows, self.seed) if kind == "parquet" else self.rows(rows).frame, file)
        return file

    def rows(self, rows: int, kind: str = "parquet") -> peers.Rows:
        return cached_rows(self.file(rows, kind))

    def model(self, rows: int, name: str) -> str:
        path = self.file(rows, "parquet").with_name(f"{name}.json")
        if not path.exists():
            self.run(["fit", str(self.file(rows, "parquet")), "--formula", MODELS[name], "-o", str(path)])
        return str(path)

    def run(self, arguments: list[str]) -> None:
        subprocess.run([self.glmx, *arguments], check=True, capture_output=True)

    def command(self, f: Feature, rows: int) -> float:
        data, out = [str(self.file(rows, f.file or "parquet"))], self.folder / "out"
        more = {"summary": [], "compare": [], "test": ["x0 = x1"], "export": []}.get(f.command, data)
        suffix = {"predict": "csv", "plot": "png", "report": "html", "export": "onnx"}.get(f.command)
        arguments = [f.command, *(self.model(rows, name) for name in f.models), *more, *flags(f.settings, out)]
        return peers.best_time(lambda: self.run([*arguments, *(["-o", f"{out}.{suffix}"] if suffix else [])]))

    def in_go(self, f: Feature, rows: int) -> float:
        task = {
            "Command": f.command,
            "Data": str(self.file(rows, f.file or "parquet")),
            "FromFile": bool(f.file),
            "Models": [self.model(rows, name) for name in f.models],
            "Settings": {"Family": "binomial", **f.settings},
        }
        return float(subprocess.check_output(self.api, input=json.dumps(task), text=True))

    def row(self, f: Feature, with_peer: bool) -> str:
        sizes = [SIZES[0], *(size // f.shrink for size in SIZES[1:])]
        command, go = [self.command(f, rows) for rows in sizes], [self.in_go(f, rows) for rows in sizes]
        cells = [f.name, *map(milliseconds, command + go)]
        if f.peer is None or not with_peer:
            return f"| {' | '.join(cells)} | | | | | |"
        for rows in sizes[:2]:
            self.file(rows, "csv")
        theirs = [f.peer.seconds(self.rows(rows, f.file or "parquet")) for rows in sizes[:2]]
        ratios = [f"{peer / ours:.1f}×" for peer, ours in zip(theirs, go, strict=False)]
        return f"| {' | '.join([*cells, f.peer.name, *map(milliseconds, theirs), *ratios])} |"


@cache
def cached_rows(file: Path) -> peers.Rows:
    return peers.Rows(file)


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:,.0f}" if seconds >= 0.01 else f"{seconds * 1e3:.2g}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="?", default="", help="a regular expression that picks features")
    parser.add_argument("--bin", type=Path, required=True, help="the folder of glmx and width")
    parser.add_argument("--data", type=Path, help="a folder in which to keep the tables")
    parser.add_argument("--seed", type=int, default=11)
    parser.add_argument("--no-peers", action="store_true")
    options = parser.parse_args()
    print("| feature, ms | command S | L | XL | Go S | L | XL | peer | S | L | peer / Go, S | L |")
    print("| --- |" + " --: |" * 6 + " --- |" + " --: |" * 4)
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options.bin, options.data or Path(scratch), options.seed)
        for feature in FEATURES:
            if re.search(options.names, feature.name):
                print(bench.row(feature, not options.no_peers), flush=True)


if __name__ == "__main__":
    main()
