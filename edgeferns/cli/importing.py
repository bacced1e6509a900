"""edgeferns import"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from edgeferns.cli import options
from edgeferns.cli.options import check_output, read_matching, with_source
from edgeferns.cli.output import note, progress_bar, show, show_cost
from edgeferns.errors import require

if TYPE_CHECKING:
    from edgeferns.data import Dataset
    from edgeferns.model import Model


def import_model(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A CatBoost .cbm file.")],
    output: Annotated[Path, typer.Option("-o", "--output", help="The .ferns file to write.")],
    data: Annotated[
        Path | None,
        typer.Option(help="Rows to check on, and for --flash, with their target, to learn from."),
    ] = None,
    flash: Annotated[
        str | None, typer.Option(help="Refit the model if it takes more; k is 1,024.")
    ] = None,
    target: options.Target = None,
    input_type: options.InputType = None,
    header: options.Header = None,
    decimal: options.Decimal = None,
    seed: options.Seed = 0,
) -> None:
    """Convert a CatBoost model, and check it against CatBoost's own predictions."""
    from edgeferns.model.cost import model_cost, parse_bytes
    from edgeferns.train.catboost import Import

    budget = None if flash is None else parse_bytes(flash)
    check_output(output, data)
    require(output.resolve() != file.resolve(), f"{output} is the CatBoost file; choose another")
    job, dataset = Import(file, input_type), None
    if data:
        learning = budget is not None
        dataset = read_matching(job.model, data, header, decimal, training=learning, target=target)
        job.use(dataset.X)
    model, agreement = job.model, job.check()
    show("imported", model)
    show("agreement", agreement if data else f"{agreement} made from its borders")
    if agreement.differing:
        note(f"the answer differs from CatBoost's on {1 - agreement.share:.3%} of those rows")

    if budget is not None and (size := model_cost(model).flash) > budget:
        require(dataset, f"the model takes {size:,} bytes; give --data to refit it to {budget:,}")
        assert dataset
        model = _refit(model, dataset, budget, seed)
        show("agreement", job.check(model))
    if dataset and dataset.target:
        model = with_source(model, dataset)
    model.save(output)
    show_cost(model, budget)
    show("saved", output)


def _refit(teacher: "Model", dataset: "Dataset", flash: int, seed: int) -> "Model":
    from dataclasses import replace

    from edgeferns import FernClassifier, FernRegressor

    kind: Any = FernClassifier if teacher.labels else FernRegressor
    inputs, in_time = teacher.inputs, dataset.time_ordered
    estimator = kind(flash, input_type=inputs.dtype, time_ordered=in_time, random_state=seed)
    with progress_bar() as progress:
        estimator.fit(inputs.convert(dataset.X), dataset.y, teacher=teacher, progress=progress)
    model: Model = replace(estimator.model_, inputs=inputs)
    show("refitted", model)
    if teacher.labels:
        show("validation", f"{estimator.validation_accuracy_:.1%} correct on held-out rows")
    else:
        show("validation", f"R² {estimator.validation_r2_:.3f} on held-out rows")
    return model
