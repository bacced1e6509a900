"""The part of a C header that goes from a row of values to scores: the encoder and the ferns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from edgeferns.emit.templates import render
from edgeferns.model import Encoder, Group, Model
from edgeferns.model.c.layout import Node, Shape
from edgeferns.model.c.packing import Constant, pack_encoder, pack_group
from edgeferns.model.c.thumb import ThumbLoop, ThumbUnrolled
from edgeferns.model.c.unrolled import Unrolled


@dataclass(frozen=True)
class _Array:
    name: str
    type: str
    values: list[int]


def layer_parts(model: Model) -> list[str]:
    """The files of firmware/ that the layer's code calls."""
    encodes = bool(pack_encoder(model.encoder, model.inputs.dtype))
    sparse = any(group.sparse for group in model.layer.groups)
    kernel = "unrolled" if model.layer.unrolled else "kernel"
    return ["port", *["encode"] * encodes, kernel, *["sparse"] * sparse]


def render_layer(model: Model, own: str, function: str, input_type: str) -> str:
    """Tables, and `void function(const input_type *x, int32_t *scores)`. `own` is their prefix."""
    template, values = ("unrolled", _unrolled) if model.layer.unrolled else ("layer", _looped)
    return render(
        f"c/{template}.h",
        **values(model, own),
        model=model,
        own=own,
        OWN=own.upper(),
        function=function,
        input_type=input_type,
        encoder=render_encoder(model.encoder, model.inputs.dtype, own, f"{own}_encode", input_type),
    )


def _unrolled(model: Model, own: str) -> dict[str, Any]:
    layer = Unrolled(model)
    table, floats = (
        _Array("table", "uint32_t", layer.table.tolist()),
        model.inputs.dtype == "float32",
    )
    return {"layer": layer, "thumb": ThumbUnrolled(layer), "table": table, "floats": floats}


def _looped(model: Model, own: str) -> dict[str, Any]:
    bias = Constant("bias", model.layer.bias.tolist(), signed=True)
    constants: list[Constant | _Array] = [bias]
    groups, shapes = [], [(Shape.of(group, model), group) for group in model.layer.groups]
    for index, (shape, group) in enumerate(shapes):
        pointers = dict.fromkeys(("bytes", "indices", "words"), "0")
        for field, values in pack_group(group, model).items():
            constants.append(_Array(f"{field}{index}", f"{values.dtype.name}_t", values.tolist()))
            pointers[field] = f"{own}_{field}{index}"
        groups.append(pointers | group_fields(shape, group, model.inputs.dtype))
    suited = all(ThumbLoop.suits(shape) for shape, _ in shapes)
    return {
        "constants": constants,
        "bias": bias,
        "groups": groups,
        "lane_words": max(shape.lane_words for shape, _ in shapes),
        "loops": [ThumbLoop(s, g.n_ferns, g.shift).listing for s, g in shapes if suited],
    }


def render_encoder(encoder: Encoder, dtype: str, own: str, function: str, input_type: str) -> str:
    """`void function(const input_type *x, uint8_t *code)`, or nothing if no code is computed."""
    kinds = pack_encoder(encoder, dtype)
    if not kinds:
        return ""
    return render(
        "c/encoder.h",
        **(dict.fromkeys(("linear", "borders", "maps")) | kinds),
        constants=[c for kind in kinds.values() for c in kind.values() if c and not c.shared],
        encoder=encoder,
        floats=dtype == "float32",
        own=own,
        OWN=own.upper(),
        function=function,
        input_type=input_type,
    )


def group_fields(shape: Shape, group: Group, dtype: str = "uint8") -> dict[str, Any]:
    """The numbers of a `ferns_group_t`, in its order."""
    return {
        "ferns": group.n_ferns,
        "differences": hex(shape.mask(Node.DIFFERENCE)),
        "sums": hex(shape.mask(Node.SUM)),
        "stride": shape.stride,
        "batch": shape.batch,
        "columns": shape.columns,
        "terms": shape.terms,
        "raw_size": shape.raw_size,
        "raw_kind": "uif".index(np.dtype(dtype).kind) if shape.raw_size else 0,
        "wide": int(shape.wide),
        "depth": shape.depth,
        "log_bits": shape.bits.bit_length() - 1,
        "log_lane": shape.lane_bits.bit_length() - 1,
        "shift": group.shift,
    }
