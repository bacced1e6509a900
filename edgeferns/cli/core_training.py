"""edgeferns core gini and edgeferns core purity"""

from pathlib import Path
from typing import Annotated

import typer

from edgeferns.cli.output import show

Folder = Annotated[Path, typer.Option("-o", "--output", help="The folder to write to.")]
Classes = Annotated[int, typer.Option(help="The most classes, 2 to 256.")]


def gini(
    output: Folder,
    units: Annotated[int, typer.Option(help="Attributes searched at once, 1 to 128.")] = 16,
    classes: Classes = 2,
    records: Annotated[int, typer.Option(help="The most records, 4 to 16777216.")] = 2**20,
    serial: Annotated[
        bool, typer.Option("--serial", help="Use no hard multiplier, at up to 50 clocks a beat.")
    ] = False,
    byte_wide: Annotated[
        bool, typer.Option("--byte-wide", help="Take the job 8 bits at a time.")
    ] = False,
) -> None:
    """Write gini_core, which finds a decision tree's best split."""
    from edgeferns.emit.training_cores import gini_files

    _write(gini_files(units, classes, records, serial, byte_wide), output)


def purity(
    output: Folder,
    depth: Annotated[int, typer.Option(help="The deepest fern, 2 to 16.")] = 8,
    classes: Classes = 10,
    samples: Annotated[int, typer.Option(help="The most samples, 2 to 65536.")] = 4096,
) -> None:
    """Write purity_core, which searches for a fern's thresholds as ExtraFerns does."""
    from edgeferns.emit.training_cores import purity_files

    _write(purity_files(depth, classes, samples), output)


def _write(files: dict[str, str], folder: Path) -> None:
    from edgeferns.emit.cores import write_files

    for path in write_files(files, folder):
        show("wrote", path)
