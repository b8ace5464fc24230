"""Times Spark MLlib to a relative 1e-8 of a known optimum: spark.py FOLDER OBJECTIVE.

A first fit finds how many iterations that takes, and warms the JVM. The timed one is told to stop
there, so Spark pays for neither its start nor a test of convergence, and it has memory to cache all rows.
"""

import json
import sys
import time
from typing import Any

from pyspark.ml.classification import LogisticRegression
from pyspark.ml.feature import VectorAssembler
from pyspark.sql import SparkSession


def fit(spark: Any, folder: str, iterations: int) -> Any:
    rows = spark.read.parquet(folder)
    features = VectorAssembler(inputCols=[name for name in rows.columns if name != "y"], outputCol="features")
    return LogisticRegression(labelCol="y", maxIter=iterations, tol=1e-13).fit(features.transform(rows))


def main(folder: str, optimum: float) -> None:
    settings = {"driver.memory": "12g", "driver.host": "127.0.0.1", "ui.enabled": "false", "log.level": "ERROR"}
    builder = SparkSession.Builder().master("local[*]")
    for key, value in settings.items():
        builder = builder.config(f"spark.{key}", value)
    spark = builder.getOrCreate()
    history = fit(spark, folder, 300).summary.objectiveHistory
    iterations = next(i for i, value in enumerate(history) if value <= optimum * (1 + 1e-8))
    jobs, start = spark.sparkContext.statusTracker().getJobIdsForGroup, time.perf_counter()
    before = len(jobs())
    model = fit(spark, folder, iterations)
    seconds, passes = time.perf_counter() - start, len(jobs()) - before
    excess = model.summary.objectiveHistory[-1] / optimum - 1
    print(json.dumps({"seconds": seconds, "passes": passes, "iterations": iterations, "excess": excess}))


if __name__ == "__main__":
    main(sys.argv[1], float(sys.argv[2]))
