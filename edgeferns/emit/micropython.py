"""The MicroPython back end: one module of plain Python, and an example that tests it."""

import keyword
import re
import struct
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgeferns.emit.templates import render
from edgeferns.errors import require
from edgeferns.model import Encoder, Group, Layer, Model, SparseGroup
from edgeferns.model.cost import model_cost, spell_bytes
from edgeferns.model.probes import probe_samples
from edgeferns.model.window import Window
from edgeferns.model.window_kernel import Statistic, sines

_MOST_BYTES = 2**22  # a board keeps the tables in RAM
_SELF_TEST_BYTES = 2048
# A module of such a name is never imported, or runs by itself when the board starts.
_TAKEN = re.compile(
    "u?(array|asyncio|binascii|bluetooth|boot|builtins|code|collections|errno|esp|esp32|framebuf|gc"
    "|hashlib|heapq|io|json|machine|main|math|micropython|neopixel|network|os|platform|pyb|random"
    "|re|rp2|select|socket|ssl|struct|sys|time|vfs)"
)


def is_taken(name: str) -> bool:
    return keyword.iskeyword(name) or bool(_TAKEN.fullmatch(name))


def render_micropython(model: Model, name: str) -> dict[str, str]:
    require(
        re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,63}", name),
        f"the name {name!r} is no module's: start with a letter, then letters, digits or _",
    )
    require(not is_taken(name), f"MicroPython has its own use for {name!r}; pick a name")
    model.require_one_layer("MicroPython")
    flash = model_cost(model).flash
    require(
        flash <= _MOST_BYTES,
        f"the model takes {spell_bytes(flash)}, and a module at most {spell_bytes(_MOST_BYTES)}",
    )
    table = model.without_window if model.window else model
    layer, floats = table.layer, model.inputs.dtype == "float32"
    term_size = -(-(4 * table.encoder.n_codes(table.inputs) - 1).bit_length() // 8)
    tables = _window_tables(model.window, floats) if model.window else {}
    tables |= _encoder_tables(table.encoder, table.inputs.dtype == "float32")
    module = render(
        "micropython/model.py",
        model=model,
        table=table,
        name=name,
        floats=floats,
        sparse=any(group.sparse for group in layer.groups),
        term_size=term_size,
        entry_size=1 + any(group.bits > 8 for group in layer.groups),
        tables=tables | _layer_tables(layer, term_size),
        literal=_tuple,
        limits=lambda dtype: (np.iinfo(dtype).min, np.iinfo(dtype).max),
        Statistic=Statistic,
    )
    return {f"{name}.py": module, f"{name}_example.py": _example(model, name)}


def _window_tables(window: Window, floats: bool) -> dict[str, str]:
    scales = [
        (s.column, 2.0**-s.shift, s.offset)
        if floats
        else (s.column, max(s.shift, 0), s.offset, max(-s.shift, 0))
        for s in window.scales
    ]
    # A board may round a decimal literal wrongly, and a factor must be a power of two exactly.
    listed = _tuple(scales)
    if floats:
        columns, factors, offsets = zip(*scales, strict=True)
        listed = f"list(zip({_array(columns)}, {_array(factors, 'f')}, {_array(offsets)}))"
    fields = ("scale", "statistic", "first", "last")
    return {
        "SCALES": listed,
        **{f"{f.upper()}_OF": _array([getattr(e, f) for e in window.features]) for f in fields},
        **(
            {"SINES": _array(sines(window.log_size), "H")}
            if Statistic.BAND in window.statistics
            else {}
        ),
    }


def _encoder_tables(encoder: Encoder, floats: bool) -> dict[str, str]:
    tables = {}
    if encoder.channels:
        tables["COLUMNS"] = _array([channel.column for channel in encoder.channels])
        tables["MISSING"] = _array([channel.missing for channel in encoder.channels])
    if encoder.linear:
        shifts = np.array([line.shift for line in encoder.linear])
        tables |= {"FACTORS": _array(2.0**-shifts, "f")} if floats else {"SHIFTS": _array(shifts)}
        tables["OFFSETS"] = _array([line.offset for line in encoder.linear])
    for kind, lists, code in (
        ("BORDER", [steps.borders for steps in encoder.borders], "f" if floats else None),
        ("MAP", [table.codes for table in encoder.categories], None),
    ):
        if lists:
            tables[f"{kind}S"] = _array(np.concatenate(lists), code)
            tables[f"{kind}_STARTS"] = _array(np.cumsum([0, *map(len, lists)]))
    return tables


def _layer_tables(layer: Layer, term_size: int) -> dict[str, str]:
    tables = {"BIAS": _array(layer.bias)}
    if layer.exits:
        margins, offsets = zip(*layer.exits, (0, 0), strict=True)
        tables |= {"MARGINS": _array(margins), "EXIT_OFFSETS": _array(offsets)}
    packed = b"".join(_pack_group(group, term_size) for group in layer.groups)
    return tables | {"FERNS": _bytes(packed + b"\0")}  # an entry may be read as two bytes


def _pack_group(group: Group, term_size: int) -> bytes:
    """The layout that _add_group reads: a head, then each fern's nodes and table."""
    parts = [group.n_ferns.to_bytes(3, "little"), bytes([group.depth, group.bits, group.shift])]
    parts.append(bytes([group.sparse]))
    first = 0
    for fern in range(group.n_ferns):
        nodes = (group.terms[fern], group.signs[fern], group.thresholds[fern])
        for codes, signs, threshold in zip(*(part.tolist() for part in nodes), strict=True):
            terms = [c << 2 | (s < 0) for c, s in zip(codes, signs, strict=True) if s] or [0, 1]
            terms[-1] |= 2
            parts += [term.to_bytes(term_size, "little") for term in terms]
            parts.append(struct.pack("<H", threshold + 32768))
        if isinstance(group, SparseGroup):
            listed = slice(first, first := first + int(group.sizes[fern]))
            parts.append(int(group.sizes[fern]).to_bytes(3, "little"))
            parts.append(group.leaves[listed].astype("<u4").tobytes())
            entries = np.append(group.tables[listed], [group.empty] * group.columns)
        else:
            entries = group.tables[fern].ravel()
        bits = entries[:, None] >> np.arange(group.bits) & 1
        parts.append(np.packbits(bits, bitorder="little").tobytes())
    return b"".join(parts)


def _example(model: Model, name: str) -> str:
    sample_bytes = model.inputs.size * np.dtype(model.inputs.dtype).itemsize
    count = _SELF_TEST_BYTES // (sample_bytes + 4 * model.head.n_scores)
    samples = probe_samples(model, min(max(count, 2), 32))
    return render(
        "micropython/example.py",
        model=model,
        name=name,
        samples=_array(samples, samples.dtype.char),
        expected=_array(model.scores_of_converted(samples)),
    )


def _array(values: ArrayLike, code: str | None = None) -> str:
    """By default of the narrowest integers. As bytes, it takes little RAM to compile."""
    given: NDArray[Any] = np.asarray(values)
    code = code or next(c for c in "BbHhi" if (given.astype(np.int64).astype(c) == given).all())
    return f'array("{code}", {_bytes(given.astype(f"<{code}").tobytes())})'


def _bytes(content: bytes) -> str:
    lines = [content[at : at + 23].hex(" ") for at in range(0, len(content), 23)]
    literals = ['b"\\x' + line.replace(" ", "\\x") + '"' for line in lines]
    return literals[0] if len(content) <= 12 else "(\n    " + "\n    ".join(literals) + "\n)"


def _tuple(items: Sequence[Any]) -> str:
    text = ascii(tuple(items))
    lines = textwrap.indent("".join(f"{item!a},\n" for item in items), "    ")
    return text if len(text) <= 80 else f"(\n{lines})"
