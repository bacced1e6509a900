"""A detector of windows. With no labels to weigh features by, it goes by what they can reveal."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from edgeferns.model import Model, Window
from edgeferns.model.c.window_cost import window_cost
from edgeferns.model.window_kernel import Statistic
from edgeferns.train.task import Task
from edgeferns.train.windows import candidate_window, with_window, worthwhile

_MERITS: dict[int, float] = {Statistic.DEVIATION: 3, Statistic.MEAN: 2, Statistic.STEP: 2}  # or 1
_FERNS_CODE, _FERNS_SHARE = 500, 0.3  # bytes that the features must leave, and of the budget too


def fit_windows(
    task: Task, flash: int, hop: int | None, fit: Callable[[Task, int], Model]
) -> Model:
    """`fit(task, flash)` trains on a table."""
    candidates, dtype = _tiled(candidate_window(task.inputs, task.X, hop)), task.inputs.dtype
    merits = np.array([_MERITS.get(feature.statistic, 1.0) for feature in candidates.features])
    window = worthwhile(candidates, dtype, merits, flash, _FERNS_CODE + int(_FERNS_SHARE * flash))
    table = replace(task, inputs=window.outputs(task.inputs), X=window.compute(task.X))
    model = fit(replace(table, time_ordered=True), flash - window_cost(window, dtype).flash)
    return with_window(model, task.inputs, window)


def _tiled(window: Window) -> Window:
    """A fault can show at any frequency, so keep narrow bands that cover all of them."""
    kept, reached = [], [0] * len(window.scales)
    for position, feature in sorted(enumerate(window.features), key=lambda each: each[1].last):
        if feature.statistic != Statistic.BAND:
            kept.append(position)
        elif feature.first <= reached[feature.scale] + 1 <= feature.last:
            kept.append(position)
            reached[feature.scale] = feature.last
    return window.keeping(kept)
