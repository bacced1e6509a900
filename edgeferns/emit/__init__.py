"""A model through templates/ into files."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from edgeferns.emit import micropython, packages, verilog_text
from edgeferns.emit.c import render_c
from edgeferns.emit.c_text import name_from
from edgeferns.emit.cores import write_files
from edgeferns.emit.firmware import render_firmware
from edgeferns.emit.verilog import render_verilog
from edgeferns.errors import require
from edgeferns.model import Model

_EMITTERS: dict[str, Callable[..., dict[str, str]]] = {
    "c": render_c,
    **{to: partial(packages.render_package, to) for to in packages.PACKAGES},
    "micropython": micropython.render_micropython,
    "firmware": render_firmware,
    "verilog": render_verilog,
}
_IS_TAKEN = {
    "arduino": packages.is_taken,
    "micropython": micropython.is_taken,
    "verilog": verilog_text.is_reserved,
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
    A package that is exported again keeps its examples and manifests, which are the user's to edit.
    """
    require(to in _EMITTERS, f"cannot export to {to!r}; choose from {', '.join(_EMITTERS)}")
    require(isinstance(model, Model), "export takes a Model, such as a fitted estimator's model_")
    require(bus_width is None or to == "verilog", "only Verilog has a bus width")
    options = {} if bus_width is None else {"bus_width": bus_width}
    files = _EMITTERS[to](model, name, **options)
    if to in packages.PACKAGES:
        files = packages.sparing_edits(files, to, name, Path(directory))
    return write_files(files, Path(directory))


def default_name(text: str, to: str) -> str:
    """A name that resembles `text`, such as a file's stem, and that the back end can take."""
    name = name_from(text)
    return f"model_{name}" if to in _IS_TAKEN and _IS_TAKEN[to](name) else name
