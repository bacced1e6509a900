"""How well predictions match labels or values."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


def classification_figures(
    labels: Sequence[Any], truth: Sequence[Any], predicted: NDArray[np.intp]
) -> dict[str, Any]:
    """`predicted` holds indices of `labels`. A ratio with nothing to count is 0.

    scikit-learn has these figures too, but importing it would double the time of `evaluate`.
    """
    index = {label: position for position, label in enumerate(labels)}
    matrix = np.zeros((len(labels), len(labels)), int)
    np.add.at(matrix, (np.array([index[label] for label in truth]), predicted), 1)
    hits, actual, claimed = (n.tolist() for n in (matrix.diagonal(), matrix.sum(1), matrix.sum(0)))
    classes = [
        {
            "label": label,
            "precision": hit / max(said, 1),
            "recall": hit / max(rows, 1),
            "f1": 2 * hit / max(rows + said, 1),
            "rows": rows,
        }
        for label, hit, rows, said in zip(labels, hits, actual, claimed, strict=True)
    ]
    return {
        "accuracy": sum(hits) / len(truth),
        "rows": len(truth),
        "classes": classes,
        "confusion_matrix": matrix.tolist(),
    }


def regression_figures(truth: Sequence[float], predicted: NDArray[Any]) -> dict[str, Any]:
    """Where the truth does not vary, R² is 1 for exact answers and 0 for others."""
    errors, variance = predicted - np.asarray(truth, float), float(np.var(truth, dtype=float))
    squared = float(np.mean(errors**2))
    return {
        "r2": 1 - squared / variance if variance else float(not squared),
        "rmse": squared**0.5,
        "mae": float(np.mean(np.abs(errors))),
        "rows": len(errors),
    }
