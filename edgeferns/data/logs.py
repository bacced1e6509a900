"""Sensor logs: from a table, or a folder of them, to labelled windows."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from edgeferns.data import bookkeeping, columns, cutting, file_names, matching
from edgeferns.data.dataset import (
    ANOMALY,
    CLASSIFY,
    REGRESS,
    Dataset,
    Expected,
    Goal,
    LogFormat,
    TrainingOptions,
    locate,
)
from edgeferns.data.folder import Folder
from edgeferns.data.log_columns import (
    SHORTEST_RUN,
    best_clock,
    is_clock,
    names_recordings,
    sort_out,
)
from edgeferns.data.recordings import Stream, changes
from edgeferns.data.table import Columns
from edgeferns.data.targets import Target, names_normal, read_target, target_of_texts
from edgeferns.errors import EdgefernsError, require
from edgeferns.names import find_columns


def read_for_training(table: Columns, options: TrainingOptions) -> Dataset:
    names, window = table.names, _window(table, options.log)
    log = replace(options.log, window=window)
    table.parse_text(table.irregular)
    goal = replace(options.goal, task=options.goal.task or CLASSIFY)
    column = locate(options.target, names) if options.target else _label_column(table, options)
    if column is not None:
        target: Target | None = read_target(table, column, goal, training=True)
    elif isinstance(table, Folder):
        target = _target_in_names(table.files, table.lengths, goal, log.pattern, training=True)
    else:
        target = None
    require(not options.categorical, "the channels of a log are numbers, and not --categorical")
    roles = columns.Roles.of(table, options, column)
    labels = _label_codes(table, target)
    ids = sort_out(table, roles, labels, window)
    reasons = roles.reasons()
    channels = {names[c]: columns.whole_if_possible(v) for c, v in roles.features.items()}
    clocks = [c for c, why in roles.left_out.items() if why in (*bookkeeping.CLOCKS, "row number")]
    # People and machines differ more than their recordings do, so the coarsest id comes first.
    ids.sort(key=lambda column: columns.group_codes(table, [column]).max())
    data, order = _windows(table, channels, clocks, [*roles.groups, *ids], labels, target, log)
    data = _held_out(data, table, order, roles.groups, ids)
    return replace(
        cutting.with_classes(data if target else replace(data, goal=goal)),
        columns=tuple(names),
        target="" if column is None else data.target,
        left_out=reasons,
        group_columns=tuple(names[c] for c in (*roles.groups, *ids)),
    )


def read_for_model(table: Columns, path: Path, expected: Expected) -> Dataset:
    table.parse_text(table.irregular)
    names = matching.names_for(table, expected)
    used = find_columns(expected.features, names)
    others = sorted(set(range(len(names))) - set(used))
    column = matching.find_target(table, names, expected, others)
    target = _expected_target(table, path, column, expected) if expected.goal else None

    labels = _label_codes(table, target) if column is None else columns.group_codes(table, [column])
    others = [other for other in others if other != column]
    trained = matching.find_all(expected.groups, names)
    named = [c for c in others if names_recordings(table, c, names[c])]
    ids = list(dict.fromkeys([*trained, *named]))
    clocks = [c for c in others if c not in ids and is_clock(table, c)]
    channels = {name: table.numbers(c) for name, c in zip(expected.features, used, strict=True)}
    data, order = _windows(table, channels, clocks, ids, labels, target, expected.log)
    data = _held_out(data, table, order, [], ids) if expected.training else data
    return replace(data, columns=tuple(names))


def _window(table: Columns, log: LogFormat) -> int:
    if log.window:
        return log.window
    lengths = table.lengths
    require(
        min(lengths) == max(lengths),
        f"the recordings have {min(lengths):,} to {max(lengths):,} samples; "
        "--window says how many make one answer",
    )
    return lengths[0]


def _label_column(table: Columns, options: TrainingOptions) -> int | None:
    if "{label}" in (options.log.pattern or ""):
        return None
    taken = options.columns_with_a_role(table.names)
    among = [
        column
        for column, name in enumerate(table.names)
        if not (
            column in taken or bookkeeping.names_recording(name) or bookkeeping.names_time(name)
        )
    ]
    require(among, "no column is left for the channels")
    in_names = isinstance(table, Folder)
    if options.goal.task == REGRESS:
        require(not in_names, "say where the values are, with --target or --names")
        return among[-1]
    has_one = options.goal.task != ANOMALY or options.goal.normal is not None
    return columns.find_labels(table, among, required=has_one and not in_names)


def _target_in_names(
    files: Sequence[Path], lengths: Sequence[int], goal: Goal, pattern: str | None, training: bool
) -> Target | None:
    """None if a detector's recordings are not named as normal and otherwise."""
    given = file_names.fields_by_pattern(files, pattern, "label") if pattern else None
    texts = given or file_names.guess_labels(
        files, goal.labels or [goal.normal] * bool(goal.normal)
    )
    tells_normal = given or (texts and (goal.normal or any(map(names_normal, texts))))
    if goal.task == ANOMALY and not tells_normal:
        return None
    if not texts:
        raise EdgefernsError(
            "no column and no file name holds the labels; say where they are, "
            "with --target or --names"
        )
    return target_of_texts("the file name", texts, lengths, goal, training)


