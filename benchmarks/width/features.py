"""Every feature, with the settings that use it and the peer that does the same job."""

from dataclasses import dataclass, field
from typing import Any

import peers

NUMBERS = [f"x{j}" for j in range(12)]
TERMS = " + ".join([*NUMBERS, "region", "shop"])
FEW = "sold ~ x0 + x1 + x2 + x3"
CURVED = "sold ~ ns(x0, 5) + poly(x1, 3) + region * x2 + log(cost) + shop"
MODELS = {"full": f"sold ~ {TERMS}", "few": FEW, "one": "sold ~ x0", "two": "sold ~ x0 + x1"}


@dataclass
class Feature:
    name: str
    peer: peers.Peer | None
    settings: dict[str, Any] = field(default_factory=dict)  # As train.Config names them.
    command: str = "fit"
    models: tuple[str, ...] = ()
    file: str = ""  # The format, where reading is the feature.
    shrink: int = 1  # Divides the two larger sizes.


def fit(name: str, peer: peers.Peer | None, y: str = "sold", **settings: Any) -> Feature:
    return Feature(name, peer, {"Formula": f"{y} ~ {TERMS}", **settings})


def family(name: str, y: str, spelt: str, link: str, **settings: Any) -> Feature:
    label = f"{name}, {settings['Link']}" if "Link" in settings else name
    return fit(label, peers.glum_errors(y, spelt, link), y, Family=name, **settings)


def in_r(code: str, y: str = "sold") -> peers.Peer:
    return peers.InR(code.replace("MODEL", f"{y} ~ {TERMS}"))


def reading(file: str, peer: peers.Peer, shrink: int = 1) -> Feature:
    settings = {"Lambda": 1e-6} if file == "svm" else {"Formula": MODELS["full"], "Vcov": "none"}
    return Feature(f"read {file}", peer, settings, file=file, shrink=shrink)


def plot(kind: str, peer: peers.Peer | None, model: str = "full") -> Feature:
    return Feature(f"plot {kind}", peer, {"Kind": kind}, "plot", (model,))


GLM = "glm(MODEL, binomial, d)"
NET = "(model.matrix(MODEL, d)[, -1], d$sold, family = 'binomial'"
LASSO = {"Formula": MODELS["full"], "Standardize": True}

FEATURES = [
    family("binomial", "sold", "binomial", "logit"),
    fit("binomial, probit", peers.probit(), Link="probit"),
    family("binomial", "sold", "binomial", "cloglog", Link="cloglog"),
    fit("binomial, cauchit", in_r("summary(glm(MODEL, binomial('cauchit'), d))"), Link="cauchit"),
    family("quasi-binomial", "share", "binomial", "logit"),
    fit("multinomial", peers.scikit("newton-cholesky", "kind"), "kind", Family="multinomial", Vcov="none"),
    fit("multinomial, errors", peers.multinomial(), "kind", Family="multinomial"),
    family("gaussian", "cost", "normal", "identity"),
    family("poisson", "count", "poisson", "log"),
    family("quasi-poisson", "count", "poisson", "log"),
    fit("negative-binomial", in_r("summary(MASS::glm.nb(MODEL, d))", "count"), "count", Family="negative-binomial"),
    family("gamma", "cost", "gamma", "log"),
    family("inverse-gaussian", "cost", "inverse.gaussian", "log"),
    family("tweedie", "count", "tweedie (1.5)", "log", Power=1.5),
    fit("trials", peers.glum_errors("share", "binomial", "logit", weights="trials"), "hits", Trials="trials"),
    Feature("splines and interactions", in_r(f"summary(glm({CURVED}, binomial, d))"), {"Formula": CURVED}),
    fit("solver auto", peers.scikit("newton-cholesky"), Vcov="none"),
    fit("solver newton", peers.scikit("newton-cholesky"), Vcov="none", Solver="newton"),
    fit("solver lbfgs", peers.scikit("lbfgs"), Vcov="none", Solver="lbfgs"),
    fit("solver gd", None, Vcov="none", Solver="gd"),
    fit("solver sgd", peers.sgd(), Solver="sgd"),
    fit("ridge", peers.scikit("newton-cholesky", strength=1e-3), Lambda=1e-3),
    fit("lasso", in_r(f"glmnet::glmnet{NET}, lambda = 1e-3)"), Lambda=1e-3, L1Ratio=1, Standardize=True),
    fit("firth", in_r("summary(glm(MODEL, binomial, d, method = brglm2::brglmFit))"), Firth=True),
    fit("errors hc0", peers.glum_errors("sold", "binomial", "logit", robust=True), Vcov="hc0"),
    fit("errors hc1", peers.glum_errors("sold", "binomial", "logit", robust=True), Vcov="hc1"),
    fit("errors hc3", in_r(f"sandwich::vcovHC({GLM}, 'HC3')"), Vcov="hc3"),
    fit("errors clustered", peers.glum_errors("sold", "binomial", "logit", clusters="home"), Cluster="home"),
    Feature("profile intervals", in_r(f"confint(glm({FEW}, binomial, d))"), {"Formula": FEW, "Profile": True}),
    fit("tests of terms", in_r(f"drop1({GLM}, test = 'LRT')"), TestTerms=True),
    fit("residuals", in_r(f"{{m <- {GLM}; list(residuals(m), cooks.distance(m))}}"), Residuals=True),
    fit("holdout", peers.holdout(), Holdout=0.2, Vcov="none"),
    fit("streaming", None, Memory=300_000_000),
    Feature("path", in_r(f"glmnet::glmnet{NET})"), LASSO, "path"),
    Feature("cv", in_r(f"glmnet::cv.glmnet{NET}, nfolds = 5)"), LASSO, "cv"),
    Feature("predict", peers.predict(), {}, "predict", ("full",)),
    Feature("predict, intervals", peers.fitted("intervals"), {"Interval": True}, "predict", ("full",)),
    Feature("evaluate", peers.evaluate(), {}, "evaluate", ("full",)),
    Feature("margins", peers.fitted("margins"), {}, "margins", ("full",)),
    Feature("summary", peers.fitted("summary"), {}, "summary", ("full",)),
    Feature("test", peers.fitted("test"), {}, "test", ("full",)),
    Feature("compare", None, {}, "compare", ("few", "full")),
    Feature("export", peers.export(), {}, "export", ("full",)),
    Feature("report", None, {}, "report", ("full",)),
    reading("csv", peers.read_and_fit("csv")),
    reading("csv.gz", peers.read_and_fit("csv")),
    reading("csv.zst", peers.read_and_fit("csv")),
    reading("folder", peers.read_and_fit("folder")),
    reading("parquet", peers.read_and_fit("parquet")),
    reading("xlsx", peers.read_and_fit("xlsx"), shrink=10),
    reading("svm", peers.read_and_fit("svm")),
    plot("fit", None, "one"),
    plot("effect", None, "one"),
    plot("boundary", peers.picture("boundary"), "two"),
    plot("roc", peers.picture("roc")),
    plot("precision-recall", peers.picture("precision-recall")),
    plot("calibration", peers.picture("calibration")),
    plot("coefficients", None),
    plot("residuals", None),
    plot("path", in_r(f"{{png(nullfile()); plot(glmnet::glmnet{NET})); dev.off()}}")),
    plot("cv", in_r(f"{{png(nullfile()); plot(glmnet::cv.glmnet{NET}, nfolds = 5)); dev.off()}}")),
    plot("convergence", None),
]
