"""edgeferns report"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from edgeferns.cli import options
from edgeferns.cli.options import DataFile, Decimal, Header, ModelFile, check_output, read_matching
from edgeferns.cli.output import printable, progress_bar, show
from edgeferns.errors import require

if TYPE_CHECKING:
    from edgeferns.data import Dataset
    from edgeferns.model import Model
    from edgeferns.report import Rows

_MOST_BUDGETS = 12


def report(
    model: ModelFile,
    data: DataFile,
    output: Annotated[Path, typer.Option("-o", "--output", help="The HTML file to write.")],
    train: Annotated[
        Path | None,
        typer.Option(metavar="DATA", help="The training rows, if DATA holds only test rows."),
    ] = None,
    budgets: Annotated[
        str | None,
        typer.Option(help="To train and compare, as in 2k,8k; or none. [default: five nearby]"),
    ] = None,
    target: options.TrainedTarget = None,
    normal: options.Normal = None,
    pattern: options.Pattern = None,
    salvage: options.Salvage = False,
    header: Header = None,
    decimal: Decimal = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
) -> None:
    """Write one HTML page: accuracy against flash, mistakes, importance, and cost on each chip."""
    from edgeferns.files import write_atomically
    from edgeferns.model import load
    from edgeferns.report import default_budgets, render_report

    check_output(output, data)
    check_output(output, train)
    require(output.resolve() != model.resolve(), f"{output} is the model; choose another name")
    loaded = load(model)
    sizes = default_budgets(loaded) if budgets is None else _sizes(budgets)
    reading: dict[str, Any] = {"header": header, "decimal": decimal, "salvage": salvage}
    reading |= {"target": target, "normal": normal, "pattern": pattern}
    dataset = read_matching(loaded, data, labelled=True, **reading)
    separate = dataset.part == "X_test" or bool(train and not train.samefile(data))
    test, training = _rows(loaded, dataset, data), None
    if sizes or train:
        source = train or data
        training = _rows(loaded, read_matching(loaded, source, training=True, **reading), source)
    with progress_bar() as progress:
        title = printable(model.name)
        page = render_report(
            loaded, title, test, training, separate, sizes, seed, jobs or -1, progress
        )
    write_atomically(output, page.encode(errors="replace"))
    show("saved", output)


def _sizes(budgets: str) -> list[int]:
    from edgeferns.model.cost import parse_bytes

    sizes = [] if budgets.lower() == "none" else [parse_bytes(size) for size in budgets.split(",")]
    require(len(sizes) <= _MOST_BUDGETS, f"{len(sizes)} budgets; the limit is {_MOST_BUDGETS}")
    return sizes


def _rows(model: "Model", data: "Dataset", path: Path) -> "Rows":
    from edgeferns.report import Rows

    origin = printable(f"{data.part} in {path.name}" if data.part else path.resolve().name)
    order = {"time_ordered": data.time_ordered, "held_out": data.held_out}
    return Rows.of(model, data.X, data.y, origin, data.groups, **order)
