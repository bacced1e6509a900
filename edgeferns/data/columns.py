"""Which columns of a table are the target and the features, and what each of them holds."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from edgeferns.data.bookkeeping import (
    CLOCKS,
    holds_timestamps,
    looks_like_serial_numbers,
    names_label,
    names_time,
    why_not_numbers,
    why_not_text,
)
from edgeferns.data.dataset import ANOMALY, Dataset, TrainingOptions, locate
from edgeferns.data.labels import unify_case
from edgeferns.data.table import Columns
from edgeferns.data.targets import Target, comes_in_runs, read_target
from edgeferns.errors import require

_TARGET_NAMES = ("label", "target")
MOST_LABELS = 100  # in a column that is only guessed to hold them


@dataclass
class Roles:
    """What training makes of the columns other than the target."""

    names: Sequence[str]
    features: dict[int, NDArray[Any]]
    left_out: dict[int, str]  # with the reason
    kept: set[int]  # by the user's wish
    categorical: set[int]
    groups: list[int]

    @classmethod
    def of(cls, table: Columns, options: TrainingOptions, target: int | None) -> "Roles":
        keep, drop, categorical, groups = (
            [locate(reference, table.names) for reference in references]
            for references in (options.keep, options.drop, options.categorical, options.groups)
        )
        require(target not in groups, "the target cannot be a --group too")
        left_out = dict.fromkeys(set(drop) - {target}, "dropped") | dict.fromkeys(groups, "group")
        roles = cls(table.names, {}, left_out, {*keep, *categorical}, {*categorical}, groups)
        for column in sorted(set(range(len(table.names))) - {*left_out, target}):
            wanted = column in roles.kept
            if not wanted and column in table.irregular and holds_timestamps(table.spelled(column)):
                left_out[column] = "timestamp"
                continue
            roles.features[column], reason = _read_feature(table, column, column in categorical)
            roles.leave_out(column, reason)
        return roles

    def leave_out(self, column: int, reason: str | None) -> None:
        if reason and column not in self.kept:
            self.left_out[column] = reason
            self.features.pop(column, None)

    def reasons(self) -> dict[str, str]:
        """Why each column is left out. Some must remain."""
        reasons = {self.names[column]: self.left_out[column] for column in sorted(self.left_out)}
        listed = ", ".join(f"{name} ({reason})" for name, reason in reasons.items())
        require(
            self.features, f"no feature is left after leaving out {listed}; --keep takes one back"
        )
        return reasons


def read_for_training(table: Columns, options: TrainingOptions) -> Dataset:
    names, groups = table.names, {locate(group, table.names) for group in options.groups}
    others = [column for column in range(len(names)) if column not in groups]
    if options.target:
        column: int | None = locate(options.target, names)
    elif options.goal.task == ANOMALY:
        taken = options.columns_with_a_role(names)
        among = [column for column in others if column not in taken]
        column = find_labels(table, among, bool(among and options.goal.normal))
    else:
        require(len(others) > 1, "the file has one column; training needs features and a target")
        column = _default_target(names, others)
    table.parse_text({*table.irregular})
    target = None if column is None else read_target(table, column, options.goal, training=True)
    roles = Roles.of(table, options, column)
    features = roles.features
    # Several such columns are more likely the readings of a 24-bit converter.
    serials = [c for c, v in features.items() if v.dtype != object and looks_like_serial_numbers(v)]
    if len(serials) == 1 and len(features) > 3 and serials[0] in table.unnamed:
        roles.leave_out(serials[0], "id")
    reasons = roles.reasons()

    rows = target.present if target and not target.present.all() else slice(None)
    data = Dataset(
        pd.DataFrame({names[c]: whole_if_possible(v[rows]) for c, v in features.items()}),
        None,
        tuple(names),
        categorical=tuple(i for i, column in enumerate(features) if column in roles.categorical),
        left_out=reasons,
        goal=options.goal,
    )
    has_clock = any(reason in CLOCKS or names_time(name) for name, reason in reasons.items())
    return completed(data, table, target, roles.groups, has_clock)


def completed(
    data: Dataset, table: Columns, target: Target | None, groups: list[int], has_clock: bool
) -> Dataset:
    """With its y, and with what validation should hold out."""
    data = target.answering(data) if target else data
    if has_clock and (not target or comes_in_runs(target.values, target.goal)):
        data = replace(data, time_ordered=True, held_out="stretches of the log")
    if not groups:
        return data
    names = tuple(data.columns[group] for group in groups)
    codes = group_codes(table, groups)[target.present if target else slice(None)]
    return replace(data, groups=codes, group_columns=names, held_out=groups_of(names))


def find_labels(table: Columns, among: Sequence[int], required: bool = False) -> int | None:
    """The column that holds labels by the look of it, in a file that need not have any."""
    ranked = []
    for column in among:
        named = names_label(table.names[column])
        if named or (column == among[-1] and column in table.irregular):
            count = (cells := table.spelled(column)).nunique()
            few = count <= MOST_LABELS and not holds_timestamps(cells)
            if few and (named or table.try_numbers(column)[1].mean() > 0.5):
                ranked.append((count > 1, named, column))
    return max(ranked)[-1] if ranked else among[-1] if required else None


def group_codes(table: Columns, columns: Collection[int]) -> NDArray[np.intp]:
    """A number for each combination of the columns' values, in the order of their appearance."""
    codes = np.zeros(len(table), np.intp)
    for column in columns:
        values = table.text(column) if column in table.irregular else table.try_numbers(column)[0]
        each, distinct = pd.factorize(values, use_na_sentinel=False)
        codes = pd.factorize(codes * len(distinct) + each)[0]
    return codes


def groups_of(names: Iterable[str]) -> str:
    return f"groups of {' and '.join(map(repr, names))}"


def _default_target(names: list[str], among: list[int]) -> int:
    rivals = [names[column] for column in among[:-1] if names[column].lower() in _TARGET_NAMES]
    last = names[among[-1]]
    require(
        not rivals or last.lower() in _TARGET_NAMES,
        f"the target could be {rivals and rivals[0]!r} or the last column, {last!r}; "
        "choose one with --target",
    )
    return among[-1]


def _read_feature(
    table: Columns, column: int, categorical: bool
) -> tuple[NDArray[Any], str | None]:
    """The column's numbers or categories, and the reason if it should be left out."""
    name = "" if column in table.unnamed else table.names[column]
    values, is_text = table.try_numbers(column)
    if not is_text.any():
        return values, why_not_numbers(name, values)
    texts = table.text(column)
    reason = why_not_text(name, texts)
    mostly_numbers = np.isfinite(values).sum() >= is_text.sum()
    if mostly_numbers and not categorical and reason not in ("id", "timestamp"):
        table.numbers(column, "; correct the cell, or pass --categorical or --drop for the column")
    return unify_case(texts), reason


def whole_if_possible(values: NDArray[Any]) -> NDArray[Any]:
    """Whole numbers are integers however they are spelled."""
    if values.dtype.kind == "f" and np.abs(values).max() < 2**53 and (values % 1 == 0).all():
        return values.astype(np.int64)
    return values
