"""What other budgets would give: new models, judged on rows that they have not seen."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray

from edgeferns.errors import EdgefernsError
from edgeferns.model import AnomalyHead, Model
from edgeferns.model.cost import model_cost
from edgeferns.report.quality import Quality, quality
from edgeferns.report.rows import Rows
from edgeferns.train.anomaly import FernAnomalyDetector
from edgeferns.train.estimators import FernClassifier, FernRegressor
from edgeferns.train.folds import folds

_MOST_ROWS = 20_000  # to train on
_BUDGETS = 5
_TOP_BUDGETS = 8192, 32_768


@dataclass(frozen=True)
class Point:
    budget: int
    flash: int = 0
    quality: Quality | None = None
    fault: str = ""  # why there is no model


@dataclass(frozen=True)
class Sweep:
    points: list[Point]
    train: Rows
    test: Rows
    split: bool  # whether both are parts of the same rows, which the reported model may have seen


def default_budgets(model: Model) -> list[int]:
    """Powers of two around the model's size."""
    top = np.clip(4 * 2 ** math.ceil(math.log2(model_cost(model).flash)), *_TOP_BUDGETS)
    return sorted({max(int(top) >> halvings, 1024) for halvings in range(_BUDGETS)})


def sweep(
    model: Model,
    train: Rows,
    test: Rows,
    split: bool,
    budgets: Sequence[int],
    seed: int,
    n_jobs: int | None,
    report: Callable[[float], None],
) -> Sweep:
    if split:
        train, test = _split(model, train, test, seed)
    train = train.at_most(_MOST_ROWS)
    threads = Parallel(n_jobs, require="sharedmem", return_as="generator", batch_size=1)
    largest_first, points = sorted(set(budgets), reverse=True), list[Point]()
    for point in threads(delayed(_point)(model, train, test, b, seed) for b in largest_first):
        points.insert(0, point)
        report(len(points) / len(largest_first))
    return Sweep(points, train, test, split)


def _split(model: Model, rows: Rows, labelled: Rows, seed: int) -> tuple[Rows, Rows]:
    """Hold out as training does. A detector's `rows` are normal; `labelled` has the anomalies."""
    strata = _numbered(rows.y if model.labels else np.zeros(len(rows)))
    groups = None if rows.groups is None else _numbered(rows.groups)
    overlap = (model.window.length - 1) // model.window.hop if model.window else 0
    ordered = rows.time_ordered or bool(model.window)
    fitted, held = folds(strata, ordered, len(rows), seed, groups, overlap)[0]
    test = rows.subset(np.setdiff1d(held, fitted))
    if model.head.kind == "anomaly" and labelled.y is not None:
        anomalies = labelled.X[labelled.y < 0]
        y = np.repeat([1, -1], [len(test), len(anomalies)])
        test = replace(test, X=np.vstack([test.X, anomalies]), y=y, groups=None)
    return rows.subset(fitted), test


def _numbered(values: Any) -> NDArray[np.intp]:
    return np.unique(values, return_inverse=True)[1]


def _point(model: Model, train: Rows, test: Rows, budget: int, seed: int) -> Point:
    if not len(test):
        return Point(budget, fault="there are too few rows to hold any out")
    estimator = _estimator(model).set_params(
        flash=budget,
        input_type=model.inputs.dtype,
        time_ordered=train.time_ordered,
        n_jobs=1,
        random_state=seed,
    )
    X = train.X.reshape(len(train), *model.inputs.shape) if model.window else train.X
    try:
        trained = estimator.fit(X, train.y, groups=train.groups).model_
        return Point(budget, model_cost(trained).flash, quality(trained, test))
    except EdgefernsError as error:
        return Point(budget, fault=str(error))


def _estimator(model: Model) -> Any:
    """One that takes the model's converted inputs."""
    categorical = {*model.inputs.categories, *(c.column for c in model.encoder.categories)}
    settings: dict[str, Any] = {"categorical_features": sorted(categorical) or None}
    if model.window:
        settings = {"hop": model.window.hop}
    if isinstance(model.head, AnomalyHead):
        return FernAnomalyDetector(false_alarms=model.head.false_alarms, **settings)
    return (FernClassifier if model.labels else FernRegressor)(tune=False, **settings)
