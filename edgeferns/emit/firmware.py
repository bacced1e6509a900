"""The firmware's sources, with a model as a blob that an application can open and teach."""

import numpy as np

from edgeferns.emit.c import declarations
from edgeferns.emit.c_text import check_name
from edgeferns.emit.templates import render
from edgeferns.errors import require
from edgeferns.files import RESOURCES
from edgeferns.model import Model
from edgeferns.protocol import blob
from edgeferns.protocol.header import header_of


def render_firmware(model: Model, name: str) -> dict[str, str]:
    check_name(name)
    require(name.lower() != "ferns", "the firmware's own symbols start with ferns; pick a name")
    packed = blob.pack(model, notes=None)
    header = render(
        "c/blob.h",
        **declarations(model, name),
        scratch_words=header_of(packed).scratch_bytes // 4,
        state_words=blob.state_bytes(model) // 4,
        words=np.frombuffer(packed, "<u4").tolist(),
    )
    sources = sorted(RESOURCES.glob("firmware/*.[ch]"))
    return {f"{name}_blob.h": header} | {p.name: p.read_text(encoding="utf-8") for p in sources}
