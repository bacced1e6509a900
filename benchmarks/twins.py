"""The five-layer net of Blendowski and Heinrich: with ferns, as a CNN, and as an XNOR net."""

from typing import Any

import torch
from torch import Tensor, nn

from edgeferns.nn import FernConv2d
from edgeferns.nn.layers import FernLayer

# (in, out, kernel) of the three layers before pooling. Each has a stride of 2.
LAYERS = ((1, 64, 5), (64, 64, 3), (64, 64, 3))
CLASSES = 10

# Picojoules: the usual figures for 45 nm. The paper does not list its own.
_FLOAT_MULTIPLY, _FLOAT_ADD, _INTEGER_ADD = 3.7, 0.9, 0.1


class XnorConv2d(nn.Conv2d):
    """After Rastegari et al. (2016): signs of inputs and weights, and one scale for each filter."""

    def forward(self, x: Tensor) -> Tensor:
        scale = self.weight.abs().mean(dim=(1, 2, 3), keepdim=True)
        return self._conv_forward(_sign(x), _sign(self.weight) * scale, self.bias)


def _sign(x: Tensor) -> Tensor:
    passing = x.clamp(-1, 1)
    return torch.where(x > 0, 1.0, -1.0) + (passing - passing.detach())


def paper_net(kind: str) -> nn.Sequential:
    """`kind` is "cnn", "xnor", or a fern layer's mode. As is usual, XNOR has float outer layers."""
    ferns = kind in ("hard", "paper")
    options: dict[str, Any] = {"mode": kind} if ferns else {}
    outer = FernConv2d if ferns else nn.Conv2d
    net = nn.Sequential(nn.BatchNorm2d(1, affine=False))
    for channels, columns, size in LAYERS:
        layer = XnorConv2d if kind == "xnor" and channels > 1 else outer
        net.append(layer(channels, columns, size, 2, size // 2, bias=False, **options))
        net.append(nn.BatchNorm2d(columns, affine=kind != "hard"))
        if kind == "cnn":
            net.append(nn.ReLU())
    return net.extend([nn.AdaptiveAvgPool2d(1), outer(64, CLASSES, 1, **options), nn.Flatten()])


@torch.no_grad()
def microjoules(net: nn.Sequential, image: Tensor) -> float:
    """Of the convolutions' arithmetic for one image. Memory, norms and pooling are not counted."""
    total = 0.0
    for layer in net.eval():
        image = layer(image)
        if isinstance(layer, FernLayer):
            each = (layer.depth + layer.pairs + layer.columns) * _FLOAT_ADD
            each += (layer.mode == "paper") * (layer.depth + layer.columns) * _FLOAT_MULTIPLY
            total += image[0, 0].numel() * layer.n_ferns * each
        elif isinstance(layer, nn.Conv2d):
            each = _INTEGER_ADD if isinstance(layer, XnorConv2d) else _FLOAT_MULTIPLY + _FLOAT_ADD
            total += image[0, 0].numel() * layer.weight.numel() * each
    return total / 1e6
