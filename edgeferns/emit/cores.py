"""What every Verilog core is made of: a top module, modules from rtl/, a bench, a FuseSoC file."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from edgeferns.emit.templates import render
from edgeferns.files import RESOURCES, write_atomically


def core_files(template: str, top: str, modules: Sequence[str], **values: Any) -> dict[str, str]:
    """The text of each file, the top module first.

    The top module is templates/verilog/TEMPLATE.v.j2, and its bench TEMPLATE_bench.py.j2. Each
    module rtl/ferns_M.v is renamed TOP_M, so that any two cores can share a design.
    """
    sources = {f"{top}.v": render(f"verilog/{template}.v", top=top, **values)}
    for module in modules:
        path = RESOURCES / "rtl" / f"ferns_{module}.v"
        sources[f"{top}_{module}.v"] = path.read_text(encoding="utf-8")
    # Only where a module is declared or instantiated: users' text may hold such a name too.
    names = re.compile(rf"^( *|module )ferns_(?=({'|'.join(modules)}) )", re.MULTILINE)
    return {file: names.sub(rf"\g<1>{top}_", text) for file, text in sources.items()} | {
        f"{top}_bench.py": render(f"verilog/{template}_bench.py", top=top, **values),
        f"{top}.core": render("verilog/fusesoc.core", top=top, sources=list(sources)),
    }


def write_files(files: Mapping[str, str], directory: Path) -> list[Path]:
    for name, text in files.items():
        write_atomically(directory / name, text.encode())
    return [directory / name for name in files]
