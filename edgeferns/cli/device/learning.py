"""edgeferns device learn and edgeferns device train"""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from edgeferns.cli import options
from edgeferns.cli.device.connection import Output, Save, keep
from edgeferns.cli.device.models import ModelAndData, model_and_data
from edgeferns.cli.options import check_output, read_matching, read_training_data
from edgeferns.cli.output import note, show
from edgeferns.errors import EdgefernsError, require

if TYPE_CHECKING:
    from edgeferns.device import Device
    from edgeferns.model import Model, Source
    from edgeferns.train.online import OnlineFernClassifier
    from edgeferns.train.task import Task

Fresh = Annotated[
    bool, typer.Option("--fresh", help="Start from nothing, whatever the board holds.")
]
Memory = Annotated[
    str | None,
    typer.Option(metavar="SIZE", help="For the model. [default: what the board has and can save]"),
]


def learn(
    context: typer.Context,
    files: ModelAndData,
    output: Output = None,
    passes: Annotated[int, typer.Option(min=1, max=10_000)] = 1,
    in_order: Annotated[bool, typer.Option("--in-order", help="Do not shuffle.")] = False,
    fresh: Fresh = False,
    forget: Annotated[
        bool, typer.Option("--forget", help="A detector first forgets what was normal.")
    ] = False,
    memory: Memory = None,
    save: Save = True,
    target: options.Target = None,
    normal: options.Normal = None,
    salvage: options.Salvage = False,
    keep_columns: options.Keep = None,
    drop: options.Drop = None,
    categorical: options.Categorical = None,
    input_type: options.InputType = None,
    header: options.Header = None,
    decimal: options.Decimal = None,
    seed: options.Seed = 0,
) -> None:
    """Teach the board row by row. It goes on from MODEL, or from its own model, or from nothing."""
    import numpy as np

    import edgeferns
    from edgeferns.model import Source
    from edgeferns.protocol.table import Ability
    from edgeferns.train.base import seed_from
    from edgeferns.train.online.classifier import shuffles

    path, data = model_and_data(files)
    if fresh and path:
        raise typer.BadParameter("--fresh takes no MODEL")
    check_output(output, data)
    base = edgeferns.load(path) if path else None
    with context.obj.open() as device:
        device.require(Ability.FIRMWARE)
        if not (base or fresh) and device.info().size:
            base = device.pull()
            note("going on from the board's model; --fresh would start from nothing")
        detects = bool(base and base.baseline)
        require(detects or not forget, "--forget is for a detector")
        require(not (detects and memory), "a detector keeps its size, so it takes no --memory")
        if base:
            require(
                base.labels or detects, f"a model that gives {base.head} cannot learn on a board"
            )
            reading: dict[str, Any] = {"target": target, "normal": normal, "salvage": salvage}
            dataset = read_matching(base, data, header, decimal, training=True, **reading)
        else:
            dataset = read_training_data(
                data, target, keep_columns, drop, categorical, header, decimal
            )
        X, count = getattr(dataset.X, "iloc", dataset.X), len(dataset.X)
        if base and detects:
            device.load(_forgetful(base, count * passes) if forget else base)
            y = np.ones(count, int)
        else:
            twin = edgeferns.OnlineFernClassifier(
                base=base,
                input_type=input_type,
                categorical_features=None if base else dataset.categorical or None,
                random_state=seed,
            )
            y, source = np.asarray(dataset.y), Source(dataset.columns, dataset.target)
            start(device, twin, X[:1] if base else dataset.X, y, memory, source)
        samples = f"{count:,} {'windows' if dataset.log.window else 'rows'}"
        for number, order in enumerate(shuffles(count, passes, seed_from(seed)), 1):
            rows = np.arange(count) if in_order else order
            right = np.mean(device.learn(X[rows], y[rows]) == y[rows])
            share, outcome = (1 - right, "flagged") if detects else (right, "right")
            show(f"pass {number}", f"{share:.1%} of {samples} were {outcome} before being learned")
        keep(device, save, output)


def _forgetful(detector: "Model", samples: int) -> "Model":
    from edgeferns.train.anomaly.rule import SETTLING, forget

    require(
        samples >= 2 * SETTLING,
        f"a detector that forgets needs {2 * SETTLING} samples to learn from, not {samples:,}",
    )
    return forget(detector)


