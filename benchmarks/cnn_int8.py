"""The CNN twin, quantized, in cnn_int8.c on the emulated Cortex-M0+."""

import math
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from edgeferns.emit.c_text import numbers
from edgeferns.measure.chip import INPUT, Chip, Footprint
from edgeferns.measure.tools import compiler_for


def measure_cnn(net: nn.Sequential, images: NDArray[np.uint8]) -> tuple[Footprint, NDArray[Any]]:
    """The faster of -Os and -O2, and its classes for the images."""
    with TemporaryDirectory() as folder:
        source = Path(shutil.copy(Path(__file__).with_suffix(".c"), folder))
        source.with_name("weights.h").write_text(_weights(net, torch.tensor(images).float()))
        chips = [Chip(source, compiler_for("cortex-m0"), level) for level in ("-Os", "-O2")]
    footprint, chip = min(
        ((c.footprint(images[:1]), c) for c in chips), key=lambda p: p[0].instructions
    )
    classes = []
    for image in images:
        chip.write(INPUT, image)
        classes.append(chip.call(0, INPUT))
    return footprint, np.array(classes)


@torch.no_grad()
def _weights(net: nn.Sequential, x: torch.Tensor) -> str:
    """With the norms folded in. A code stands for `unit`, which is 1 for the pixels."""
    lines, unit = [], 1.0
    places = [place for place, layer in enumerate(net.eval()) if isinstance(layer, nn.Conv2d)]
    for index, place in enumerate(places):
        hidden = place != places[-1]
        layer = nn.utils.fuse_conv_bn_eval(net[place], net[place + 1]) if hidden else net[place]
        weight, bias = layer.weight, layer.bias
        if not index:  # C pads with black where the net pads with the mean, which costs little
            weight = weight / net[0].running_var.sqrt()
            bias = bias - net[0].running_mean * weight.sum(dim=(1, 2, 3))
        step = float(weight.abs().max()) / 127
        unit *= step if hidden else step / 16  # the pooled sum of 16 positions
        for kind, name, values in (
            ("int8_t", "weights", weight.permute(0, 2, 3, 1) / step),
            ("int32_t", "bias", bias / unit),
        ):
            whole = values.round().long().flatten().tolist()
            lines.append(f"static const {kind} {name}{index}[] = {{\n{numbers(whole)}\n}};")
        if hidden:
            shift = math.ceil(math.log2(float(net[: place + 3](x).max()) / 255 / unit))
            lines.append(f"#define SHIFT{index} {shift}")
            unit *= 2**shift
    return "\n".join(lines) + "\n"
