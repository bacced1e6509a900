"""Features and labels from tables, sensor logs and arrays, as people really save them."""

from collections.abc import Collection
from pathlib import Path

from edgeferns.data import arrays, columns, logs, matching
from edgeferns.data.dataset import Dataset, Expected, Goal, LogFormat, TrainingOptions
from edgeferns.data.folder import Folder, naming
from edgeferns.data.layout import TextFormat
from edgeferns.data.table import Columns, Table
from edgeferns.errors import require

__all__ = [
    "Dataset",
    "Expected",
    "Goal",
    "LogFormat",
    "TextFormat",
    "TrainingOptions",
    "read_for_model",
    "read_for_training",
]


def read_for_training(path: Path, options: TrainingOptions) -> Dataset:
    with naming(path):
        require(path.is_dir() or not options.log.pattern, "--names goes with a folder")
        if _is_npz(path):
            return arrays.read_for_training(path, options)
        is_log = path.is_dir() or options.log.window
        return (logs if is_log else columns).read_for_training(_open(path, options.format), options)


def read_for_model(path: Path, expected: Expected) -> Dataset:
    with naming(path):
        if _is_npz(path):
            return arrays.read_for_model(path, expected)
        table = _open(path, expected.format, expected.features if expected.named else ())
        if expected.log.window:
            return logs.read_for_model(table, path, expected)
        return matching.read_for_model(table, expected)


def _is_npz(path: Path) -> bool:
    return path.suffix.lower() == ".npz"


def _open(path: Path, given: TextFormat, known: Collection[str] = ()) -> Columns:
    return (Folder if path.is_dir() else Table)(path, given, known)
