"""An emulated board behind a pseudo-terminal, which pyserial opens like any serial port."""

import os
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread

from edgeferns.device.bitstream import Gateware, build_simulator
from edgeferns.device.boards import BOARDS, Board, expand
from edgeferns.device.firmware import build_firmware
from edgeferns.errors import require
from edgeferns.measure.tools import run
from edgeferns.model import Model


def prepare(board: Board, root: Path, core: str | Model | None = None) -> tuple[list[str], Path]:
    """Build under `root`. Returns the emulator's command, and the folder to run it in."""
    if board.fpga or core:
        return build_simulator(Gateware.of(board, core), root), root
    require(board.emulator, f"{board.name} has no emulator")
    folder, scratch = root / board.name, root / "scratch"
    folder.mkdir()
    scratch.mkdir()
    places = {"scratch": scratch, "boards": BOARDS}
    command = expand(board.emulator["run"], **places)
    build_firmware(board, folder)
    for step in board.emulator.get("build", ()):
        run(expand(step, **places), folder)
    return command, folder


@contextmanager
def emulated(board: Board, core: str | Model | None = None) -> Iterator[str]:
    """Build and start the board, and give its port. Its storage lasts as long as this does."""
    with TemporaryDirectory() as root, serial_port_of(*prepare(board, Path(root), core)) as port:
        yield port


@contextmanager
def serial_port_of(command: Sequence[str], folder: Path) -> Iterator[str]:
    """Run a program whose standard input and output are a board's serial line."""
    require(os.name == "posix", "emulated boards need Linux, macOS or WSL")
    import tty

    # The program gets pipes: given the terminal itself, QEMU would change its settings.
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with ExitStack() as stack:
        process = stack.enter_context(subprocess.Popen(command, cwd=folder, **pipes))  # type: ignore[call-overload]
        far, near = os.openpty()
        tty.setraw(near)
        ways = ((far, process.stdin.fileno()), (process.stdout.fileno(), far))
        relays = [Thread(target=_relay, args=way, daemon=True) for way in ways]
        stack.callback(os.close, far)
        for relay in relays:
            relay.start()
            stack.callback(relay.join, 1)
        stack.callback(os.close, near)
        stack.callback(process.kill)
        yield os.ttyname(near)


def _relay(source: int, target: int) -> None:
    with suppress(OSError):  # one end has closed
        while data := os.read(source, 4096):
            os.write(target, data)