def start(
    device: "Device",
    twin: "OnlineFernClassifier",
    X: Any,
    classes: Any,
    memory: str | None,
    source: "Source",
) -> None:
    """Load a learner that the board has room for and, unless `memory` says otherwise, can save."""
    from edgeferns.protocol import blob
    from edgeferns.protocol.header import header_of

    def learner(size: str | int) -> Any:
        model = twin.set_params(memory=size).start(X, classes).model_
        return model if twin.base else replace(model, source=source)

    board = device.info()
    try:
        model = learner(memory or board.model_bytes)
    except EdgefernsError:
        if memory or not twin.base:
            raise
        model = learner(board.memory_bytes)  # a large trained model may leave no other room
    header = header_of(blob.pack(model))
    for room in () if memory else (board.memory_bytes - header.working_bytes, board.storage_bytes):
        if header.size > room > 0:
            with suppress(EdgefernsError):  # if no fern is left, loading or saving will say so
                model = learner(room - min(header.notes + 3, room // 3))
                header = header_of(blob.pack(model))
    device.load(model)
    show("learner", model)


def train(
    context: typer.Context,
    data: options.DataFile,
    output: Output = None,
    ferns: Annotated[int | None, typer.Option(min=1, max=1000, help="[default: what fits]")] = None,
    depth: Annotated[int | None, typer.Option(min=1, max=8, help="[default: what fits]")] = None,
    save: Save = True,
    target: options.Target = None,
    keep_columns: options.Keep = None,
    drop: options.Drop = None,
    categorical: options.Categorical = None,
    input_type: options.InputType = None,
    header: options.Header = None,
    decimal: options.Decimal = None,
    seed: options.Seed = 0,
) -> None:
    """Have the board run ExtraFerns on as many rows as it can hold, in place of its model.

    An FPGA searches for the thresholds and keeps nothing: the model goes to --output.
    """
    from edgeferns import ExtraFernsClassifier
    from edgeferns.model import Source
    from edgeferns.protocol.table import Ability
    from edgeferns.train.online.seedlings import sow

    check_output(output, data)
    dataset = read_training_data(data, target, keep_columns, drop, categorical, header, decimal)
    settings = {"input_type": input_type, "categorical_features": dataset.categorical or None}
    task = ExtraFernsClassifier(**settings).describe(dataset.X, dataset.y)  # type: ignore[arg-type]
    with context.obj.open("purity") as device:
        device.require(Ability.FIRMWARE | Ability.PURITY_CORE)
        board, source = device.info(), Source(dataset.columns, dataset.target)
        if device.can(Ability.PURITY_CORE):
            _train_on_core(device, task, source, seed, ferns, depth, output)
            return
        room = min(board.model_bytes, board.storage_bytes * 3 // 4 or 2**32)
        seedlings = sow(task, source, board.memory_bytes, room, seed, ferns, depth)
        _note_room(board.name, len(seedlings.rows), len(task.y))
        device.load(seedlings.model)
        X, y = getattr(dataset.X, "iloc", dataset.X), dataset.y
        assert y is not None
        device.buffer(X[seedlings.rows], y[seedlings.rows])
        device.train(seedlings.starts)
        show("trained", f"{seedlings.model}, on {len(seedlings.rows):,} rows")
        keep(device, save, output)


def _train_on_core(
    device: "Device",
    task: "Task",
    source: "Source",
    seed: int,
    ferns: int | None,
    depth: int | None,
    output: Path | None,
) -> None:
    from edgeferns.train.online.seedlings import grow, sow_for_core

    core, name = device.purity_core(), device.greeting.name
    seedlings = sow_for_core(
        task, source, core.max_records, seed, ferns, depth or min(core.max_depth, 8)
    )
    _note_room(name, len(seedlings.rows), len(task.y))
    model = grow(seedlings, task, core, device.progress)
    show("trained", f"{model}, on {len(seedlings.rows):,} rows")
    if output:
        model.save(output)
        show("wrote", output)
    else:
        note(f"{name} keeps no model; -o would write it to a file")


def _note_room(name: str, room: int, rows: int) -> None:
    if room < rows:
        note(f"{name} has room for {room:,} rows, which are drawn at random")
