"""edgeferns board"""

import shutil
import subprocess
import threading
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from edgeferns.cli.output import note, show, show_table
from edgeferns.errors import require

app = typer.Typer(help="List, build, flash and emulate boards.", no_args_is_help=True)

BoardName = Annotated[str, typer.Argument(metavar="BOARD", help="See `edgeferns board list`.")]


@app.command("list")
def list_boards() -> None:
    """Print each board, with the bytes that it has for a learner and that it can save."""
    from edgeferns.device.boards import all_boards

    sizes = ("model_bytes", "storage_bytes")
    rows = [
        (f"{board.name:<11}{board.title}", *(f"{board.firmware[key]:,}" for key in sizes))
        for board in all_boards()
    ]
    show_table("Boards", ("name", "model RAM", "can save"), rows)


@app.command()
def build(
    name: BoardName,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", help="The folder. [default: build/BOARD]")
    ] = None,
) -> None:
    """Build a board's firmware, and leave it in a folder with all its sources."""
    from edgeferns.device.boards import find_board
    from edgeferns.device.firmware import build_firmware

    board = find_board(name)
    output = output or Path("build", board.name)
    with TemporaryDirectory() as folder:
        image = build_firmware(board, Path(folder))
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
) -> None:
    """Build a board's firmware, and write it to the board with its usual programmer."""
    from edgeferns.device.boards import expand, find_board
    from edgeferns.device.firmware import build_firmware
    from edgeferns.device.ports import find_port

    board = find_board(name)
    require(
        board.flash, f"{board.name} has no programmer; `board build {board.name}` gives its files"
    )
    command = expand(board.flash, port=port or ("{port}" in board.flash and find_port()))
    with TemporaryDirectory() as folder:
        build_firmware(board, Path(folder))
        status = subprocess.run(command, cwd=folder).returncode
    require(status == 0, f"{command[0]} failed with exit status {status}")


@app.command()
def emulate(name: BoardName) -> None:
    """Run a board in its emulator until Ctrl-C, and print the port to give to `device --port`."""
    from edgeferns.device.boards import find_board
    from edgeferns.device.emulator import emulated

    with emulated(find_board(name)) as port, suppress(KeyboardInterrupt):
        show("port", port)
        note("the board runs until Ctrl-C")
        threading.Event().wait()
