"""The protocol's constants for C and Verilog. Run this module to rewrite the checked-in copies."""

from edgeferns.emit.templates import render
from edgeferns.files import RESOURCES
from edgeferns.protocol.table import ENUMERATIONS, VERSION


def rendered() -> dict[str, str]:
    """The files' text, by their place among the resources."""
    tables = {kind.__name__.lower(): {m.name: m.value for m in kind} for kind in ENUMERATIONS}
    return {
        f"{folder}/{name}": render(f"protocol/{name}", version=VERSION, enumerations=tables)
        for folder, name in (("firmware", "ferns_protocol.h"), ("rtl", "ferns_protocol.vh"))
    }


if __name__ == "__main__":
    for place, text in rendered().items():
        (RESOURCES / place).write_text(text, encoding="utf-8")
