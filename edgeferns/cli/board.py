"""edgeferns board"""

import shutil
import subprocess
import threading
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from edgeferns.cli.output import note, progress_bar, show, show_table
from edgeferns.errors import require

if TYPE_CHECKING:
    from edgeferns.device.boards import Board
    from edgeferns.model import Model

app = typer.Typer(help="List, build, flash and emulate boards.", no_args_is_help=True)

BoardName = Annotated[str, typer.Argument(metavar="BOARD", help="See `edgeferns board list`.")]
Core = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="For an FPGA: inference, gini or purity. [default: inference]"
    ),
]
BuiltIn = Annotated[
    Path | None, typer.Option(help="For an FPGA: build this .ferns file in, as a parallel core.")
]
Part = Annotated[
    str | None,
    typer.Option(help="For a board that comes with several FPGAs. [default: the largest]"),
]
Baud = Annotated[int | None, typer.Option(min=1, help="For an FPGA. [default: 115200]")]

Windows = Annotated[
    bool, typer.Option("--windows", help="Add window features to firmware that lacks them.")
]


@app.command("list")
def list_boards() -> None:
    """Print each board, with the bytes that it has for a learner and can save, or its cores."""
    from edgeferns.device.boards import all_boards

    boards = {f"{board.name:<12}{board.title}": board for board in all_boards()}
    sizes = ("model_bytes", "storage_bytes")
    rows = [
        (name, *(f"{board.firmware[key]:,}" for key in sizes))
        for name, board in boards.items()
        if board.firmware
    ]
    show_table("Microcontrollers", ("name", "model RAM", "can save"), rows)
    rows = [
        (name, board.fpga["mhz"], ", ".join(board.fpga["cores"]))
        for name, board in boards.items()
        if board.fpga
    ]
    show_table("FPGAs", ("name", "MHz", "cores"), rows)


@app.command()
def build(
    name: BoardName,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", help="The folder. [default: build/BOARD]")
    ] = None,
    core: Core = None,
    model: BuiltIn = None,
    part: Part = None,
    baud: Baud = None,
    windows: Windows = False,
    mhz: Annotated[
        float | None, typer.Option(min=1, help="For an FPGA: fail below this. [default: its clock]")
    ] = None,
) -> None:
    """Build a board's firmware or bitstream, and leave it in a folder with all its sources."""
    board = _board(name, windows)
    output = output or Path("build", board.name)
    with TemporaryDirectory() as folder:
        image = _image(board, Path(folder), _chosen(core, model), part, baud, mhz)
        if board.firmware.get("sketch"):  # Arduino wants a sketch named after its folder
            image = image.rename(image.with_stem(output.resolve().name))
        shutil.copytree(folder, output, dirs_exist_ok=True)
    show("built", output / image.name)


@app.command()
def flash(
    name: BoardName,
    port: Annotated[
        str | None, typer.Option(help="If the programmer needs one. [default: search]")
    ] = None,
    core: Core = None,
    model: BuiltIn = None,
    part: Part = None,
    baud: Baud = None,
    windows: Windows = False,
) -> None:
    """Build a board's firmware or bitstream, and write it with the board's usual programmer."""
    from edgeferns.device.boards import expand
    from edgeferns.device.ports import find_port

    board = _board(name, windows)
    require(
        board.flash, f"{board.name} has no programmer; `board build {board.name}` gives its files"
    )
    command = expand(board.flash, port=port or ("{port}" in board.flash and find_port()))
    with TemporaryDirectory() as folder:
        _image(board, Path(folder), _chosen(core, model), part, baud)
        status = subprocess.run(command, cwd=folder).returncode
    require(status == 0, f"{command[0]} failed with exit status {status}")


@app.command()
def emulate(
    name: BoardName, core: Core = None, model: BuiltIn = None, windows: Windows = False
) -> None:
    """Run a board in its emulator until Ctrl-C, and print the port to give to `device --port`."""
    from edgeferns.device.emulator import emulated

    with emulated(_board(name, windows), _chosen(core, model)) as port, suppress(KeyboardInterrupt):
        show("port", port)
        note("the board runs until Ctrl-C")
        threading.Event().wait()


def _board(name: str, windows: bool) -> "Board":
    from edgeferns.device.boards import find_board

    return find_board(name).with_windows() if windows else find_board(name)


def _chosen(core: str | None, model: Path | None) -> "str | Model | None":
    from edgeferns.model import load

    if core and model:
        raise typer.BadParameter("give --core or --model, not both")
    return load(model) if model else core


def _image(
    board: "Board",
    folder: Path,
    core: "str | Model | None",
    part: str | None,
    baud: int | None,
    mhz: float | None = None,
) -> Path:
    from edgeferns.device.bitstream import Gateware, build_bitstream
    from edgeferns.device.firmware import build_firmware
    from edgeferns.device.ports import BAUD

    if not (board.fpga or core or part or baud or mhz):
        return build_firmware(board, folder)
    gateware = Gateware.of(board, core, part)
    with progress_bar() as progress:
        progress("Building (the tools' first run takes minutes)", 0)
        image, used = build_bitstream(gateware, folder, baud or BAUD, mhz)
    show("part", gateware.part)
    show("LUTs", f"{used.luts:,}")
    show("flip-flops", f"{used.flip_flops:,}")
    show("logic cells", f"{used.logic_cells:,}")
    show("block RAM", f"{used.block_rams} blocks")
    show("Fmax", f"{used.fmax:.1f} MHz; the board runs at {board.fpga['mhz']:g}")
    return image
