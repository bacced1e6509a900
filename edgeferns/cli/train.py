"""edgeferns train"""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from edgeferns.cli import options
from edgeferns.cli.options import Task, check_output, read_training_data, with_source
from edgeferns.cli.output import note, progress_bar, show, show_cost
from edgeferns.errors import require

if TYPE_CHECKING:
    from edgeferns.data import Dataset


class Method(StrEnum):
    COMPACT = "compact"
    EXTRA = "extra"
    RANDOM = "random"
    RFERNS = "rferns"


class Aim(StrEnum):
    SIZE = "size"
    SPEED = "speed"


_CLASSIFIERS = {
    Method.COMPACT: "FernClassifier",
    Method.EXTRA: "ExtraFernsClassifier",
    Method.RANDOM: "RandomFernsClassifier",
    Method.RFERNS: "RFernsClassifier",
}
_OTHERS = {Task.REGRESS: "FernRegressor", Task.ANOMALY: "FernAnomalyDetector"}


def train(
    data: options.DataFile,
    output: Annotated[Path, typer.Option("-o", "--output", help="The .ferns file to write.")],
    task: Annotated[
        Task | None, typer.Option(help="[default: classify, or regress for a target of fractions]")
    ] = None,
    flash: Annotated[
        str | None,
        typer.Option(
            help="Budget for code and tables; k is 1,024. [default: 8k; 4k for anomalies]"
        ),
    ] = None,
    luts: Annotated[
        int | None, typer.Option(min=1, help="Budget for the Verilog core, in place of --flash.")
    ] = None,
    family: Annotated[
        str | None, typer.Option(help="Whose LUTs: xc7, ecp5, ice40 or gowin. [default: xc7]")
    ] = None,
    optimize: Annotated[
        Aim | None, typer.Option(help="speed stops early on easy samples. [default: size]")
    ] = None,
    instructions: Annotated[
        int | None, typer.Option(min=1, help="Budget for one answer: a mean on Cortex-M0+.")
    ] = None,
    false_alarms: Annotated[
        float | None,
        typer.Option(help="For anomalies: the share of normal samples to flag. [default: 0.01]"),
    ] = None,
    normal: options.Normal = None,
    window: options.Window = None,
    hop: options.Hop = None,
    group: options.Group = None,
    pattern: options.Pattern = None,
    salvage: options.Salvage = False,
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
    header: options.Header = None,
    decimal: options.Decimal = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
) -> None:
    """Train the best model that fits a budget of flash, instructions or LUTs."""
    import numpy as np

    from edgeferns.model.cost import parse_bytes
    from edgeferns.model.logic.lut_cost import model_luts
    from edgeferns.model.window import check_window

    require(luts or not family, "--family goes with --luts")
    require(task == Task.ANOMALY or not normal, "--normal goes with --task anomaly")
    check_window(window or 2, 1, hop or 1)
    given = {
        "flash": None if flash is None else parse_bytes(flash),
        "luts": luts,
        "family": family,
        "optimize": optimize and optimize.value,
        "instructions": instructions,
        "false_alarms": false_alarms,
        "ferns": ferns,
        "depth": depth,
        "projection": projection,
    }
    _estimator(task or Task.CLASSIFY, method, given)  # a wrong option fails before a long read
    check_output(output, data)
    dataset = read_training_data(
        *(data, target, keep, drop, categorical, header, decimal),
        task=task,
        normal=normal,
        groups=group,
        window=window,
        hop=hop,
        pattern=pattern,
        salvage=salvage,
    )
    require(dataset.log.window or not hop, "--hop goes with --window")
    if dataset.time_ordered and not dataset.log.window:
        note("this is a log; if its rows are raw samples, --window N lets the model see N at once")
    estimator = _estimator(Task(dataset.goal.task or Task.CLASSIFY), method, given)
    if method != Method.COMPACT:
        require(not dataset.log.window, f"--method {method} takes no windows")
        require(not group, f"--method {method} takes no --group")
    estimator.set_params(
        input_type=input_type,
        categorical_features=dataset.categorical or None,
        time_ordered=dataset.time_ordered,
        n_jobs=jobs or -1,
        random_state=seed,
        **({"hop": dataset.log.hop} if dataset.log.window else {}),
    )
    X = np.asarray(dataset.X) if dataset.log.window else dataset.X
    grouped = {"groups": dataset.groups} if method == Method.COMPACT else {}
    with progress_bar() as progress:
        estimator.fit(X, dataset.y, progress=progress, **grouped)
    model = with_source(estimator.model_, dataset)
    model.save(output)

    show("model", model)
    held_out = dataset.held_out if grouped or dataset.groups is None else "rows"
    _show_validation(estimator, dataset, held_out)
    if dataset.goal.task == Task.ANOMALY and not model.window:
        watched, count = len(model.used_columns), len(model.feature_names)
        if watched < count:
            note(f"the detector watches {watched} of {count} features; more --flash watches more")
    if luts:
        show("LUTs", f"at most {model_luts(model, estimator.family):,} of {luts:,}")
    budget = estimator.flash or ("8k" if method == Method.COMPACT and not luts else None)
    show_cost(model, parse_bytes(budget) if budget else None)
    show("saved", output)


def _estimator(task: Task, method: Method, given: dict[str, Any]) -> Any:
    """The estimator, with the options that the user gave."""
    import edgeferns

    compact = method == Method.COMPACT
    require(compact or task == Task.CLASSIFY, f"--method {method} only classifies")
    estimator = getattr(edgeferns, _OTHERS.get(task) or _CLASSIFIERS[method])()
    for option, value in given.items():
        name = "n_ferns" if option == "ferns" else option
        if value is not None:
            by_method = not compact or option in ("ferns", "depth", "projection")
            chosen = f"--method {method}" if by_method else f"--task {task}"
            flag = option.replace("_", "-")
            require(name in estimator.get_params(), f"{chosen} takes no --{flag}")
            estimator.set_params(**{name: value})
    return estimator


def _show_validation(estimator: Any, dataset: "Dataset", held_out: str) -> None:
    if dataset.goal.task == Task.ANOMALY:
        share = f"{100 * estimator.false_alarms:g}%"
        show("threshold", f"set for {share} false alarms on held-out {held_out}")
    elif dataset.goal.task == Task.REGRESS:
        show("validation", f"R² {estimator.validation_r2_:.3f} on held-out {held_out}")
    elif (accuracy := estimator.validation_accuracy_) is not None:
        show("validation", f"{accuracy:.1%} correct on held-out {held_out}")
    elif hasattr(estimator, "oob_score_") and not dataset.time_ordered:
        show("validation", f"{estimator.oob_score_:.1%} correct out of bag")
