"""Finding a trained model's features, and its target, among the columns of another file."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from edgeferns.data.bookkeeping import (
    CLOCKS,
    holds_timestamps,
    names_label,
    names_recording,
    names_time,
    why_not_numbers,
)
from edgeferns.data.columns import MOST_LABELS, completed, find_labels
from edgeferns.data.dataset import ANOMALY, Dataset, Expected, locate
from edgeferns.data.table import Columns
from edgeferns.data.targets import read_target
from edgeferns.errors import EdgefernsError, require
from edgeferns.names import find_columns


def read_for_model(table: Columns, expected: Expected) -> Dataset:
    names = names_for(table, expected)
    columns = dict(zip(expected.features, find_columns(expected.features, names), strict=True))
    table.parse_text({*table.irregular} & {*columns.values()})
    X = pd.DataFrame(
        {
            name: _categories(table, column, expected.categories[name])
            if name in expected.categories
            else table.numbers(column)
            for name, column in columns.items()
        }
    )
    data = Dataset(X, None, tuple(names))
    if not expected.goal:
        return data
    others = sorted(set(range(len(names))) - set(columns.values()))
    column: int | None
    if expected.goal.task == ANOMALY:
        column = find_target(table, names, expected, others)
    elif expected.target:
        column = locate(expected.target, names)
    else:
        require(others, "the file has no column of labels beside the features")
        column = max(others, key=lambda other: (names_label(names[other]), other))
    training = expected.training
    target = None if column is None else read_target(table, column, expected.goal, training)
    has_clock = training and any(_is_clock(table, c) for c in others if c != column)
    data = replace(data, X=X[target.present]) if target else data
    return completed(data, table, target, find_all(expected.groups, names), has_clock)


def names_for(table: Columns, expected: Expected) -> Sequence[str]:
    """The table's own names, or those of the training file's layout of the same width."""
    made_up = all(name.startswith("column ") for name in expected.features)
    if table.has_header and expected.named and not (made_up and len(table.unnamed) < 2):
        return table.names
    without_target = [name for name in expected.columns if name != expected.target]
    last = expected.target or f"column {len(expected.features) + 1}"
    layouts = [expected.columns, without_target, expected.features, [*expected.features, last]]
    layouts += [[*expected.columns, "label"]] * (not expected.target)
    fitting = [layout for layout in layouts if len(layout) == len(table.names)]
    require(
        fitting,
        f"the file has {len(table.names)} columns, which cannot be matched by name "
        f"to the model's {len(expected.features)} features",
    )
    # With one column left out in training, a file that is one short could lack it or the target.
    used = {*expected.features, expected.target}
    only_used = [name for name in expected.columns if name in used]
    if fitting[0] is without_target and len(only_used) == len(without_target):
        places = [find_columns(expected.features, layout) for layout in (only_used, without_target)]
        require(
            places[0] == places[1],
            "the file is one column short of the training file and has no header to say which; "
            "give it all of the training file's columns, or only the features",
        )
    return fitting[0]


def find_target(
    table: Columns, names: Sequence[str], expected: Expected, among: list[int]
) -> int | None:
    """The column that was the target in training or else looks like labels, if there is one."""
    if expected.target and (trained := find_all([expected.target], names)):
        return trained[0]
    last = len(names) - 1
    is_new = last in among and names[last] not in expected.columns
    may_be_labels = is_new and not (names_recording(names[last]) or names_time(names[last]))
    return find_labels(table, among, may_be_labels and table.spelled(last).nunique() <= MOST_LABELS)


def find_all(references: Iterable[str], names: Sequence[str]) -> list[int]:
    """Those of the columns that the file has."""
    found = []
    for reference in references:
        with suppress(EdgefernsError):
            found.append(locate(reference, names))
    return found


def _categories(table: Columns, column: int, known: Sequence[str]) -> NDArray[np.object_]:
    texts = table.text(column)
    values, is_text = table.try_numbers(column)
    # Categories that were numbers in training are matched by value: 7.0 is "7".
    return np.where(is_text | pd.Index(texts).isin(known), texts, values)


def _is_clock(table: Columns, column: int) -> bool:
    if column in table.irregular:
        return holds_timestamps(table.spelled(column))
    name = "" if column in table.unnamed else table.names[column]
    return names_time(name) or why_not_numbers(name, table.numbers(column)) in CLOCKS
