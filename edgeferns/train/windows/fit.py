"""From windows to a table of features, and from a model of that table back to one of windows."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from edgeferns.errors import require
from edgeferns.model import Encoder, Inputs, Model, Window
from edgeferns.model.c.window_cost import window_cost
from edgeferns.train.compact import budget
from edgeferns.train.compact.search import Fitted
from edgeferns.train.compact.trainer import Trainer
from edgeferns.train.task import Task
from edgeferns.train.windows.candidates import candidate_window
from edgeferns.train.windows.choice import usual_instructions, worthwhile

_WEIGHED_ROWS = 10_000
_TEACHER_SIZE = 300
_FERNS_SHARE = 0.08  # of the instructions


def fit_windows(
    task: Task, flash: int, hop: int | None, fit: Callable[..., Fitted], instructions: int | None
) -> Fitted:
    """`fit(task, flash, instructions=)` trains on a table, within what the features leave."""
    dtype = task.inputs.dtype
    candidates = candidate_window(task.inputs, task.X, hop)
    rows = np.random.default_rng(0).permutation(len(task.y))[:_WEIGHED_ROWS]
    merits = Trainer(_table(task.subset(rows), candidates), 0, _TEACHER_SIZE).column_merits()
    least = budget.smallest("int16", 0, len(task.labels), 0)
    allowed = instructions or usual_instructions(candidates.length, flash)
    ferns = max(_FERNS_SHARE * allowed, least.instructions)
    window = worthwhile(candidates, dtype, merits, flash, least.flash, allowed - ferns)
    cost = window_cost(window, dtype)
    fewest = cost.instructions + math.ceil(least.instructions)
    require(
        allowed >= fewest,
        f"{allowed} instructions are too few; the smallest budget that works is {fewest}",
    )
    model, recipe, judgement = fit(
        _table(task, window), flash - cost.flash, instructions=allowed - cost.instructions
    )
    return with_window(model, task.inputs, window), recipe, judgement


def with_window(model: Model, inputs: Inputs, window: Window) -> Model:
    """Put the window before a model of its features, less those that no code reads."""
    used = sorted({channel.column for channel in model.encoder.channels})
    channels = (replace(c, column=used.index(c.column)) for c in model.encoder.channels)
    encoder = Encoder.of(channels, model.encoder.folded)
    return replace(model, inputs=inputs, encoder=encoder, window=window.keeping(used))


def _table(task: Task, window: Window) -> Task:
    return replace(
        task, inputs=window.outputs(task.inputs), X=window.compute(task.X), foldable=False
    )
