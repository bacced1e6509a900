"""From a stream and its target to windows, and to the groups that validation holds out."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from edgeferns.data.clock import RATE_TOLERANCE
from edgeferns.data.dataset import CLASSIFY, REGRESS, Dataset, LogFormat
from edgeferns.data.recordings import Faults, Stream, changes, find_recordings, spans_of
from edgeferns.data.targets import Target
from edgeferns.data.windows import Windows, window_starts
from edgeferns.errors import require


def cut(stream: Stream, target: Target | None, log: LogFormat) -> Dataset:
    """The windows, with the number of each one's recording as its group.

    A window has one label throughout; its value is that of its last sample.
    """
    assert log.window
    length, hop = log.window, log.hop or max(log.window // 2, 1)
    faults = Faults(log.salvage)
    spans, period = find_recordings(stream, length, faults)
    require(
        not (period and log.period) or abs(period / log.period - 1) <= 2 * RATE_TOLERANCE,
        f"{stream.place(0)}: the rate differs: the log has {1 / (period or 1):.4g} samples "
        f"a second, and the model was trained with {1 / (log.period or 1):.4g}",
    )
    pure = _of_one_label(spans, target) if target and target.goal.task != REGRESS else spans
    windows = Windows(stream.samples, window_starts(pure, length, hop), length)
    if target:
        windows = windows.subset(target.present[windows.starts + length - 1])
        require(len(windows), f"no label of {target.name!r} lasts for {length:,} samples, a window")
    data = Dataset(
        windows,
        None,
        notes=faults.notes,
        groups=np.searchsorted(spans[:, 1], windows.starts, "right"),
        channels=stream.channels,
        log=replace(log, hop=hop, period=period),
    )
    if not target:
        return data
    data = replace(data, notes=(*data.notes, *_too_short(stream, target, pure, length)))
    return target.answering(data, windows.starts + length - 1)


def for_training(
    data: Dataset, chosen: Mapping[str, NDArray[np.intp]], found: Mapping[str, NDArray[np.intp]]
) -> Dataset:
    """Thin out windows that overlap more than memory is worth, and settle what is held out.

    `chosen` and `found` give each row's group: as the user wants it, and as the data offers it,
    the preferred way first. After them come the recordings, and then stretches of time.
    """
    assert data.log.hop and data.groups is not None
    step = min(data.X.n_batches, max(data.X.length // data.log.hop, 1))
    y, recordings = None if data.y is None else data.y[::step], data.groups[::step]
    windows, notes = data.X.subset(slice(None, None, step)), list(data.notes)
    if step > 1:
        notes.append(f"training takes one window in {step}, which still covers the log")
    classifying = data.goal.task == CLASSIFY
    classes = pd.factorize(y)[0] if classifying else np.zeros(len(windows), np.intp)

    ways = {name: groups[windows.starts] for name, groups in {**chosen, **found, **chosen}.items()}
    ways |= {"recordings": recordings}
    name = next((n for n, g in ways.items() if _can_hold_out(g, classes, n in chosen)), None)
    notes += [f"the {each} are too few to hold one out" for each in chosen if each != name]
    return replace(
        data,
        X=windows,
        y=y,
        notes=tuple(notes),
        time_ordered=True,
        groups=ways[name] if name else None,
        held_out=name or "stretches of the log",
    )


def with_classes(data: Dataset) -> Dataset:
    alone = data.goal.task == CLASSIFY and len(pd.unique(data.y)) < 2
    require(not alone, "only one class has windows; try a shorter --window")
    return data


def as_samples(columns: Any) -> NDArray[Any]:
    """Columns of readings side by side, in four bytes each."""
    whole = all(c.dtype.kind in "biu" and -(2**31) <= c.min() <= c.max() < 2**31 for c in columns)
    samples = np.empty((len(columns[0]), len(columns)), np.int32 if whole else np.float32)
    with np.errstate(over="ignore"):
        for index, column in enumerate(columns):
            samples[:, index] = column
    return samples


def _of_one_label(spans: NDArray[np.intp], target: Target) -> NDArray[np.intp]:
    cuts = np.append(changes(target.codes()), True)
    cuts[spans] = True
    parts = spans_of(cuts[:-1])
    inside = np.searchsorted(spans.ravel(), parts[:, 0], "right") % 2 == 1
    return parts[inside]


def _too_short(
    stream: Stream, target: Target, runs: NDArray[np.intp], length: int
) -> Iterator[str]:
    """Notes on the runs of a label that hold no window."""
    runs = runs[target.present[runs[:, 0]]]
    short, labels = np.diff(runs)[:, 0] < length, target.at(runs[:, 0])
    if short.any():
        first = stream.place(runs[short.argmax(), 0])
        yield f"skipped {short.sum():,} label run(s) shorter than a window, first at {first}"
    if lost := sorted(set(labels.tolist()) - set(labels[~short].tolist())):
        yield f"no window is left for {', '.join(map(str, lost[:12]))}"


def _can_hold_out(groups: NDArray[np.intp], classes: NDArray[np.intp], chosen: bool) -> bool:
    """Whether most classes are in several groups, and no group is most of the data."""
    pairs = np.unique(np.column_stack([classes, groups]), axis=0)
    spread = np.mean(np.bincount(pairs[:, 0])[classes] > 1)
    return bool(spread > 0.5 and (chosen or np.bincount(groups).max() < 0.6 * len(groups)))
