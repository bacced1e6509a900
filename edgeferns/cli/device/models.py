"""edgeferns device info, load, predict and pull"""

import json
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from edgeferns.cli.device.connection import Names, Save, keep
from edgeferns.cli.options import Decimal, Header, ModelFile, Salvage, check_output, read_matching
from edgeferns.cli.output import few, show, show_answers

ModelAndData = Annotated[
    list[Path],
    typer.Argument(
        metavar="[MODEL] DATA", help="A table or .npz file; before it, a model to load first."
    ),
]


def model_and_data(files: list[Path]) -> tuple[Path | None, Path]:
    if len(files) > 2:
        raise typer.BadParameter("give DATA, or MODEL and DATA")
    return (files[0] if len(files) == 2 else None), files[-1]


def info(
    context: typer.Context,
    as_json: Annotated[bool, typer.Option("--json", help="Print the greeting as JSON.")] = False,
) -> None:
    """Print what the board is, and what it holds."""
    from edgeferns.model.inputs import INPUT_TYPES
    from edgeferns.protocol.table import Ability

    with context.obj.open() as device:
        board = device.info()
        core = None if device.can(Ability.FIRMWARE) else device.describe_core()
        notes = device.notes() if board.size and not core else None
    if as_json:
        typer.echo(json.dumps(asdict(board)))
        return
    show("board", f"{board.name}, protocol {board.version}")
    if core:
        show("core", core)
    else:
        learner = f"of which a learner takes {board.model_bytes:,}"
        show("memory", f"{board.memory_bytes:,} bytes, {learner}")
        show("can save", f"{board.storage_bytes:,} bytes")
    if board.sensor_features:
        show("sensor", f"{board.sensor_features} {INPUT_TYPES[board.sensor_input]} features")
    held = f"{board.size:,} bytes, {'' if board.saved else 'not '}saved"
    show("model", held if board.size else "none")
    if notes:
        inputs = notes.inputs if notes.inputs.shape else notes.inputs.dtype
        show("features", f"{inputs}: {few(notes.inputs.names)}")
        show(*(("classes", few(notes.head.labels)) if notes.head.labels else ("gives", notes.head)))
    if board.size:
        show("schema", f"{board.schema:08x}")


def load(context: typer.Context, model: ModelFile, save: Save = True) -> None:
    """Put a model on the board, in place of the one that it has."""
    import edgeferns

    loaded = edgeferns.load(model)
    with context.obj.open() as device:
        device.load(loaded)
        show("loaded", loaded)
        keep(device, save)


def predict(
    context: typer.Context,
    files: ModelAndData,
    names: Names = None,
    salvage: Salvage = False,
    header: Header = None,
    decimal: Decimal = None,
) -> None:
    """Print the board's answer to each row or window. A MODEL is loaded, but not saved."""
    import edgeferns

    path, data = model_and_data(files)
    model = edgeferns.load(path) if path else None
    read = partial(read_matching, data_file=data, header=header, decimal=decimal, salvage=salvage)
    dataset = read(model) if model else None
    with context.obj.open() as device:
        if model:
            device.load(model)
        elif names:
            device.use_names_of(edgeferns.load(names))
        answers = list(map(device.predict, (dataset or read(device.notes())).batches()))
    for batch in answers:
        show_answers(batch)


def pull(
    context: typer.Context,
    output: Annotated[Path, typer.Option("-o", "--output", help="The .ferns file to write.")],
    names: Names = None,
) -> None:
    """Read the board's model, with all that it has learned, into a file."""
    import edgeferns

    check_output(output)
    with context.obj.open() as device:
        if names:
            device.use_names_of(edgeferns.load(names))
        keep(device, save=False, output=output)
