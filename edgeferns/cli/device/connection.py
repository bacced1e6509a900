"""Reaching the board, and keeping what a command has left on it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from edgeferns.cli.output import note, progress_bar, show

if TYPE_CHECKING:
    from edgeferns.device import Device

Save = Annotated[bool, typer.Option(help="Save the model on the board, to outlast a reset.")]
Output = Annotated[
    Path | None, typer.Option("-o", "--output", help="Read the model back into this .ferns file.")
]
Names = Annotated[
    Path | None,
    typer.Option(
        metavar="MODEL", help="Take the feature names from here, if the board lacks them."
    ),
]


@dataclass(frozen=True)
class Connection:
    port: str | None
    emulate: str | None
    baud: int
    deadline: float

    @contextmanager
    def open(self, core: str | None = None) -> Iterator["Device"]:
        """`core` is what an emulated FPGA gets. Emulated firmware has window features."""
        from edgeferns.device import Device
        from edgeferns.device.boards import find_board

        fpga = bool(self.emulate and find_board(self.emulate).fpga)
        with progress_bar() as progress:
            options: dict[str, Any] = {"deadline": self.deadline, "progress": progress}
            with (
                Device.emulate(self.emulate, core if fpga else None, windows=not fpga, **options)
                if self.emulate
                else Device(self.port, baud=self.baud, **options)
            ) as device:
                if self.emulate:
                    note(f"{self.emulate} is emulated, and forgets all when this command ends")
                yield device


def keep(device: "Device", save: bool, output: Path | None = None) -> None:
    """The file comes first: it must not be lost if the board's storage fails."""
    if output:
        model = device.pull()
        model.save(output)
        show("model", model)
        show("wrote", output)
    info = device.info()
    if save and info.size <= info.storage_bytes:
        device.save()
        show("saved", f"{info.size:,} bytes on {info.name}")
    elif save:
        note(
            f"the model lasts until the next reset: it takes {info.size:,} bytes, "
            f"and this {info.name} can save {info.storage_bytes:,}"
        )
