"""Building a microcontroller's firmware."""

import shutil
from pathlib import Path

from edgeferns.device.boards import Board, expand
from edgeferns.files import RESOURCES
from edgeferns.measure.tools import WARNINGS, run

_FIRMWARE = RESOURCES / "firmware"
_FLAGS = ("-std=c99", "-Os", *WARNINGS, "-ffunction-sections", "-fdata-sections")
_SIZES = ("memory_bytes", "model_bytes", "storage_bytes", "payload", "window")


def build_firmware(board: Board, folder: Path) -> Path:
    """Gather the sources in `folder`, build there, and return the image."""
    settings = board.firmware
    program = () if settings.get("sketch") else (_FIRMWARE / "main").iterdir()
    for path in (*_FIRMWARE.glob("*.[ch]"), *program, *board.folder.iterdir()):
        if path.is_file() and path.name != "board.toml":
            shutil.copyfile(path, folder / path.name)
    sources = [*sorted(path.name for path in _FIRMWARE.glob("*.c")), "main.c"]
    macros = [f"-DBOARD_{key.upper()}={settings[key]}" for key in _SIZES if key in settings]
    macros += [f"-DFERNS_WINDOWS={settings.get('windows', True):d}"]
    flags = [*_FLAGS, f'-DBOARD_NAME="{board.name}"', *macros]
    for command in settings.get("build", ()):
        run(expand(command, flags=flags, sources=sources), folder)
    return folder / settings["image"]
