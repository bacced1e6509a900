"""edgeferns core inference"""

from pathlib import Path
from typing import Annotated

import typer

from edgeferns.cli.output import show

_Size = int | None


def inference(
    output: Annotated[Path, typer.Option("-o", "--output", help="The folder to write to.")],
    lanes: Annotated[
        int, typer.Option("--lanes", "--units", help="Table bits added in a clock: 8, 16 ... 128.")
    ] = 8,
    model: Annotated[
        Path | None, typer.Option(help="A .ferns file: sizes default to the least that hold it.")
    ] = None,
    features: Annotated[_Size, typer.Option(help="Codes in a sample. [default: 1023]")] = None,
    nodes: Annotated[_Size, typer.Option(help="Nodes plus classes. [default: 2048]")] = None,
    ferns: Annotated[_Size, typer.Option(help="[default: 1023]")] = None,
    row_bits: Annotated[
        _Size, typer.Option(help="Classes times the bits of a table entry. [default: 2048]")
    ] = None,
    table_kib: Annotated[_Size, typer.Option(help="Table RAM. [default: 32]")] = None,
) -> None:
    """The core that loads models at run time, with its AXI-Lite wrapper."""
    from dataclasses import replace

    from edgeferns.emit.cores import write_files
    from edgeferns.emit.inference_core import render_inference_core
    from edgeferns.model import load
    from edgeferns.model.logic.image import InferenceCore

    core, loaded = InferenceCore(lanes), load(model) if model else None
    if loaded:
        core = InferenceCore.holding(loaded, lanes)
    sizes = {"features": features, "nodes": nodes, "ferns": ferns}
    sizes |= {"row_bits": row_bits, "table_kib": table_kib}
    core = replace(core, **{name: size for name, size in sizes.items() if size is not None})
    if loaded:
        core.require_room(loaded)
    for path in write_files(render_inference_core(core), output):
        show("wrote", path)
