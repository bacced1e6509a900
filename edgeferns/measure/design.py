"""A Verilog design, as the simulators and the synthesis tools take it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from edgeferns.emit.cores import write_files


@dataclass(frozen=True)
class Design:
    top: str
    sources: Sequence[Path]
    parameters: Mapping[str, int] = field(default_factory=dict)  # of the top module

    @classmethod
    def write(cls, files: Mapping[str, str], folder: Path) -> "Design":
        """Write an emitter's files, of which the first is the top module's."""
        paths = write_files(files, folder.resolve())
        return cls(paths[0].stem, [path for path in paths if path.suffix == ".v"])
