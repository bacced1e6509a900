"""edgeferns train"""

from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from edgeferns.cli.options import DataFile, Decimal, Header
from edgeferns.cli.output import few, note, progress_bar, show
from edgeferns.errors import require

if TYPE_CHECKING:
    from edgeferns.data import Dataset


class Method(StrEnum):
    COMPACT = "compact"
    EXTRA = "extra"
    RANDOM = "random"
    RFERNS = "rferns"


_ESTIMATORS = {
    Method.COMPACT: "FernClassifier",
    Method.EXTRA: "ExtraFernsClassifier",
    Method.RANDOM: "RandomFernsClassifier",
    Method.RFERNS: "RFernsClassifier",
}


def _columns(text: str) -> typer.models.OptionInfo:
    return typer.Option(metavar="COLUMN", help=f"{text} May be repeated.")


def train(
    data: DataFile,
    output: Annotated[Path, typer.Option("-o", "--output", help="The .ferns file to write.")],
    flash: Annotated[
        str | None,
        typer.Option(help="Budget for code and tables; k is 1,024 bytes. [compact's default: 8k]"),
    ] = None,
    method: Annotated[
        Method, typer.Option(help="compact is the most accurate for its size.")
    ] = Method.COMPACT,
    ferns: Annotated[int | None, typer.Option(help="Not for compact. [default: 1000]")] = None,
    depth: Annotated[
        int | None, typer.Option(help="Not for compact. [default: 15 for extra, else 10]")
    ] = None,
    projection: Annotated[
        int | None, typer.Option(help="For extra: the features that a node adds or subtracts.")
    ] = None,
    target: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="A name, or a number from 1. [default: the last]"),
    ] = None,
    keep: Annotated[
        list[str] | None, _columns("Use a column that looks like an id or a clock.")
    ] = None,
    drop: Annotated[list[str] | None, _columns("Leave a column out.")] = None,
    categorical: Annotated[list[str] | None, _columns("Read a column as categories.")] = None,
    input_type: Annotated[
        str | None,
        typer.Option(help="uint8, int8, uint16, int16, int32 or float32. [default: from the data]"),
    ] = None,
    header: Header = None,
    decimal: Decimal = None,
    seed: Annotated[
        int, typer.Option(min=0, max=2**32 - 1, help="The same seed gives the same model.")
    ] = 0,
    jobs: Annotated[int | None, typer.Option(min=1, help="Threads. [default: all cores]")] = None,
) -> None:
    """Train the most accurate model that fits a flash budget."""
    from edgeferns.data import TextFormat, TrainingOptions, read_for_training
    from edgeferns.model import Source
    from edgeferns.model.cost import model_cost, parse_bytes

    budget = None if flash is None else parse_bytes(flash)
    classifier = _estimator(method, flash=budget, ferns=ferns, depth=depth, projection=projection)
    require(not output.is_dir(), f"{output} is a folder; -o takes the name of a file")
    require(output.resolve() != data.resolve(), f"{output} is the data file; choose another name")
    text_format = TextFormat(header, decimal and decimal.value)
    options = TrainingOptions(target, keep or (), drop or (), categorical or (), text_format)
    dataset = read_for_training(data, options)
    _describe(dataset)

    classifier.set_params(
        input_type=input_type,
        categorical_features=dataset.categorical or None,
        time_ordered=dataset.time_ordered,
        n_jobs=jobs or -1,
        random_state=seed,
    )
    with progress_bar() as progress:
        classifier.fit(dataset.X, dataset.y, progress=progress)
    model = replace(classifier.model_, source=Source(dataset.columns, dataset.target))
    model.save(output)
    show("model", model)
    held_out = "stretches of the log" if dataset.time_ordered else "rows"
    if (accuracy := classifier.validation_accuracy_) is not None:
        show("validation", f"{accuracy:.1%} correct on held-out {held_out}")
    elif method == Method.RFERNS and not dataset.time_ordered:
        show("validation", f"{classifier.oob_score_:.1%} correct out of bag")
    limit = f" of {parse_bytes(classifier.flash):,}" if classifier.flash else ""
    show("flash", f"at most {model_cost(model).flash:,}{limit} bytes on Cortex-M0+")
    show("saved", output)


def _estimator(method: Method, **options: Any) -> Any:
    """The method's estimator, with the options that the user gave."""
    import edgeferns

    estimator = getattr(edgeferns, _ESTIMATORS[method])()
    for option, value in options.items():
        name = "n_ferns" if option == "ferns" else option
        if value is not None:
            require(name in estimator.get_params(), f"--method {method} takes no --{option}")
            estimator.set_params(**{name: value})
    return estimator


def _describe(dataset: "Dataset") -> None:
    import numpy as np

    rows, features = dataset.X.shape
    classes = np.unique(np.asarray(dataset.y)).tolist()
    show("rows", f"{rows:,}")
    show("target", f"{dataset.target or 'y'}, with {len(classes)} classes: {few(classes)}")
    show("features", few(list(dataset.X.columns)) if hasattr(dataset.X, "columns") else features)
    reasons = [f"{name} ({reason})" for name, reason in dataset.left_out.items()]
    show("left out", ", ".join(reasons) or "nothing")
    for text in dataset.notes:
        note(text)
