"""How well anomaly scores tell anomalies from normal samples."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def detection_figures(anomalous: NDArray[np.bool_], scores: NDArray[Any]) -> dict[str, Any]:
    """A score above 0 is an alarm. A figure that needs a kind of row that is absent is None."""
    alarms, normal = scores > 0, np.sort(scores[~anomalous])
    below = sum(np.searchsorted(normal, scores[anomalous], side) for side in ("left", "right"))
    both = anomalous.any() and len(normal)
    return {
        "accuracy": float(np.mean(alarms == anomalous)),
        "auc": float(np.mean(below) / 2 / len(normal)) if both else None,
        "detected": float(alarms[anomalous].mean()) if anomalous.any() else None,
        "false_alarms": float(alarms[~anomalous].mean()) if len(normal) else None,
        "anomalies": int(anomalous.sum()),
        "rows": len(scores),
    }
