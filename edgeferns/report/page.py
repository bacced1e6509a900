"""Gather the figures and render the page."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from edgeferns.emit.templates import render
from edgeferns.measure.tools import CHIPS
from edgeferns.model import Model
from edgeferns.model.cost import model_cost, spell_bytes
from edgeferns.report import charts
from edgeferns.report.importance import importance
from edgeferns.report.quality import Quality, quality
from edgeferns.report.rows import Rows
from edgeferns.report.sweep import sweep
from edgeferns.report.targets import NAMES, measure_on
from edgeferns.train.task import Progress

_WIDEST_MATRIX = 30  # classes; more are drawn as a picture
_LISTED_MISTAKES = 15


def render_report(
    model: Model,
    title: str,
    test: Rows,
    train: Rows | None = None,
    separate: bool = False,
    budgets: Sequence[int] = (),
    seed: int = 0,
    n_jobs: int | None = -1,
    progress: Progress = lambda *_: None,
) -> str:
    """The model is judged on `test`, and new models of the `budgets` are trained on `train`.

    Unless the two are `separate`, they are the same rows, and the new models hold some out.
    """
    own, flash = quality(model, test), model_cost(model).flash
    progress("Weighing the features", 0)
    weights = importance(model, test)
    targets = []
    for index, chip in enumerate(CHIPS):
        progress(f"Measuring on {NAMES[chip]}", 0.05 + 0.04 * index)
        targets.append(measure_on(chip, model, test))

    pictures, swept = _pictures(model, test, own), None
    if weights.moves.ndim == 2:
        pictures["importance"] = charts.heat_map(weights.moves, "patch across", "patch down")
    if train is not None and budgets:

        def report(share: float) -> None:
            progress("Training other budgets", 0.2 + 0.8 * share)

        report(0)
        swept = sweep(model, train, test, not separate, budgets, seed, n_jobs, report)
        if any(point.quality for point in swept.points):
            pictures["sweep"] = charts.sweep_chart(swept, flash, own)
    return render(
        "report/page.html",
        title=title,
        model=model,
        flash=flash,
        noun="windows" if model.window else "rows",
        test=test,
        separate=separate,
        repeated=test.share_in(train) if train and separate else 0,
        quality=own,
        mistakes=_mistakes(own) if model.labels else [],
        sweep=swept,
        importance=weights,
        targets=targets,
        pictures=pictures,
        spell_bytes=spell_bytes,
    )


def _pictures(model: Model, test: Rows, own: Quality) -> dict[str, str]:
    if model.head.kind == "anomaly":
        return {"scores": charts.score_chart(own.scores[:, 0], test.y)}
    assert test.y is not None
    if model.head.kind == "value":
        return {"fit": charts.fit_chart(test.y, model.head.predict(own.scores))}
    matrix = np.array(own.figures["confusion_matrix"])
    if len(matrix) <= _WIDEST_MATRIX:
        return {}
    shares = matrix / matrix.sum(axis=1, keepdims=True).clip(1)
    return {"confusion": charts.heat_map(shares, "predicted class, from 0", "true class, from 0")}


def _mistakes(own: Quality) -> list[tuple[Any, Any, int]]:
    """The commonest (true, predicted, rows)."""
    labels = [entry["label"] for entry in own.figures["classes"]]
    matrix = np.array(own.figures["confusion_matrix"])
    np.fill_diagonal(matrix, 0)
    commonest = np.argsort(-matrix, axis=None, kind="stable")[:_LISTED_MISTAKES]
    cells = (divmod(cell, len(labels)) for cell in commonest.tolist())
    return [(labels[a], labels[b], int(matrix[a, b])) for a, b in cells if matrix[a, b]]
