"""A detector of windows. With no labels to weigh features by, it goes by what they can reveal."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from edgeferns.model import Model
from edgeferns.model.window_cost import window_cost
from edgeferns.model.window_kernel import Statistic
from edgeferns.train.task import Task
from edgeferns.train.windows import candidate_window, with_window, worthwhile

_MERITS: dict[int, float] = {
    Statistic.DEVIATION: 3,
    Statistic.MEAN: 2,
    Statistic.STEP: 2,
    Statistic.BAND: 1,
    Statistic.CORRELATION: 1,
    Statistic.CROSSINGS: 1,
    Statistic.MINIMUM: 1,
    Statistic.MAXIMUM: 1,
}
_FERNS_CODE, _FERNS_SHARE = 500, 0.3  # bytes that the features must leave, and of the budget too


def fit_windows(
    task: Task, flash: int, hop: int | None, fit: Callable[[Task, int], Model]
) -> Model:
    """`fit(task, flash)` trains on a table."""
    candidates, dtype = candidate_window(task.inputs, task.X, hop), task.inputs.dtype
    # A fault can show at any frequency, so wide bands come before narrow ones.
    merits = [
        _MERITS[f.statistic]
        * (1 + np.log2(1 + f.last - f.first) / 4 if f.last else 1)
        / (1 + bool(f.last))
        for f in candidates.features
    ]
    reserved = _FERNS_CODE + int(_FERNS_SHARE * flash)
    window = worthwhile(candidates, dtype, np.array(merits), flash, reserved)
    table = replace(task, inputs=window.outputs(task.inputs), X=window.compute(task.X))
    model = fit(replace(table, time_ordered=True), flash - window_cost(window, dtype).flash)
    return with_window(model, task.inputs, window)