def _expected_target(
    table: Columns, path: Path, column: int | None, expected: Expected
) -> Target | None:
    goal, training, pattern = expected.goal, expected.training, expected.log.pattern
    assert goal
    if column is not None:
        return read_target(table, column, goal, training)
    in_names = goal.task != REGRESS or "{label}" in (pattern or "")
    require(in_names, f"the column {expected.target!r} is missing")
    files = table.files if isinstance(table, Folder) else []
    whole = [Path(path.name, file) for file in files] or [Path(*path.resolve().parts[-2:])]
    return _target_in_names(whole, table.lengths, goal, pattern, training)


def _label_codes(table: Columns, target: Target | None) -> NDArray[np.intp]:
    return target.codes() if target else np.zeros(len(table), np.intp)


def _held_out(
    data: Dataset, table: Columns, order: NDArray[np.intp], groups: list[int], ids: list[int]
) -> Dataset:
    def grouping(among: list[int]) -> dict[str, NDArray[np.intp]]:
        name = columns.groups_of(table.names[column] for column in among)
        return {name: columns.group_codes(table, among)[order]}

    chosen, pattern = grouping(groups) if groups else {}, data.log.pattern or ""
    if not groups and "{group}" in pattern and isinstance(table, Folder):
        texts = np.array(file_names.fields_by_pattern(table.files, pattern, "group"))
        chosen = {"groups of files": pd.factorize(texts)[0][table.file_of_rows()[order]]}
    found = {name: codes for column in ids for name, codes in grouping([column]).items()}
    return cutting.for_training(data, chosen, found)


def _windows(
    table: Columns,
    channels: dict[str, NDArray[Any]],
    clocks: Sequence[int],
    ids: Sequence[int],
    labels: NDArray[np.intp],
    target: Target | None,
    log: LogFormat,
) -> tuple[Dataset, NDArray[np.intp]]:
    """The windows, and the order of the rows that they are cut from."""
    assert log.window
    source = columns.group_codes(table, ids)
    source += table.file_of_rows() * (source.max() + 1)
    interleaved = changes(source).mean() > 1 / SHORTEST_RUN  # several sensors wrote one log
    order = np.argsort(source, kind="stable") if interleaved else np.arange(len(table))
    clock = best_clock(table, clocks, order, ~changes(source[order])[1:], log.window)
    if clock:
        steps = np.diff(clock.times[order])[~changes(source[order])[1:]]
        back = (steps < 0).sum() / (steps != 0).sum()
        order = order[::-1] if back > 0.8 else order  # newest first
        if 0.2 < back <= 0.8:
            row = order[np.flatnonzero(np.diff(clock.times[order]) < 0)[0] + 1]
            raise EdgefernsError(
                f"{table.place(row)}: the rows are not in the order of {clock.name!r}; "
                "sort them, or name the column that tells the sensors apart with --group"
            )
    stream = Stream(
        cutting.as_samples(list(channels.values()))[order],
        tuple(channels),
        lambda row: table.place(order[row]),
        changes(source[order]),
        changes(labels[order]) & (changes(labels).mean() < 1 / 2),
        clock and replace(clock, times=clock.times[order]),
    )
    return cutting.cut(stream, target and target.in_order(order), log), order
