"""The target as what a model is to give: classes, values, or normal and anomalous."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from edgeferns.data.bookkeeping import words
from edgeferns.data.dataset import ANOMALY, CLASSIFY, REGRESS, Dataset, Goal
from edgeferns.data.labels import labels_like, read_labels
from edgeferns.data.table import Columns
from edgeferns.errors import require

_NORMAL = re.compile(r"(is )?(normal|ok|okay|good|healthy|nominal|inlier|baseline)")
_YES, _NO = {"1", "true", "yes"}, {"0", "false", "no"}
_MANY_CLASSES = 20


@dataclass(frozen=True)
class Target:
    name: str
    values: NDArray[Any]  # of the rows that are present
    present: NDArray[np.bool_]
    goal: Goal
    notes: tuple[str, ...] = ()

    def codes(self) -> NDArray[np.intp]:
        """For every row, a number that stands for its value; -1 if it is not present."""
        codes = np.full(len(self.present), -1)
        codes[self.present] = pd.factorize(self.values)[0]
        return codes

    def in_order(self, order: NDArray[np.intp]) -> "Target":
        present = self.present[order]
        return replace(self, values=self.at(order[present]), present=present)

    def at(self, rows: NDArray[np.intp]) -> NDArray[Any]:
        return self.values[np.cumsum(self.present)[rows] - 1]

    def answering(self, data: Dataset, rows: NDArray[np.intp] | None = None) -> Dataset:
        """The data with the values of these rows, or of all that are present, as its y."""
        y = self.values if rows is None else self.at(rows)
        y, notes = y.astype(str) if y.dtype == object else y, data.notes + self.notes
        return replace(data, y=y, target=self.name, goal=self.goal, notes=notes)


def read_target(table: Columns, column: int, goal: Goal, training: bool) -> Target:
    name, notes = table.names[column], []
    if goal.task == REGRESS:
        values = table.numbers(column, "; a regression needs numbers").astype(float)
        present = np.isfinite(values)
        require(present.any(), f"the target column {name!r} is empty")
        values = values[present]
    else:
        values, present = read_labels(table, column, goal.labels)
        if values.dtype == object and not goal.task and len(pd.unique(values)) > len(values) / 2:
            is_text = table.try_numbers(column)[1]
            if is_text.mean() < 0.1:  # measurements, with a unit or with a stray word
                values = table.numbers(column)[present]
    if not present.all():
        first = table.place(int(present.argmin()))
        notes.append(f"skipped {(~present).sum()} row(s) with no label, the first at {first}")
    if values.dtype == object:
        written = table.text(column)[present]
        for row in np.flatnonzero(values != written)[:1]:
            example = f"{written[row]} is {values[row]}"
            notes.append(f"labels that differ in letter case are one class: {example}")
    target = settle(Target(name, values, present, goal, tuple(notes)), training)
    if target.goal.task == CLASSIFY and values.dtype.kind == "f" and not goal.labels:
        # scikit-learn takes fractions for measurements, not classes
        return replace(target, values=table.text(column)[present])
    return target


def target_of_texts(
    name: str, texts: Sequence[str], counts: Sequence[int], goal: Goal, training: bool
) -> Target:
    """Each text is the target of so many rows."""
    each = labels_like(texts, [0.0] if goal.task == REGRESS else goal.labels)
    values = np.repeat(np.array(each, object if isinstance(each[0], str) else None), counts)
    return settle(Target(name, values, np.ones(len(values), bool), goal), training)


def settle(target: Target, training: bool) -> Target:
    """Choose the task if it is open, and check that the values suit it."""
    if target.goal.task == ANOMALY:
        return _marked(target, training)
    if target.goal.task == REGRESS:
        finite = target.values.dtype.kind in "biuf" and np.isfinite(target.values).all()
        require(finite, f"the target {target.name!r} must hold finite numbers for a regression")
    if target.goal.labels or not training:
        return target
    name, values, task = target.name, target.values, target.goal.task
    count, numeric = len(pd.unique(values)), values.dtype.kind in "iuf"
    require(
        count > 1,
        f"the target {name!r} holds only one {'value' if task == REGRESS else 'class'}, "
        f"{values[:1].tolist()[0]!r}; training needs two or more, unless it is --task anomaly",
    )
    if task == REGRESS:
        return target
    fractions = values.dtype.kind == "f" and (values % 1 != 0).any()
    measured = fractions and count > min(16, len(values) / 3)
    if measured and not task:
        said = f"{name!r} holds measurements, so this is --task regress"
        return settle(replace(target, goal=Goal(REGRESS), notes=(*target.notes, said)), training)
    require(
        not measured and count <= max(_MANY_CLASSES, len(values) / 2),
        f"the target {name!r} has {count:,} different values in {len(values):,} rows, so it holds "
        f"no classes; {'pass --task regress, or ' * numeric}choose another column with --target",
    )
    doubt = f"{name!r} is read as {count} classes; if it is a quantity, pass --task regress"
    doubtful = numeric and not task and (count > _MANY_CLASSES or fractions)
    return replace(target, goal=Goal(CLASSIFY), notes=(*target.notes, *[doubt] * bool(doubtful)))


def comes_in_runs(y: NDArray[Any], goal: Goal) -> bool:
    """Whether the target changes slowly, as in a log that nobody has shuffled."""
    if goal.task == REGRESS:
        return bool(np.diff(y.astype(float)).std() < y.std() / 2)
    return len(y) > 1 and bool((y[1:] == y[:-1]).mean() > 0.8)


def names_normal(label: object) -> bool:
    return bool(_NORMAL.fullmatch(words(str(label))))


def _marked(target: Target, training: bool) -> Target:
    """1 for normal and -1 for an anomaly. A detector trains on the normal rows alone."""
    rows, distinct = pd.factorize(target.values)
    labels = [
        f"{label:g}" if isinstance(label, float) else str(label) for label in distinct.tolist()
    ]
    normal = target.goal.normal or _normal_label(labels, target.name, training)
    is_normal = np.array([label.casefold() == normal.casefold() for label in labels])[rows]
    missing = f"{target.name!r} has no label {normal!r}; --normal says which one is normal"
    goal = Goal(ANOMALY, normal=normal)
    if not training:
        notes = (*target.notes, *[missing] * (not is_normal.any()))
        return replace(target, values=np.where(is_normal, 1, -1), goal=goal, notes=notes)
    require(is_normal.any(), missing)
    present = target.present.copy()
    present[present] = is_normal
    return replace(target, values=np.ones(is_normal.sum(), int), present=present, goal=goal)


def _normal_label(labels: list[str], name: str, training: bool) -> str:
    spelled = {label.casefold() for label in labels}
    found = [label for label in labels if names_normal(label)]
    if len(labels) == 1 and training:
        return labels[0]
    if spelled == {"1", "-1"}:  # as scikit-learn has it
        return "1"
    if spelled <= _YES | _NO:
        found = [label for label in labels if (label.casefold() in _YES) == names_normal(name)]
    require(
        len(found) == 1,
        f"which label of {name!r} is the normal one ({', '.join(sorted(labels)[:6])})? "
        f"Say it with --normal{'; or if these are no labels, --keep or --drop them' * training}",
    )
    return found[0]
