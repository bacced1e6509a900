"""The folders of boards/, and running the commands that their board.toml gives."""

import shutil
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from edgeferns.errors import MissingToolError, require
from edgeferns.files import RESOURCES
from edgeferns.measure.tools import host_compiler

BOARDS = RESOURCES / "boards"


@dataclass(frozen=True)
class Board:
    """docs/boards.md explains the fields."""

    name: str
    title: str
    usb: Sequence[str] = ()
    flash: Sequence[str] = ()
    firmware: Mapping[str, Any] = field(default_factory=dict)
    emulator: Mapping[str, Any] = field(default_factory=dict)
    fpga: Mapping[str, Any] = field(default_factory=dict)  # in place of the two above

    @property
    def folder(self) -> Path:
        return BOARDS / self.name

    def with_windows(self) -> "Board":
        """With the code of window features, which a small board leaves out unless asked."""
        require(self.firmware, f"{self.name} is an FPGA, and window features need firmware")
        return replace(self, firmware={**self.firmware, "windows": True})


def all_boards() -> list[Board]:
    return [
        Board(path.parent.name, **tomllib.loads(path.read_text(encoding="utf-8")))
        for path in sorted(BOARDS.glob("*/board.toml"))
    ]


def find_board(name: str) -> Board:
    boards = {board.name: board for board in all_boards()}
    require(name.lower() in boards, f"there is no board {name!r}; choose from {', '.join(boards)}")
    return boards[name.lower()]


def expand(command: Sequence[str], **values: Any) -> list[str]:
    """Fill in a command's {placeholders}. One that is a list becomes several arguments."""
    arguments: list[str] = []
    for part in command:
        value = host_compiler().command if part == "{cc}" else values.get(part[1:-1])
        many = part.startswith("{") and isinstance(value, list | tuple)
        arguments += map(str, value) if many and value else [part.format(**values)]
    if "/" not in arguments[0] and not shutil.which(arguments[0]):
        raise MissingToolError(
            f"{arguments[0]} is not installed; docs/boards.md says where to get it"
        )
    return arguments
