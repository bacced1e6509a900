"""edgeferns device record"""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer

from edgeferns.cli.device.connection import Connection, Save, keep
from edgeferns.cli.device.learning import Fresh, Memory, start
from edgeferns.cli.options import Seed, check_output
from edgeferns.cli.output import note, progress_bar, show
from edgeferns.errors import require


def record(
    context: typer.Context,
    label: Annotated[str, typer.Option(help="The class of all these samples.")],
    output: Annotated[
        Path, typer.Option("-o", "--output", help="The CSV file to add the samples to.")
    ] = Path("recording.csv"),
    count: Annotated[int, typer.Option(min=1, help="Samples. Ctrl-C stops sooner.")] = 100,
    rate: Annotated[float, typer.Option(min=0.001, help="Samples a second, at most.")] = 50,
    lines: Annotated[
        bool, typer.Option("--lines", help="The board prints lines of numbers. [default: detect]")
    ] = False,
    learn: Annotated[
        bool, typer.Option("--learn", help="The board learns the samples, and sends none.")
    ] = False,
    classes: Annotated[
        list[str] | None,
        typer.Option("--class", help="With --learn: another label. May be repeated."),
    ] = None,
    span: Annotated[
        tuple[float, float] | None,
        typer.Option("--range", metavar="LOW HIGH", help="With --learn: of the sensor's values."),
    ] = None,
    fresh: Fresh = False,
    memory: Memory = None,
    save: Save = True,
    seed: Seed = 0,
) -> None:
    """Save the board's own samples as a file for `train`, or have the board learn them."""
    from edgeferns.data.board_samples import add_recording, check_recording

    require(label.strip(), "the label is empty")
    if learn:
        _learn(context.obj, [label, *(classes or ())], count, rate, span, fresh, memory, save, seed)
        return
    check_output(output)
    check_recording(output)
    names, rows = _samples(context.obj, count, rate, lines)
    require(rows, "no sample was recorded")
    written = add_recording(output, names, rows, label)
    show("recorded", f"{len(rows):,} samples of {len(rows[0])} features as {label}")
    show("wrote", written)


def _samples(
    connection: Connection, count: int, rate: float, lines: bool
) -> tuple[list[str], list[list[str]]]:
    from edgeferns.data.board_samples import numbers_in, printed_table
    from edgeferns.device import DeviceError
    from edgeferns.device.ports import find_port, open_port, printed_lines

    if not lines or connection.emulate:
        try:
            with connection.open() as device:
                samples = _take(device.samples(), count, rate, device.progress)
            return [], [list(map(str, sample)) for sample in samples]
        except DeviceError as error:
            if not error.foreign:
                raise
    heard: list[str] = []
    with (
        open_port(connection.port or find_port(), connection.baud) as port,
        progress_bar() as progress,
    ):
        printed = printed_lines(port, connection.deadline, heard, numbers_in)
        _take(printed, count, None, progress)
    names, rows = printed_table(heard)
    if rows and len(heard) > len(rows):
        note(f"lines that were not {len(rows[0])} numbers: {len(heard) - len(rows)}")
    return names, rows


def _take(
    source: Iterable[Any], count: int, rate: float | None, progress: Callable[[str, float], None]
) -> list[Any]:
    """What has come is kept if the user stops, or if the board is lost on the way."""
    from edgeferns.device import DeviceError

    taken, began = [], time.monotonic()
    try:
        with suppress(KeyboardInterrupt):
            for item in islice(source, count):
                taken.append(item)
                progress("Recording", len(taken) / count)
                time.sleep(max(began + len(taken) / rate - time.monotonic(), 0) if rate else 0)
    except DeviceError as error:
        if not taken:
            raise
        note(f"stopped early: {error}")
    return taken


def _learn(
    connection: Connection,
    labels: list[str],
    count: int,
    rate: float,
    span: tuple[float, float] | None,
    fresh: bool,
    memory: str | None,
    save: bool,
    seed: int,
) -> None:
    import numpy as np

    from edgeferns import OnlineFernClassifier
    from edgeferns.data.labels import labels_like
    from edgeferns.model import Source
    from edgeferns.model.inputs import INPUT_TYPES

    with connection.open() as device:
        board = device.info()
        require(board.sensor_features, "the board's firmware has no sensor")
        base = device.pull() if board.size and not fresh else None
        require(
            base or (span and span[0] < span[1] and len(set(labels)) > 1),
            "to learn from nothing, give the sensor's --range LOW HIGH and a second --class",
        )
        dtype = INPUT_TYPES[board.sensor_input]
        require(
            not base or (base.inputs.dtype, base.inputs.size) == (dtype, board.sensor_features),
            f"the model does not take the sensor's {board.sensor_features} {dtype} features",
        )
        if base and base.baseline:
            require(labels == ["normal"], "the board's detector learns only --label normal")
            classes = [1]
        else:
            classes = labels_like(labels, base.labels if base else ())
            examples = np.tile(np.array(span or (0, 1))[:, None], board.sensor_features)
            twin = OnlineFernClassifier(base=base, input_type=dtype, random_state=seed)
            start(device, twin, examples, classes, memory, Source())
        before = _take(device.sense(classes[0]), count, rate, device.progress)
        right = sum(answer == classes[0] for answer in before)
        show("learned", f"{len(before):,} samples, of which {right:,} were right beforehand")
        keep(device, save)
