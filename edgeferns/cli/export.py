"""edgeferns export and edgeferns verify"""

from pathlib import Path
from typing import Annotated

import typer

from edgeferns.cli.options import DataFile, Decimal, Header, ModelFile, Salvage, load_model_and_data
from edgeferns.cli.output import show, show_ports, show_verdict


def export(
    model: ModelFile,
    output: Annotated[Path, typer.Option("-o", "--output", help="The folder to write to.")],
    to: Annotated[
        str,
        typer.Option(help="c, arduino, cmake, zephyr, esp-idf, micropython, firmware or verilog."),
    ] = "c",
    name: Annotated[
        str | None,
        typer.Option(help="The prefix of every symbol. [default: the model file's name]"),
    ] = None,
    bus_width: Annotated[
        int | None,
        typer.Option(help="For verilog: the streams' bits. [default: a whole sample a beat]"),
    ] = None,
) -> None:
    """Write a model as a C header, a library, a MicroPython module or a Verilog core."""
    from edgeferns import emit
    from edgeferns.emit.verilog import Ports
    from edgeferns.model import load
    from edgeferns.model.logic.circuit import Circuit

    loaded = load(model)
    name = emit.default_name(model.stem, to) if name is None else name
    for path in emit.export(loaded, to, output, name, bus_width=bus_width):
        show("wrote", path)
    if to == "verilog":
        show_ports(Ports(Circuit(loaded), bus_width), name, loaded.head.kind)


def verify(
    model: ModelFile,
    data: DataFile,
    on: Annotated[
        str,
        typer.Option(help="c (this computer); cortex-m0, cortex-m4, rv32 or avr (emulated); rtl."),
    ] = "c",
    salvage: Salvage = False,
    header: Header = None,
    decimal: Decimal = None,
) -> None:
    """Run the C or the Verilog and compare every score with Python's. Exits 0 if all are equal."""
    from edgeferns import measure

    loaded, dataset = load_model_and_data(model, data, header, decimal, salvage=salvage)
    for batch in dataset.batches():
        verdict = measure.verify(loaded, batch, on)
        show_verdict(verdict, on)
        verdict.require_equal()
