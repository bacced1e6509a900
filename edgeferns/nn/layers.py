"""Fern layers for PyTorch. Each takes the place of a convolution or of a linear layer."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from edgeferns.errors import require
from edgeferns.model.ferns import MAX_DEPTH
from edgeferns.nn.lookup import hard_lookup, paper_lookup

# The distance between evenly spaced levels that fit a bell curve best, in its deviations.
_STEPS = {1: 1.596, 2: 0.996, 4: 0.335, 8: 0.031}
_RAW_CHANNELS = 9

Sizes = int | Sequence[int]


class FernLayer(nn.Module):
    """Ferns that read a patch of the input, and add up one table row each.

    Node d of fern f asks whether patch[reads[f, d]] > thresholds[f, d]. The first `pairs` nodes
    subtract patch[rivals[f, d]] first. A patch is numbered as by `torch.nn.Unfold`.
    """

    def __init__(
        self,
        channels: int,
        area: int,
        columns: int,
        bias: bool = True,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
        *,
        n_ferns: int = 24,
        depth: int = 3,
        pairs: int | None = None,
        bits: int = 4,
        mode: str = "hard",
    ) -> None:
        super().__init__()
        if pairs is None:
            # Differences find edges in raw data. Learned channels do better with plain nodes.
            raw = area > 1 and channels <= _RAW_CHANNELS and mode == "hard"
            pairs = (2 * depth + 1) // 3 * raw
        require(mode in ("hard", "paper"), f"the mode is {mode!r}; choose hard or paper")
        require(min(channels, area, columns, n_ferns) > 0, "a fern layer's sizes must be positive")
        require(1 <= depth <= MAX_DEPTH, f"the depth is {depth}; the range is 1 to {MAX_DEPTH}")
        require(bits in _STEPS, f"tables have 1, 2, 4 or 8 bits, not {bits}")
        require(0 <= pairs <= depth * (area > 1), "each pair needs a node, and a kernel above 1")
        self.channels, self.area, self.columns = channels, area, columns
        self.n_ferns, self.depth, self.pairs, self.bits, self.mode = (
            n_ferns,
            depth,
            pairs,
            bits,
            mode,
        )

        like = {"device": device, "dtype": dtype}
        self.thresholds = nn.Parameter(torch.empty(n_ferns, depth, **like))
        self.tables = nn.Parameter(torch.empty(n_ferns, 2**depth, columns, **like))
        self.bias = nn.Parameter(torch.empty(columns, **like)) if bias else None
        for name, levels in (("reads", depth), ("rivals", pairs)):
            self.register_buffer(
                name, torch.empty(n_ferns, levels, dtype=torch.long, device=device)
            )
        self.reset_parameters()

    @torch.no_grad()
    def reset_parameters(self) -> None:
        """Draw the nodes and the tables, for input with a mean near 0 and a deviation near 1."""
        # Channels are dealt like cards, so that none is read twice while another is left out.
        nodes = self.n_ferns * self.depth
        deals = torch.rand(-(-nodes // self.channels), self.channels).argsort(dim=1)
        channel = deals.flatten()[:nodes].view_as(self.reads)
        place = torch.randint(self.area, channel.shape)
        other = (place + torch.randint(1, max(self.area, 2), channel.shape)) % self.area
        self.reads.copy_(channel * self.area + place)
        self.rivals.copy_((channel * self.area + other)[:, : self.pairs])
        self.thresholds.normal_(std=0.5)
        self.tables.normal_(std=0.5 / math.sqrt(self.n_ferns))
        if self.bias is not None:
            self.bias.zero_()

    @property
    def middle(self) -> float:
        return (2**self.bits - 1) / 2

    @torch.no_grad()
    def quantized(self) -> tuple[Tensor, Tensor]:
        """(entries, step). The hard mode uses the tables (entries - middle) * step."""
        tables = self.tables.to(torch.promote_types(self.tables.dtype, torch.float32))
        step = _STEPS[self.bits] * tables.square().mean().sqrt().clamp(min=1e-12)
        return (tables / step + self.middle).round().clamp(0, 2 * self.middle), step

    def look_up(self, rows: Tensor, origins: Tensor, offsets: Tensor) -> Tensor:
        """(rows, patches, columns). Entry i of patch p is rows[:, origins[p] + offsets[i]]."""
        nodes = (origins, offsets[self.reads], offsets[self.rivals], self.thresholds)
        if self.mode == "paper":
            sums = paper_lookup(rows, *nodes, self.tables)
        else:
            entries, step = self.quantized()
            rounded = ((entries - self.middle) * step).to(self.tables.dtype)
            sums = hard_lookup(rows, *nodes, rounded + (self.tables - self.tables.detach()))
        return sums if self.bias is None else sums + self.bias

    def extra_repr(self) -> str:
        names = ("n_ferns", "depth", "pairs", "bits", "mode")
        return ", ".join(f"{name}={getattr(self, name)!r}" for name in names)


class FernLinear(FernLayer):
    """In place of `nn.Linear`. The keyword options are those of `FernLayer`."""

    def __init__(
        self, in_features: int, out_features: int, bias: bool = True, **options: Any
    ) -> None:
        super().__init__(in_features, 1, out_features, bias, **options)
        self.in_features, self.out_features = in_features, out_features

    def forward(self, x: Tensor) -> Tensor:
        require(
            x.shape[-1:] == (self.in_features,),
            f"FernLinear takes {self.in_features} features, not shape {tuple(x.shape)}",
        )
        offsets = torch.arange(self.in_features, device=x.device)
        sums = self.look_up(x.reshape(-1, self.in_features), offsets[:1], offsets)
        return sums.view(*x.shape[:-1], self.out_features)

    def extra_repr(self) -> str:
        return f"{self.in_features}, {self.out_features}, {super().extra_repr()}"


class FernConv(FernLayer):
    """A convolution over `axes` axes. The keyword options are those of `FernLayer`."""

    axes: ClassVar[int]

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes | str = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        **options: Any,
    ) -> None:
        require(groups == 1, "a fern convolution has no groups: each node reads one channel anyway")
        require(padding_mode == "zeros", "a fern convolution pads with zeros only")
        kernel_size, stride, dilation = (self._each(n, 1) for n in (kernel_size, stride, dilation))
        super().__init__(in_channels, math.prod(kernel_size), out_channels, bias, **options)
        self.in_channels, self.out_channels = in_channels, out_channels
        self.kernel_size, self.stride, self.dilation = kernel_size, stride, dilation
        self.padding = padding if isinstance(padding, str) else self._each(padding, 0)
        if padding == "same":
            require(max(stride) == 1, 'padding="same" needs a stride of 1')
            missing = [gap * (size - 1) for size, gap in zip(kernel_size, dilation, strict=True)]
            self.margins = [(n // 2, n - n // 2) for n in missing]
        else:
            self.margins = [(n, n) for n in self._each(0 if padding == "valid" else padding, 0)]

    def _each(self, sizes: Sizes | str, least: int) -> tuple[int, ...]:
        each = np.ravel(sizes).tolist() * (self.axes if np.size(sizes) == 1 else 1)
        valid = len(each) == self.axes and all(isinstance(n, int) and n >= least for n in each)
        require(valid, f"{type(self).__name__} cannot take the size {sizes!r}")
        return tuple(each)

    def forward(self, x: Tensor) -> Tensor:
        if x.dim() == self.axes + 1:
            return self.forward(x[None])[0]
        require(
            x.dim() == self.axes + 2 and x.shape[1] == self.in_channels,
            f"{type(self).__name__} takes {self.in_channels} channels, not shape {tuple(x.shape)}",
        )
        if np.any(self.margins):
            x = nn.functional.pad(x, [n for margin in reversed(self.margins) for n in margin])
        # Unfolding the numbers of one sample's values tells where each patch lies.
        patches = torch.arange(math.prod(x.shape[1:]), device=x.device).view(x.shape[1:])
        for axis, (size, stride, gap) in enumerate(
            zip(self.kernel_size, self.stride, self.dilation, strict=True), start=1
        ):
            span = gap * (size - 1) + 1
            require(span <= x.shape[axis + 1], "the kernel is larger than the padded input")
            patches = patches.unfold(axis, span, stride)[..., ::gap]
        corner = (0,) * self.axes
        origins, offsets = patches[(0, ..., *corner)], patches[(slice(None), *corner)]
        sums = self.look_up(x.flatten(1), origins.flatten(), offsets.flatten())
        return sums.transpose(1, 2).contiguous().unflatten(2, origins.shape)

    def extra_repr(self) -> str:
        names = ("kernel_size", "stride", "padding", "dilation")
        geometry = ", ".join(f"{name}={getattr(self, name)!r}" for name in names)
        return f"{self.in_channels}, {self.out_channels}, {geometry}, {super().extra_repr()}"


class FernConv1d(FernConv):
    """In place of `nn.Conv1d`, on signals of shape (N, channels, time)."""

    axes = 1


class FernConv2d(FernConv):
    """In place of `nn.Conv2d`, on images of shape (N, channels, height, width)."""

    axes = 2
