"""A trained net as blocks: each a fern layer, and the pooling and scaling that follow it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn

from edgeferns.errors import EdgefernsError, require
from edgeferns.model.stack import Size
from edgeferns.nn.layers import FernConv, FernLayer

_NORMS = (nn.BatchNorm1d, nn.BatchNorm2d)
_POOLS = (nn.AdaptiveAvgPool1d, nn.AdaptiveAvgPool2d)
_IDLE = (nn.Identity, nn.Dropout, nn.Dropout1d, nn.Dropout2d)  # outside training


@dataclass
class Scale:
    """The net's value is gain * number + offset, where the model has only the number.

    Both are (channels, height, width).
    """

    gain: NDArray[np.float64]
    offset: NDArray[np.float64]


@dataclass
class Block:
    name: str
    layer: FernLayer
    before: Scale  # of the layer's input
    rows: NDArray[Any]  # (cells down, 2): the range of positions in each
    columns: NDArray[Any]
    after: Scale  # of each cell's sum of table entries


@dataclass
class Blocks:
    """The net's output is weights @ (the last block's values, flattened) + bias."""

    blocks: list[Block]
    weights: NDArray[np.float64]
    bias: NDArray[np.float64]


def read_blocks(net: nn.Module, sample: Tensor, size: Size) -> Blocks:
    """Follow a batch of one sample, of this size, through a net in evaluation mode."""
    blocks: list[Block] = []
    scale = Scale(np.ones(size), np.zeros(size))
    linear: Any = None
    pooled = True
    for name, module in _leaves(net):
        if isinstance(module, _IDLE):
            continue
        try:
            require(linear is None, "nothing may follow the final Linear")
            _check(module, sample, scale)
            sample = _output(module, sample)
            if isinstance(module, FernLayer):
                blocks.append(_block(name, module, scale, sample))
                scale, pooled = blocks[-1].after, False
            elif isinstance(module, _POOLS):
                require(not pooled, "pooling must follow a fern convolution, and only once")
                _pool(blocks[-1], sample)
                pooled = True
            elif isinstance(module, _NORMS):
                _normalize(scale, module)
            elif isinstance(module, nn.Linear):
                linear = module
            pooled |= sample.dim() == 2
        except EdgefernsError as error:
            raise EdgefernsError(f"cannot lower {name}: {error}") from None
    require(blocks, "the net has no fern layer")
    require(
        sample.shape[1] == sample.numel() == (linear.out_features if linear else scale.gain.size),
        f"the net gives shape {tuple(sample.shape[1:])} for a sample, and not one score a class",
    )
    weights = numbers(linear.weight) if linear else np.eye(scale.gain.size)
    has_bias = linear and linear.bias is not None
    return Blocks(blocks, weights, numbers(linear.bias) if has_bias else np.zeros(len(weights)))


def numbers(tensor: Tensor) -> NDArray[np.float64]:
    return np.asarray(tensor.detach().cpu().double().numpy())


def _leaves(net: nn.Module, path: str = "") -> Iterator[tuple[str, nn.Module]]:
    if isinstance(net, nn.Sequential) and type(net).forward is nn.Sequential.forward:
        for key, module in net._modules.items():  # named_children would skip a repeated module
            yield from _leaves(module, f"{path}.{key}".lstrip("."))
    else:
        yield f"{f'layer {path}' if path else 'the net'} ({type(net).__name__})", net


def _check(module: nn.Module, sample: Tensor, scale: Scale) -> None:
    require(
        isinstance(module, (FernLayer, nn.Flatten, nn.Linear, *_NORMS, *_POOLS)),
        "to_model takes an nn.Sequential of fern layers, batch norms, adaptive average pooling, "
        "dropout, Flatten and a final Linear",
    )
    finite = all(value.isfinite().all() for value in module.state_dict().values())
    require(finite, "it holds NaN or an infinity")
    if isinstance(module, FernLayer):
        require(
            module.mode == "hard",
            "the paper's mode multiplies each table row by a weight, which the net depends on and "
            'an integer model lacks; train with mode="hard"',
        )
    if isinstance(module, FernConv):
        require(sample.dim() == module.axes + 2, f"its input has {sample.dim() - 1} axes a sample")
        require(
            np.allclose(scale.gain, scale.gain[:, :1, :1], atol=0),
            "the pooled cells before it differ in size, and averaging them needs a division; "
            "pool to a size that divides the image's",
        )
    elif isinstance(module, FernLayer | nn.Linear):
        require(sample.dim() == 2, "put a Flatten before it")
    elif isinstance(module, nn.Flatten):
        whole = module.start_dim == 1 and module.end_dim in (-1, sample.dim() - 1)
        require(whole, "it must flatten the whole sample")
    elif isinstance(module, _NORMS):
        require(module.track_running_stats, "it keeps no running statistics to fold")
    else:
        axes = 1 + isinstance(module, nn.AdaptiveAvgPool2d)
        require(sample.dim() == axes + 2, "it would pool over the channels")


def _output(module: nn.Module, sample: Tensor) -> Tensor:
    try:
        return module(sample)
    except (RuntimeError, ValueError) as error:
        raise EdgefernsError(f"it does not fit the data: {str(error).splitlines()[0]}") from None


def _extent(output: Tensor) -> tuple[int, int]:
    height, width = [*output.shape[2:], 1, 1][:2]
    return height, width


def _cells(positions: int, count: int) -> NDArray[Any]:
    """As PyTorch's adaptive pooling divides an axis."""
    edges = np.arange(count + 1) * positions
    return np.column_stack([edges[:-1] // count, -(-edges[1:] // count)])


def _block(name: str, layer: FernLayer, before: Scale, output: Tensor) -> Block:
    height, width = _extent(output)
    step = float(layer.quantized()[1])
    offset = np.full((layer.columns, height, width), -step * layer.n_ferns * layer.middle)
    if layer.bias is not None:
        offset += numbers(layer.bias)[:, None, None]
    after = Scale(np.full_like(offset, step), offset)
    return Block(name, layer, before, _cells(height, height), _cells(width, width), after)


def _pool(block: Block, output: Tensor) -> None:
    height, width = _extent(output)
    block.rows, block.columns = _cells(len(block.rows), height), _cells(len(block.columns), width)
    areas = np.outer(np.diff(block.rows), np.diff(block.columns))
    block.after.gain = block.after.gain[:, :1, :1] / areas
    block.after.offset = block.after.offset[:, :1, :1] + np.zeros(areas.shape)


def _normalize(scale: Scale, norm: Any) -> None:
    def spread(tensor: Tensor) -> NDArray[np.float64]:
        """A value for each channel, or after Flatten, for each number."""
        flat = len(tensor) == scale.gain.size
        return numbers(tensor).reshape(scale.gain.shape if flat else (-1, 1, 1))

    gain = (spread(norm.weight) if norm.affine else 1) / np.sqrt(
        spread(norm.running_var) + norm.eps
    )
    scale.gain = scale.gain * gain
    scale.offset = (scale.offset - spread(norm.running_mean)) * gain
    if norm.affine and norm.bias is not None:
        scale.offset += spread(norm.bias)
