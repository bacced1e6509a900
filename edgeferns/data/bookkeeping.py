"""Spotting the columns that say which row it is, not what was measured.

A model that reads them looks good on its training file, and fails on the device.
"""

import re
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from edgeferns.data.cells import DATE_OR_TIME, is_missing

CLOCKS = ("timestamp", "counter or clock")  # the reasons that mark a file as a log

_ENOUGH_ROWS = 8  # to tell a pattern from chance
_ID_NAME = re.compile(
    r"(.+ )?(id|uuid|guid)|unnamed \d+|(row|serial|record) ?(no|nr|num|number|id)"
)
_STAMP_NAME = re.compile(r"(.+ )?(time ?stamp|date ?time|date)( .+)?")
_ORDER_NAME = re.compile(
    r"(.+ )?(time|t|ts|epoch|millis|micros|ms|us|secs?|seconds|ticks?|uptime|elapsed|index|idx"
    r"|row|sample|seq|sequence|frame|counter|no|nr|n)( .+)?|"
)
_TIME_NAME = re.compile(r"(time|millis|micros|uptime|elapsed)( \w+)?|t [mun]?s")
_RECORDING_NAME = re.compile(
    r"(subject|user|person|participant|recording|rec|session|trial|take|run|rep|experiment|exp"
    r"|series|segment|group|batch|file|filename|device|machine)( (no|nr|num|number|name|index))?"
)
_LABEL_NAME = re.compile(
    r"(is )?(labels?|target|class|activity|gesture|state|status|condition|anomaly|outlier|fault"
    r"|normal)( (id|name|label|type))?"
)


def holds_timestamps(cells: pd.Series) -> bool:
    sample = [cell for cell in cells.iloc[:: max(1, len(cells) // 100)] if not is_missing(cell)]
    return sum(bool(DATE_OR_TIME.match(cell.strip())) for cell in sample) > 0.9 * len(sample)


def why_not_text(name: str, values: NDArray[np.object_]) -> str | None:
    """Why a column of text is no feature, or None if it is one."""
    known = values[pd.notna(values)]
    if len(known) >= _ENOUGH_ROWS and len(pd.unique(known)) > max(0.5 * len(known), 7):
        return "id or free text"
    return _by_name(name)


def why_not_numbers(name: str, values: NDArray[Any]) -> str | None:
    """Why a column of numbers is no feature, or None if it is one. `name` may be empty."""
    known = values[np.isfinite(values)].astype(float)
    if np.isnan(values).all():
        return "empty"
    whole = bool((known % 1 == 0).all())
    if not whole and _by_name(name) == "id":  # more likely a motor's current, Id
        return None
    if len(known) < _ENOUGH_ROWS or known.min() == known.max():
        return _by_name(name)
    steps = np.diff(known)
    # A counter or a clock may start again with each recording, and a log may be newest first.
    forward = steps if (steps > 0).sum() >= (steps < 0).sum() else -steps
    runs_on = (forward > 0).mean() > 0.9
    never_back = (forward >= 0).mean() > 0.99 and (forward > 0).sum() >= _ENOUGH_ROWS
    distinct = len(pd.unique(known)) if whole or never_back else 0
    if whole and ((forward == 1).mean() > 0.9 or distinct == len(known) == np.ptp(known) + 1):
        return "row number"
    if (runs_on or never_back or distinct > 0.9 * len(known)) and epoch_unit(known):
        return "timestamp"
    if runs_on and whole and np.mean(abs(forward / np.median(forward) - 1) < 0.25) > 0.9:
        return "counter or clock"
    if (runs_on or never_back) and _ORDER_NAME.fullmatch(words(name)):
        return "counter or clock"
    return _by_name(name)


def names_label(name: str) -> bool:
    return bool(_LABEL_NAME.fullmatch(words(name)))


def names_recording(name: str) -> bool:
    """Whether, in a log, the column would say which recording a row is from."""
    return not names_label(name) and bool(
        _RECORDING_NAME.fullmatch(words(name)) or _by_name(name) == "id"
    )


def names_time(name: str) -> bool:
    return bool(_TIME_NAME.fullmatch(words(name))) or _by_name(name) == "timestamp"


def looks_like_serial_numbers(values: NDArray[Any]) -> bool:
    """Long whole numbers that hardly ever repeat."""
    if len(values) < 50 or not (np.isfinite(values).all() and values.min() >= 100_000):
        return False
    return bool((values % 1 == 0).all()) and len(pd.unique(values)) > 0.9 * len(values)


def epoch_unit(values: NDArray[Any]) -> float:
    """The unit in seconds, if all are Unix times from 2001 to 2049. Otherwise 0."""
    low, high = values.min(), values.max()
    return next((u for u in (1, 1e-3, 1e-6, 1e-9) if 1e9 <= low * u <= high * u < 2.5e9), 0)


def _by_name(name: str) -> str | None:
    plain = words(name)
    if _ID_NAME.fullmatch(plain):
        return "id"
    return "timestamp" if _STAMP_NAME.fullmatch(plain) else None


def words(name: str) -> str:
    """Both "deviceID" and "Device_Id" give "device id"."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()
