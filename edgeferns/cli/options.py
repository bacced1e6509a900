"""Arguments that several commands share, and the reading of the files that they name."""

from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from edgeferns.cli.output import few, note, show
from edgeferns.errors import require

if TYPE_CHECKING:
    from edgeferns.data import Dataset
    from edgeferns.model import Inputs, Model
    from edgeferns.protocol.notes import Notes


class Mark(StrEnum):
    POINT = "."
    COMMA = ","


def _columns(name: str, text: str) -> typer.models.OptionInfo:
    return typer.Option(name, metavar="COLUMN", help=f"{text} May be repeated.")


ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A .ferns file.")]
DataFile = Annotated[Path, typer.Argument(metavar="DATA", help="A CSV, TSV or .npz file.")]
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
InputType = Annotated[
    str | None,
    typer.Option(help="uint8, int8, uint16, int16, int32 or float32. [default: from the data]"),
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
) -> "Dataset":
    """Read the file, and show what was found in it."""
    import numpy as np

    from edgeferns.data import TextFormat, TrainingOptions, read_for_training

    text_format = TextFormat(header, decimal and decimal.value)
    options = TrainingOptions(target, keep or (), drop or (), categorical or (), text_format)
    dataset = read_for_training(data, options)
    rows, features = dataset.X.shape
    classes = np.unique(np.asarray(dataset.y)).tolist()
    show("rows", f"{rows:,}")
    show("target", f"{dataset.target or 'y'}, with {len(classes)} classes: {few(classes)}")
    show("features", few(list(dataset.X.columns)) if hasattr(dataset.X, "columns") else features)
    reasons = [f"{name} ({reason})" for name, reason in dataset.left_out.items()]
    show("left out", ", ".join(reasons) or "nothing")
    for text in dataset.notes:
        note(text)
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
) -> "Dataset":
    from edgeferns.data import Expected, TextFormat, read_for_model

    inputs = model.inputs
    expected = Expected(
        inputs.names,
        inputs.named,
        {inputs.names[column]: values for column, values in inputs.categories.items()},
        model.source.columns,
        target or model.source.target,
        model.head.labels if labelled or training else (),
        TextFormat(header, decimal and decimal.value),
        training,
    )
    data = read_for_model(data_file, expected)
    for text in (*data.notes, *_surprises(inputs, data)):
        note(text)
    return data


def _surprises(inputs: "Inputs", data: "Dataset") -> Iterator[str]:
    """Values that the model takes, but not as they are written."""
    if not data.columns or (inputs.dtype == "float32" and not inputs.categories):
        return
    converted = inputs.convert(data.X)
    for column, name in enumerate(inputs.names):
        written, taken = data.X[name], converted[:, column]
        if column in inputs.categories:
            odd = written[written.notna() & (taken == len(inputs.categories[column]))]
            fate = "is no known category, and counts as missing"
        else:
            odd = written[(written != taken) & (inputs.dtype != "float32")]
            fate = f"becomes the nearest {inputs.dtype}"
        if len(odd):
            yield f"{name}: {odd.iloc[0]} {fate} (rows affected: {len(odd)})"
