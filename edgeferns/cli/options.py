"""Arguments that several commands share, and the reading of the files that they name."""

from collections.abc import Iterator
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from edgeferns.cli.output import note, show_dataset
from edgeferns.errors import require

if TYPE_CHECKING:
    from edgeferns.data import Dataset
    from edgeferns.model import Inputs, Model
    from edgeferns.protocol.notes import Notes


class Mark(StrEnum):
    POINT = "."
    COMMA = ","


class Task(StrEnum):
    CLASSIFY = "classify"
    REGRESS = "regress"
    ANOMALY = "anomaly"


_TASKS = {"class": Task.CLASSIFY, "value": Task.REGRESS, "anomaly": Task.ANOMALY}


def _columns(name: str, text: str) -> typer.models.OptionInfo:
    return typer.Option(name, metavar="COLUMN", help=f"{text} May be repeated.")


ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A .ferns file.")]
DataFile = Annotated[
    Path, typer.Argument(metavar="DATA", help="A CSV, TSV or .npz file, or a folder of logs.")
]
Header = Annotated[
    bool | None,
    typer.Option("--header/--no-header", help="Whether the table has one. [default: detect]"),
]
Decimal = Annotated[Mark | None, typer.Option(help="The decimal mark. [default: detect]")]
Target = Annotated[
    str | None,
    typer.Option(metavar="COLUMN", help="A name, or a number from 1. [default: the last]"),
]
Keep = Annotated[
    list[str] | None, _columns("--keep", "Use a column that looks like an id or a clock.")
]
Drop = Annotated[list[str] | None, _columns("--drop", "Leave a column out.")]
Categorical = Annotated[list[str] | None, _columns("--categorical", "Read a column as categories.")]
Group = Annotated[
    list[str] | None, _columns("--group", "Says whose or which recording a row is; held out whole.")
]
Window = Annotated[
    int | None, typer.Option(min=2, help="Read a sensor log, and answer from this many samples.")
]
Hop = Annotated[
    int | None, typer.Option(min=1, help="Samples between answers. [default: half a window]")
]
Pattern = Annotated[
    str | None,
    typer.Option(
        "--names",
        metavar="PATTERN",
        help="How a folder's files are named, as in '{group}_{label}_*'. [default: detect]",
    ),
]
Salvage = Annotated[
    bool,
    typer.Option("--salvage", help="Cut a log at gaps and skip short recordings, with a note."),
]
Normal = Annotated[
    str | None,
    typer.Option(metavar="LABEL", help="For anomalies: the normal label. [default: detect]"),
]
InputType = Annotated[
    str | None,
    typer.Option(help="uint8, int8, uint16, int16, int32 or float32. [default: from the data]"),
]
Jobs = Annotated[int | None, typer.Option(min=1, help="Threads. [default: all cores]")]
TrainedTarget = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="[default: the one used in training]")
]
Seed = Annotated[
    int, typer.Option(min=0, max=2**32 - 1, help="The same seed gives the same model.")
]


def check_output(output: Path | None, data: Path | None = None) -> None:
    """Before the work, so that it is not lost for want of a place."""
    if output:
        require(not output.is_dir(), f"{output} is a folder; -o takes the name of a file")
        same = data and output.resolve() == data.resolve()
        require(not same, f"{output} is the data file; choose another name")


def read_training_data(
    data: Path,
    target: str | None,
    keep: list[str] | None,
    drop: list[str] | None,
    categorical: list[str] | None,
    header: bool | None,
    decimal: Mark | None,
    *,
    task: str | None = Task.CLASSIFY,
    normal: str | None = None,
    groups: list[str] | None = None,
    **log: Any,
) -> "Dataset":
    """Read the file, and show what was found in it. `log` has the fields of a `LogFormat`."""
    from edgeferns.data import Goal, LogFormat, TextFormat, TrainingOptions, read_for_training

    text_format = TextFormat(header, decimal and decimal.value)
    columns = (keep or (), drop or (), categorical or ())
    goal = Goal(task and str(task), normal=normal)
    dataset = read_for_training(
        data, TrainingOptions(target, *columns, text_format, goal, groups or (), LogFormat(**log))
    )
    show_dataset(dataset)
    return dataset


def load_model_and_data(
    model_file: Path, data_file: Path, header: bool | None, decimal: Mark | None, **options: Any
) -> tuple["Model", "Dataset"]:
    from edgeferns.model import load

    model = load(model_file)
    return model, read_matching(model, data_file, header, decimal, **options)


def read_matching(
    model: "Model | Notes",
    data_file: Path,
    header: bool | None,
    decimal: Mark | None,
    *,
    labelled: bool = False,
    training: bool = False,
    target: str | None = None,
    normal: str | None = None,
    pattern: str | None = None,
    salvage: bool = False,
) -> "Dataset":
    """Read the model's features, or cut a log into its windows."""
    from edgeferns.data import Expected, Goal, LogFormat, TextFormat, read_for_model
    from edgeferns.data.matching import find_all

    inputs, source, window = model.inputs, model.source, model.window
    require(
        window or not inputs.shape or data_file.suffix.lower() == ".npz",
        f"{data_file}: the model takes {inputs}, which only an .npz file can hold",
    )
    goal = Goal(_TASKS[model.head.kind].value, model.head.labels, normal or source.normal or None)
    length, hop = (window.length, window.hop) if window else (None, None)
    expected = Expected(
        inputs.names,
        inputs.named,
        {inputs.names[column]: values for column, values in inputs.categories.items()},
        source.columns,
        target or source.target,
        goal if labelled or training else None,
        TextFormat(header, decimal and decimal.value),
        training,
        source.groups,
        LogFormat(length, hop, pattern or source.pattern or None, salvage, source.period),
    )
    data = read_for_model(data_file, expected)
    found = not target or not data.columns or find_all([target], data.columns)
    require(found, f"{data_file}: the column {target!r} is missing")
    for text in (*data.notes, *_surprises(inputs, data)):
        note(text)
    return data


def with_source(model: "Model", dataset: "Dataset") -> "Model":
    """The model with the layout of its training file, by which later files are read."""
    from edgeferns.model import Source

    log, normal = dataset.log, dataset.goal.normal or ""
    details = (dataset.group_columns, normal, log.pattern or "", float(log.period))
    named = {"names": dataset.channels, "named": True} if dataset.channels else {}
    return replace(
        model,
        inputs=replace(model.inputs, **named),  # type: ignore[arg-type]
        source=Source(dataset.columns, dataset.target, *details),
    )


def _surprises(inputs: "Inputs", data: "Dataset") -> Iterator[str]:
    """Values that the model takes, but not as they are written."""
    if not data.columns or (inputs.dtype == "float32" and not inputs.categories):
        return
    import pandas as pd

    table = pd.DataFrame(data.X.samples, columns=inputs.names) if inputs.shape else data.X
    converted = replace(inputs, shape=()).convert(table)
    for column, name in enumerate(inputs.names):
        written, taken = table[name], converted[:, column]
        if column in inputs.categories:
            odd = written[written.notna() & (taken == len(inputs.categories[column]))]
            fate = "is no known category, and counts as missing"
        else:
            odd = written[(written != taken) & (inputs.dtype != "float32")]
            fate = f"becomes the nearest {inputs.dtype}"
        if len(odd):
            yield f"{name}: {odd.iloc[0]} {fate} (rows affected: {len(odd)})"
