"""How well a model does on rows, in the figures that suit its head."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.errors import require
from edgeferns.measure.accuracy import classification_figures, regression_figures
from edgeferns.measure.detection import detection_figures
from edgeferns.model import Model
from edgeferns.report.rows import Rows

_MOST_UNKNOWN_LABELS = 1000


@dataclass(frozen=True)
class Quality:
    name: str  # of the figure that sums it up
    value: float
    figures: dict[str, Any]
    scores: NDArray[np.int32]

    @property
    def is_share(self) -> bool:
        return self.name not in ("R²", "AUC")

    def __str__(self) -> str:
        return f"{self.value:.2%}" if self.is_share else f"{self.value:.3f}"


def quality(model: Model, rows: Rows) -> Quality:
    scores = model.scores_of_converted(rows.X)
    if model.head.kind == "anomaly":
        return _detection(scores, rows.y)
    assert rows.y is not None
    truth = rows.y.tolist()
    if model.head.kind == "value":
        figures = regression_figures(truth, model.head.predict(scores))
        return Quality("R²", figures["r2"], figures, scores)
    unknown = sorted(set(truth) - set(model.labels))
    require(
        len(unknown) < len(set(truth)) and len(unknown) <= _MOST_UNKNOWN_LABELS,
        f"{rows.origin}: the labels are not the model's",
    )
    figures = classification_figures([*model.labels, *unknown], truth, scores.argmax(axis=1))
    return Quality("accuracy", figures["accuracy"], figures | {"unknown": len(unknown)}, scores)


def _detection(scores: NDArray[np.int32], y: NDArray[Any] | None) -> Quality:
    anomalous, alarms = np.zeros(len(scores), bool) if y is None else y < 0, scores[:, 0] > 0
    figures = detection_figures(anomalous, scores[:, 0])
    figures["confusion_matrix"] = (
        np.bincount(2 * anomalous + alarms, minlength=4).reshape(2, 2).tolist()
    )
    if figures["auc"] is None:
        return Quality("share flagged", float(alarms.mean()), figures, scores)
    return Quality("AUC", figures["auc"], figures, scores)
