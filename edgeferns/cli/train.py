"""edgeferns train"""

from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from edgeferns.cli import options
from edgeferns.cli.options import DataFile, Decimal, Header, check_output, read_training_data
from edgeferns.cli.output import progress_bar, show
from edgeferns.errors import require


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


def train(
    data: DataFile,
    output: Annotated[Path, typer.Option("-o", "--output", help="The .ferns file to write.")],
    flash: Annotated[
        str | None,
        typer.Option(help="Budget for code and tables; k is 1,024 bytes. [compact's default: 8k]"),
    ] = None,
    luts: Annotated[
        int | None, typer.Option(min=1, help="Budget for the Verilog core, in place of --flash.")
    ] = None,
    family: Annotated[
        str | None, typer.Option(help="Whose LUTs: xc7, ecp5, ice40 or gowin. [default: xc7]")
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
    target: options.Target = None,
    keep: options.Keep = None,
    drop: options.Drop = None,
    categorical: options.Categorical = None,
    input_type: options.InputType = None,
    header: Header = None,
    decimal: Decimal = None,
    seed: options.Seed = 0,
    jobs: Annotated[int | None, typer.Option(min=1, help="Threads. [default: all cores]")] = None,
) -> None:
    """Train the most accurate model that fits a budget of flash or LUTs."""
    from edgeferns.model import Source
    from edgeferns.model.cost import model_cost, parse_bytes
    from edgeferns.model.lut_cost import model_luts

    budget = None if flash is None else parse_bytes(flash)
    if method == Method.COMPACT and budget is None and luts is None:
        budget = parse_bytes("8k")
    require(luts or not family, "--family goes with --luts")
    classifier = _estimator(
        method,
        flash=budget,
        luts=luts,
        family=family,
        ferns=ferns,
        depth=depth,
        projection=projection,
    )
    check_output(output, data)
    dataset = read_training_data(data, target, keep, drop, categorical, header, decimal)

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
    if luts:
        show("LUTs", f"at most {model_luts(model, classifier.family):,} of {luts:,}")
    limit = f" of {budget:,}" if budget else ""
    show("flash", f"at most {model_cost(model).flash:,}{limit} bytes on Cortex-M0+")
    show("saved", output)


def _estimator(method: Method, **given: Any) -> Any:
    """The method's estimator, with the options that the user gave."""
    import edgeferns

    estimator = getattr(edgeferns, _ESTIMATORS[method])()
    for option, value in given.items():
        name = "n_ferns" if option == "ferns" else option
        if value is not None:
            require(name in estimator.get_params(), f"--method {method} takes no --{option}")
            estimator.set_params(**{name: value})
    return estimator
