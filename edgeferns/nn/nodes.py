"""A block's nodes on 8-bit codes: the batch norm before it ends up in its thresholds."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.model import Encoder, Group, Linear
from edgeferns.model.encoder import MAX_FLOAT_OFFSET, shifts_for
from edgeferns.model.stack import encode_image
from edgeferns.model.sweep import Sweep
from edgeferns.nn.blocks import Block, numbers
from edgeferns.nn.layers import FernConv

_OUTLIERS = 0.0005  # of a channel's values on each side, which its codes need not tell apart


@dataclass(frozen=True)
class Nodes:
    encoder: Encoder  # of the channels that the nodes read
    sweep: Sweep
    terms: NDArray[Any]
    signs: NDArray[Any]
    thresholds: NDArray[Any]
    flips: NDArray[Any]  # (ferns,): the bits of a leaf in which the model and the net differ

    def group(self, tables: NDArray[Any], bits: int, shift: int = 0) -> Group:
        """With the net's tables (shares, ferns, leaves, columns), one share after another."""
        leaves = np.arange(tables.shape[2]) ^ self.flips[:, None]
        tables = np.take_along_axis(tables, leaves[None, :, :, None], axis=2)
        nodes = (
            np.concatenate([a] * len(tables)) for a in (self.terms, self.signs, self.thresholds)
        )
        terms, signs, thresholds = nodes
        return Group(terms, signs, thresholds, np.concatenate(tables), bits, shift)


def channels_read(block: Block) -> NDArray[np.intp]:
    return np.unique(_places(block)[..., 0])


def lower_nodes(block: Block, pixels: NDArray[Any], columns: NDArray[np.intp]) -> Nodes:
    """`pixels` (height, width, samples, columns) are the numbers that the block reads.

    `columns` tells where they hold each of `channels_read`.
    """
    layer, places, used = block.layer, _places(block), channels_read(block)
    pair = np.broadcast_to(np.arange(layer.depth) < layer.pairs, places.shape[:2])

    # The net asks gain * number + offset > t. Divided by the gain, it asks about the number.
    scale = block.before
    gains = np.where(np.abs(scale.gain) < 1e-30, 1e-30, scale.gain)
    at = tuple(np.moveaxis(places[:, :, 0], -1, 0))
    at = (at[0], 0, 0) if isinstance(layer, FernConv) else at
    limits = (numbers(layer.thresholds) - np.where(pair, 0, scale.offset[at])) / gains[at]
    flipped = gains[at] < 0
    zeros = (-scale.offset / gains)[used, 0, 0]  # what padding amounts to

    places[..., 0] = np.searchsorted(used, places[..., 0])
    taps, terms = np.unique(places.reshape(-1, 3), axis=0, return_inverse=True)
    terms, channel = terms.reshape(places.shape[:-1]), places[:, :, 0, 0]
    values = np.moveaxis(pixels[..., columns], -1, 0).astype(np.float64)
    stride = (*layer.stride, 1)[:2] if isinstance(layer, FernConv) else (1, 1)
    sweep = Sweep(taps, stride, block.rows, block.columns, np.zeros(len(used), np.uint8))
    padded = any(sweep.margins(0, len(pixels)) + sweep.margins(1, pixels.shape[1]))
    codes = []
    for c, column in enumerate(columns.tolist()):
        singles, paired = limits[(channel == c) & ~pair], pair[channel == c].any()
        pad = [zeros[c]] * padded
        codes.append(Linear(column, *_finest_code(values[c], pad, singles, paired, pixels.dtype)))
    encoder = Encoder.of(codes)
    units, offsets = np.array([(2.0**code.shift, code.offset) for code in codes]).T
    # Floats fill their code's range evenly. Whole numbers lie at its start, if it holds just one.
    pads = (
        np.floor(zeros / units + 0.5 * (pixels.dtype.kind != "f") / np.maximum(units, 1)) - offsets
    )
    sweep = replace(sweep, pads=np.clip(pads, 0, 255))

    # Of the nearest thresholds, take the one that answers as the net does most often. Rounding
    # alone could put a common value, such as a blank background's, on the wrong side.
    nearest = np.floor(limits / units[channel]) - np.where(pair, 0, offsets[channel])
    thresholds = np.clip(nearest, np.where(pair, -256, -1), 255).astype(np.int64)
    exact, coded = sweep.read(values, zeros), sweep.read(encode_image(encoder, pixels), sweep.pads)
    for node in np.ndindex(pair.shape):
        first, second = terms[node]
        wanted = exact[first] - exact[second] * pair[node] > limits[node]
        given = coded[first].astype(np.int16) - coded[second] * pair[node]
        tries = [thresholds[node] + step for step in (0, -1, 1)]
        thresholds[node] = min(tries, key=lambda t: np.count_nonzero((given > t) != wanted))

    # C has thresholds of 0 to 255. a - b > t is "not b - a > -t - 1"; a > -1 is "not a > 255".
    negative = thresholds < 0
    thresholds = np.where(negative, np.where(pair, -thresholds - 1, 255), thresholds).clip(0, 255)
    terms = np.where(negative[..., None], terms[..., ::-1], terms)
    signs = np.stack([np.ones_like(thresholds), -1 * pair], axis=-1)
    flips = ((flipped ^ negative) << np.arange(layer.depth)).sum(axis=1)
    return Nodes(encoder, sweep, terms, signs, thresholds, flips)


def _places(block: Block) -> NDArray[np.intp]:
    """(ferns, depth, 2, 3): the channel, row and column of each node's two terms."""
    layer = block.layer
    reads, rivals = layer.reads.cpu().numpy(), layer.rivals.cpu().numpy()
    both = np.stack([reads, np.hstack([rivals, reads[:, layer.pairs :]])], axis=-1)
    if not isinstance(layer, FernConv):
        return np.stack(np.unravel_index(both, block.before.gain.shape), axis=-1)
    places = np.stack(np.unravel_index(both, (layer.channels, *layer.kernel_size, 1)[:3]), axis=-1)
    for axis, (gap, (before, _)) in enumerate(zip(layer.dilation, layer.margins, strict=True), 1):
        places[..., axis] = places[..., axis] * gap - before
    return places


def _finest_code(
    values: NDArray[Any], pad: list[float], limits: NDArray[Any], paired: bool, dtype: Any
) -> tuple[int, int]:
    """The shift and offset of a code that spans single nodes' limits, and for pairs, the values."""
    least, most = values.min(), values.max()
    spread = most - least + (dtype.kind != "f")
    pad = np.clip(pad, least - 4 * spread, most + 4 * spread).tolist()
    least, most = min([least, *pad]), max([most, *pad])
    if dtype == np.uint8 and 0 <= least < least + 127 < most <= 255:
        return 0, 0  # serves values beyond those seen here too
    limits = np.clip(limits, least - spread / 4, most + spread / 4)
    bulk = [*np.quantile(values, [_OUTLIERS, 1 - _OUTLIERS]), *pad] if paired else []
    for shift in shifts_for(dtype.name, network=bool(pad)):
        # A limit needs a code on both of its sides. The highest value may saturate.
        codes = [math.floor(limit / 2.0**shift) + side for limit in limits for side in (-1, 1)]
        codes += (
            [math.floor(min(bulk) / 2.0**shift), math.ceil(max(bulk) / 2.0**shift) - 1]
            if bulk
            else []
        )
        low, high = min(codes), max(codes)
        if high - low <= 255 and max(-low, high) < MAX_FLOAT_OFFSET - 256:
            break
    return shift, low - (255 - (high - low)) // 2
