"""What goes into the readers, and what comes out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from edgeferns.data.layout import TextFormat
from edgeferns.errors import require
from edgeferns.names import find_columns


@dataclass(frozen=True)
class TrainingOptions:
    """Columns are given by name, or by number from 1."""

    target: str | None = None
    keep: Sequence[str] = ()
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    format: TextFormat = field(default_factory=TextFormat)


@dataclass(frozen=True)
class Expected:
    """What a trained model needs from a file."""

    features: Sequence[str]
    named: bool  # if not, the features can only go by position
    categories: Mapping[str, Sequence[str]]  # by feature
    columns: Sequence[str]  # of the training file
    target: str
    labels: Sequence[Any]  # empty if the target is not wanted
    format: TextFormat = field(default_factory=TextFormat)
    training: bool = False  # whether the model will learn from the rows


@dataclass(frozen=True)
class Dataset:
    X: Any  # a data frame or an array
    y: NDArray[Any] | None
    columns: tuple[str, ...] = ()  # all that the file has
    target: str = ""
    categorical: tuple[int, ...] = ()  # positions in X
    left_out: Mapping[str, str] = field(default_factory=dict)  # why, by column
    notes: tuple[str, ...] = ()
    time_ordered: bool = False


def locate(reference: str, names: Sequence[str]) -> int:
    """The column that the user means by a name, or by a number from 1."""
    if reference.isdecimal() and reference not in names:
        require(
            1 <= int(reference) <= len(names), f"there is no column {reference} in {len(names)}"
        )
        return int(reference) - 1
    return find_columns([reference], names)[0]
