"""The part of a C header that runs a fern network."""

from typing import Any

from edgeferns.emit.c_layer import group_fields, render_encoder
from edgeferns.emit.templates import render
from edgeferns.model import Model
from edgeferns.model.c.packing import Constant
from edgeferns.model.c.stack_packing import pack_stages

STACK_PARTS = ["port", "encode", "kernel", "stack"]  # of firmware/


def render_stack(model: Model, names: dict[str, Any]) -> str:
    """Tables, and NAME_scores."""
    own, layers = names["own"], pack_stages(model)
    types = [f"{names['name']}_input_t", *["int32_t"] * len(layers)]
    return render(
        "c/stack.h",
        **names,
        layers=layers,
        encoders=[
            render_encoder(layer.encoder, layer.dtype, own, f"{own}_encode{index}", types[index])
            for index, layer in enumerate(layers)
        ],
        groups=[
            group_fields(each.shape, each.stage.group) | {"ferns": each.ferns} for each in layers
        ],
        bias=Constant("bias", model.layer.bias.tolist(), signed=True),
    )
