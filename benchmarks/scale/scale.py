"""Times fits of rows that stream and of rows on Beam, beside Spark MLlib, and checks every answer."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import agree
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from scipy import signal

HERE = Path(__file__).parent


@dataclass
class Run:
    seconds: float
    peak: float  # Bytes.
    summary: agree.Summary


def write_shards(folder: Path, rows: int, columns: int, suffix: str, shards: int = 16) -> Path:
    """Normal columns, each correlated 0.9 with the one before, and a logistic response."""
    done = folder / "_SUCCESS"
    if done.exists():
        return folder
    folder.mkdir(parents=True, exist_ok=True)
    rng, fresh = np.random.default_rng(1), (1 - 0.9**2) ** 0.5
    slopes = rng.standard_normal(columns) * 2 / columns**0.5
    for shard in range(shards):
        x = signal.lfilter([fresh], [1, -0.9], rng.standard_normal((columns, rows // shards)), axis=0)
        x = x.round(4) if suffix == "csv" else x
        y = (slopes @ x - 1 > rng.logistic(size=x.shape[1])).astype(int)
        table = pa.table({**{f"x{j}": column for j, column in enumerate(x)}, "y": y})
        write = pyarrow.csv.write_csv if suffix == "csv" else pq.write_table
        write(table, folder / f"part-{shard:02}.{suffix}")
    done.touch()
    return folder


def run(*command: str | Path) -> Run:
    """GNU time gives the peak, since a child of this process would start with this one's."""
    with tempfile.NamedTemporaryFile("r") as peak:
        start = time.perf_counter()
        output = subprocess.check_output(["/usr/bin/time", "-f", "%M", "-o", peak.name, *command])
        return Run(time.perf_counter() - start, 1024 * float(peak.read()), json.loads(output))


def median(*command: str | Path) -> Run:
    return sorted((run(*command) for _ in range(3)), key=lambda r: r.seconds)[1]


def report(name: str, got: Run, want: Run) -> bool:
    same = agree.agree(want.summary, got.summary)
    cells = f"{got.seconds:.1f} s | {got.summary['passes']} | {got.peak / 1e6:,.0f} MB"
    print(f"| {name} | {cells} | {agree.describe(want.summary, got.summary)} |{'' if same else ' INEXACT'}", flush=True)
    return same


def read_once(folder: Path) -> tuple[float, float]:
    """The seconds to decode every file with Arrow, and to read their bytes alone, on all cores."""
    files = sorted(folder.glob("part-*"))
    start = time.perf_counter()
    for file in files:
        (pyarrow.csv.read_csv if file.suffix == ".csv" else pq.read_table)(file)
    decoded = time.perf_counter()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda file: subprocess.run(["cat", file], stdout=subprocess.DEVNULL, check=True), files))
    return decoded - start, time.perf_counter() - decoded


def capped(options: argparse.Namespace, columns: int, suffix: str) -> bool:
    """8 GB of numbers under 1 GB of memory."""
    rows = int(options.scale * 1e9 / columns)
    folder = write_shards(options.data / f"{rows}x{columns}-{suffix}", rows, columns, suffix)
    fit = (options.bin / "glmx", "fit", folder, "--target", "y", "--json")
    whole, streamed = run(*fit), median(*fit, "--memory", "1GB")
    decode, raw = read_once(folder)
    print(f"\n{rows:,} x {columns}, {suffix}: one read takes {decode:.1f} s decoded, and {raw:.2f} s as bytes\n")
    report("in memory", whole, whole)
    return report("`--memory 1GB`", streamed, whole) and streamed.peak < 1e9


def race(options: argparse.Namespace) -> bool:
    """10,000,000 rows in 16 shards."""
    rows = int(options.scale * 1e7)
    folder = write_shards(options.data / f"{rows}x50-parquet", rows, 50, "parquet")
    fit = ("fit", folder, "--target", "y", "--json")
    whole = median(options.bin / "glmx", *fit)
    print(f"\n{rows:,} x 50, parquet\n")
    report("in memory", whole, whole)
    held = report("`--memory 1GB`", median(options.bin / "glmx", *fit, "--memory", "1GB"), whole)
    held &= report("Beam on Prism", median(options.bin / "glmx-beam", *fit), whole)
    spark = run(sys.executable, HERE / "spark.py", folder, repr(whole.summary["objective"])).summary
    print(f"| Spark MLlib | {spark['seconds']:.1f} s | {spark['passes']} | | objective {spark['excess']:.0e} |")
    return held


def main() -> int:
    checks = {
        "race": race,
        "parquet": lambda options: capped(options, 100, "parquet"),
        "csv": lambda options: capped(options, 100, "csv"),
        "narrow": lambda options: capped(options, 10, "parquet"),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", default=list(checks), help=", ".join(checks))
    parser.add_argument("--bin", type=Path, required=True, help="the folder of glmx and glmx-beam")
    parser.add_argument("--data", type=Path, help="a folder in which to keep the shards")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the rows")
    options = parser.parse_args()
    kept, held = options.data, True
    print("| fit | whole command | passes | peak memory | against the fit in memory |")
    for name in options.checks:
        with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
            options.data = kept or Path(scratch)
            held &= checks[name](options)
    return 0 if held else 1


if __name__ == "__main__":
    sys.exit(main())
