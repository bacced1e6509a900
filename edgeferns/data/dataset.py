"""What goes into the readers, and what comes out."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from edgeferns.data.layout import TextFormat
from edgeferns.data.windows import Windows
from edgeferns.errors import require
from edgeferns.names import find_columns

CLASSIFY, REGRESS, ANOMALY = "classify", "regress", "anomaly"


@dataclass(frozen=True)
class Goal:
    """What the target means."""

    task: str | None = None  # None leaves it to the target's values
    labels: Sequence[Any] = ()  # a trained model's
    normal: str | None = None  # the label that is no anomaly


@dataclass(frozen=True)
class LogFormat:
    """How a sensor log becomes windows."""

    window: int | None = None  # samples
    hop: int | None = None
    pattern: str | None = None  # where a file's name holds its {label} and its {group}
    salvage: bool = False  # whether to cut around a fault, instead of stopping at it
    period: float = 0  # the seconds between samples that a model was trained with, if known


@dataclass(frozen=True)
class TrainingOptions:
    """Columns are given by name, or by number from 1."""

    target: str | None = None
    keep: Sequence[str] = ()
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    format: TextFormat = field(default_factory=TextFormat)
    goal: Goal = Goal()
    groups: Sequence[str] = ()
    log: LogFormat = LogFormat()

    def columns_with_a_role(self, names: Sequence[str]) -> set[int]:
        given = (*self.keep, *self.drop, *self.categorical, *self.groups)
        return {locate(reference, names) for reference in given}


@dataclass(frozen=True)
class Expected:
    """What a trained model needs from a file."""

    features: Sequence[str]  # or channels
    named: bool  # if not, the features can only go by position
    categories: Mapping[str, Sequence[str]]  # by feature
    columns: Sequence[str]  # of the training file
    target: str
    goal: Goal | None  # None if the target is not wanted
    format: TextFormat = field(default_factory=TextFormat)
    training: bool = False  # whether the model will learn from the rows
    groups: Sequence[str] = ()
    log: LogFormat = LogFormat()


@dataclass(frozen=True)
class Dataset:
    X: Any  # a data frame, an array or `Windows`
    y: NDArray[Any] | None  # labels; values; or 1 (normal) and -1, which a detector can do without
    columns: tuple[str, ...] = ()  # all that the file has
    target: str = ""
    categorical: tuple[int, ...] = ()  # positions in X
    left_out: Mapping[str, str] = field(default_factory=dict)  # why, by column
    notes: tuple[str, ...] = ()
    time_ordered: bool = False
    goal: Goal = Goal()
    groups: NDArray[Any] | None = None  # validation must not split one
    group_columns: tuple[str, ...] = ()
    held_out: str = "rows"  # what validation holds out, in words
    channels: tuple[str, ...] = ()  # of windows, if they have names
    log: LogFormat = LogFormat()  # as found
    part: str = ""  # "X_train" or "X_test", if the file holds such an array

    def batches(self) -> Iterator[Any]:
        """X, in parts that are small enough to be spelled out."""
        return self.X.batches() if isinstance(self.X, Windows) else iter([self.X])


def locate(reference: str, names: Sequence[str]) -> int:
    """The column that the user means by a name, or by a number from 1."""
    if reference.isdecimal() and reference not in names:
        require(
            1 <= int(reference) <= len(names), f"there is no column {reference} in {len(names)}"
        )
        return int(reference) - 1
    return find_columns([reference], names)[0]
