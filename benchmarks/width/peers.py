"""The peers' side of each feature. They keep their own tolerances, but for scikit-learn's, which is far from exact."""

import io
import subprocess
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import glum
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pyarrow.csv
import pyarrow.dataset
import skl2onnx
import statsmodels.api as sm
from sklearn import calibration, datasets, inspection, linear_model, metrics, model_selection

Work = Callable[[], object]
warnings.simplefilter("ignore")
plt.switch_backend("agg")


class Rows:
    """A table as each peer likes it, which is made before the clock starts."""

    def __init__(self, file: Path) -> None:
        self.file = file

    @cached_property
    def frame(self) -> Any:
        return pd.read_parquet(self.file.with_name("rows.parquet"))

    @cached_property
    def dense(self) -> Any:
        return pd.get_dummies(predictors(self.frame), drop_first=True, dtype=float).to_numpy()


def predictors(frame: Any) -> Any:
    return frame.filter(regex=r"^(x\d+|region|shop)$").astype({"region": "category", "shop": "category"})


def best_time(work: Work) -> float:
    times: list[float] = []
    while not times or len(times) < 7 and sum(times) < 2:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


@dataclass
class InPython:
    name: str
    prepare: Callable[[Rows], Work]

    def seconds(self, rows: Rows) -> float:
        return best_time(self.prepare(rows))


@dataclass
class InR:
    code: str
    name: str = "R"

    def seconds(self, rows: Rows) -> float:
        script = f"""library(splines); d <- read.csv(commandArgs(TRUE), stringsAsFactors = TRUE); times <- c()
        while (length(times) < 7 && sum(times) < 2) times <- c(times, system.time({self.code})[[3]])
        cat(min(times))"""
        command = ["Rscript", "-e", script, str(rows.file.with_name("rows.csv"))]
        return float(subprocess.check_output(command, stderr=subprocess.DEVNULL))


Peer = InPython | InR


def glum_errors(y: str, family: str, link: str, weights: str = "", clusters: str = "", robust: bool = False) -> Peer:
    def prepare(rows: Rows) -> Work:
        x, d = predictors(rows.frame), rows.frame
        model = glum.GeneralizedLinearRegressor(
            family=family, link=link, alpha=0, drop_first=True, robust=robust or bool(clusters)
        )
        return lambda: model.fit(x, d[y], d.get(weights), store_covariance_matrix=True, clusters=d.get(clusters))

    return InPython("glum", prepare)


def logistic(solver: str = "newton-cholesky", c: float = np.inf) -> Any:
    return linear_model.LogisticRegression(C=c, solver=solver, tol=1e-6, max_iter=10_000)


def scikit(solver: str, y: str = "sold", strength: float = 0) -> Peer:
    def prepare(rows: Rows) -> Work:
        x, labels = rows.dense, pd.factorize(rows.frame[y])[0]
        return lambda: logistic(solver, 1 / (strength * len(x)) if strength else np.inf).fit(x, labels)

    return InPython("scikit-learn", prepare)


def on_dense(name: str, work: Callable[[Any, Any], object], y: str = "sold") -> Peer:
    def prepare(rows: Rows) -> Work:
        x, labels = rows.dense, pd.factorize(rows.frame[y], sort=True)[0]
        return lambda: work(x, labels)

    return InPython(name, prepare)


def probit() -> Peer:
    return on_dense("statsmodels", lambda x, y: sm.Probit(y, sm.add_constant(x), check_rank=False).fit(disp=0).bse)


def multinomial() -> Peer:
    return on_dense("statsmodels", lambda x, y: sm.MNLogit(y, sm.add_constant(x)).fit(disp=0).bse, "kind")


def sgd() -> Peer:
    return on_dense("scikit-learn", linear_model.SGDClassifier("log_loss", penalty=None).fit)


def score(model: Any, x: Any, y: Any) -> object:
    p = model.predict_proba(x)[:, 1]
    return metrics.log_loss(y, p), metrics.roc_auc_score(y, p), metrics.confusion_matrix(y, p > 0.5)


def holdout() -> Peer:
    def work(x: Any, y: Any) -> object:
        x, held, y, truth = model_selection.train_test_split(x, y, test_size=0.2, stratify=y)
        return score(logistic().fit(x, y), held, truth)

    return on_dense("scikit-learn", work)


def after_fit(name: str, work: Callable[[Any, Any, Any], object], columns: int | None = None) -> Peer:
    def prepare(rows: Rows) -> Work:
        x, y = rows.dense[:, :columns], rows.frame["sold"].to_numpy()
        model = logistic().fit(x, y)
        return lambda: work(model, x, y)

    return InPython(name, prepare)


def predict() -> Peer:
    """From the table, as glmx starts: its levels are text, not yet indicators."""

    def prepare(rows: Rows) -> Work:
        model = glum.GeneralizedLinearRegressor(family="binomial", alpha=0, drop_first=True)
        model.fit(predictors(rows.frame), rows.frame["sold"])
        return lambda: model.predict(predictors(rows.frame))

    return InPython("glum", prepare)


def evaluate() -> Peer:
    return after_fit("scikit-learn", score)


def export() -> Peer:
    return after_fit("skl2onnx", lambda model, x, _: skl2onnx.to_onnx(model, x[:1]).SerializeToString())


def fitted(job: str) -> Peer:
    def prepare(rows: Rows) -> Work:
        x = sm.add_constant(rows.dense)
        result = sm.Logit(rows.frame["sold"].to_numpy(), x).fit(disp=0)
        jobs: dict[str, Work] = {
            "intervals": lambda: result.get_prediction(x).conf_int(),
            "margins": result.get_margeff,
            "summary": lambda: str(result.summary()),
            "test": lambda: result.wald_test("x1 = x2", scalar=True),
        }
        return jobs[job]

    return InPython("statsmodels", prepare)


def read_and_fit(kind: str) -> Peer:
    used = [*(f"x{j}" for j in range(12)), "region", "shop", "sold"]

    def work(file: Path) -> object:
        if kind == "svm":
            return logistic(c=5).fit(*datasets.load_svmlight_file(file))
        if kind == "xlsx":
            frame = pd.read_excel(file, engine="calamine")
        elif kind == "csv":
            options = pyarrow.csv.ConvertOptions(include_columns=used)
            frame = pyarrow.csv.read_csv(file, convert_options=options).to_pandas()
        else:
            frame = pyarrow.dataset.dataset(file, format=kind.replace("folder", "csv")).to_table(used).to_pandas()
        model = glum.GeneralizedLinearRegressor(family="binomial", alpha=0, drop_first=True)
        return model.fit(predictors(frame), frame["sold"])

    name = {"svm": "scikit-learn", "xlsx": "calamine, glum"}.get(kind, "Arrow, glum")
    return InPython(name, lambda rows: lambda: work(rows.file))


def picture(kind: str) -> Peer:
    def work(model: Any, x: Any, y: Any) -> None:
        if kind == "boundary":
            shown = inspection.DecisionBoundaryDisplay.from_estimator(model, x, response_method="predict_proba")
            shown.ax_.scatter(*x[:3000].T, c=y[:3000])
        else:
            displays = {"roc": metrics.RocCurveDisplay, "precision-recall": metrics.PrecisionRecallDisplay}
            shown = displays.get(kind, calibration.CalibrationDisplay).from_estimator(model, x, y)
        shown.figure_.savefig(io.BytesIO(), format="png", dpi=150)
        plt.close(shown.figure_)

    return after_fit("scikit-learn", work, 2 if kind == "boundary" else None)
