"""A model through templates/ into files."""

import os
from collections.abc import Callable
from pathlib import Path

from edgeferns.emit.c import render_c
from edgeferns.emit.cores import write_files
from edgeferns.emit.firmware import render_firmware
from edgeferns.emit.verilog import render_verilog
from edgeferns.errors import require
from edgeferns.model import Model

_EMITTERS: dict[str, Callable[..., dict[str, str]]] = {
    "c": render_c,
    "firmware": render_firmware,
    "verilog": render_verilog,
}


def export(
    model: Model,
    to: str,
    directory: str | os.PathLike[str],
    name: str = "model",
    *,
    bus_width: int | None = None,
) -> list[Path]:
    """Write the model for the back end `to`, and return the files, the main one first.

    For "verilog", `bus_width` is the streams' width in bits. By default a sample is one beat.
    """
    require(to in _EMITTERS, f"cannot export to {to!r}; choose from {', '.join(_EMITTERS)}")
    require(isinstance(model, Model), "export takes a Model, such as a fitted estimator's model_")
    require(bus_width is None or to == "verilog", "only Verilog has a bus width")
    options = {} if bus_width is None else {"bus_width": bus_width}
    return write_files(_EMITTERS[to](model, name, **options), Path(directory))
