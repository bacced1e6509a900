"""Random fern networks of any geometry."""

import numpy as np
import torch
from torch import nn

from edgeferns.nn import FernConv1d, FernConv2d, FernLinear

torch.set_num_threads(1)  # the tests run side by side, and OpenMP's threads spin while they wait


def any_net(seed):
    """A net whose every dimension is drawn from the seed, with settled batch norms; and its X."""
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    axes, channels = int(rng.choice([0, 1, 2, 2, 2])), int(rng.integers(1, 4))
    shape = (300, channels if axes else 9, *rng.integers(9, 15, axes))
    dtype = rng.choice(["uint8", "uint8", "int16", "float32"])
    X = (rng.integers(0, 200, shape) * (rng.random(shape) < 0.7)).astype(dtype)
    X = (X - 30) / 64 if dtype == "float32" else X

    def ferns():
        bits = int(rng.choice([1, 2, 4, 4]))
        return {
            "n_ferns": int(rng.choice([3, 9, 20])),
            "depth": int(rng.integers(1, 6)),
            "bits": bits,
        }

    def sizes(low, high):
        return tuple(rng.integers(low, high + 1, axes).tolist())

    def output():
        return net(torch.tensor(X[:8]).float())

    def add_norm():
        out = output()
        net.append((nn.BatchNorm2d if out.dim() == 4 else nn.BatchNorm1d)(out.shape[1], momentum=1))
        nn.init.uniform_(net[-1].weight, 0.5, 1.5).data.mul_(torch.randn(out.shape[1]).sign())
        nn.init.normal_(net[-1].bias, std=0.3)

    net, classes = nn.Sequential(), int(rng.choice([2, 3, 10]))
    add_norm()
    convolutions = int(rng.integers(1, 4)) * bool(axes)
    for left in reversed(range(convolutions)):
        _, channels, *extent = output().shape
        kernel, gaps, padding = sizes(1, 3), sizes(1, 2), sizes(0, 2)
        padding = padding if min(extent) > 4 else (2,) * axes
        columns = int(rng.choice([1, 4, 13, 20]))
        convolution = (FernConv1d, FernConv2d)[axes - 1]
        net.append(convolution(channels, columns, kernel, sizes(1, 3), padding, gaps, **ferns()))
        if rng.random() < 0.5:
            extent = output().shape[2:]
            cells = [n // 2 if n % 2 == 0 else n for n in extent] if left else sizes(1, 4)
            net.append((nn.AdaptiveAvgPool1d, nn.AdaptiveAvgPool2d)[axes - 1](tuple(cells)))
        add_norm()
    net.append(nn.Flatten())
    ending = rng.choice(["linear", "ferns", "both"] if axes else ["ferns", "both"])
    if ending != "linear":
        add_norm()
        net.append(FernLinear(output().shape[1], classes if ending == "ferns" else 12, **ferns()))
    if ending != "ferns":
        net.append(nn.Linear(output().shape[1], classes))
    net(torch.tensor(X).float())
    return net.eval(), X
