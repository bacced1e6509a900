"""A model as the arrays that the C code reads. The emitter writes them; the cost model counts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.model.c.layout import Node, Shape
from edgeferns.model.encoder import Channel, Encoder
from edgeferns.model.ferns import Group
from edgeferns.model.sparse import SparseGroup

if TYPE_CHECKING:
    from edgeferns.model.model import Model


def pack_group(group: Group, model: "Model") -> dict[str, NDArray[Any]]:
    """The arrays of a `ferns_group_t` that are in use."""
    shape = Shape.of(group, model)
    return _pack(shape, *fold(group, model)) if shape.raw_size else pack_over_codes(group, shape)


def pack_over_codes(group: Group, shape: Shape) -> dict[str, NDArray[Any]]:
    return _pack(shape, group)


def _pack(shape: Shape, group: Group, *folded: NDArray[Any]) -> dict[str, NDArray[Any]]:
    # Each list holds (ferns, n) pieces of the ferns' records, in the order the kernel reads them.
    small: list[NDArray[Any]] = []
    indices = [] if shape.wide else small
    words: list[NDArray[Any]] = []
    if shape.raw_size:
        columns, limits, nan_answers = folded
        small.append(np.packbits(nan_answers[:, ::-1], axis=1, bitorder="little"))
    for level, node in reversed(list(enumerate(shape.levels))):
        thresholds = group.thresholds[:, level, None].astype(np.int32)
        terms = group.terms[:, level]
        if shape.raw_size:
            indices.append(columns[:, level, None])
            (words if shape.raw_size == 4 else indices).append(limits[:, level, None])
        elif shape.terms:
            indices += [terms, thresholds + 0x8000]
            small.append(group.signs[:, level] % 3)
        elif node == Node.SUM:
            indices.append(terms[:, :2])
            small.append(thresholds >> 1)
        else:
            indices.append(terms[:, 1 : 1 + (node == Node.DIFFERENCE)])
            small.append(thresholds)
            indices.append(terms[:, :1])

    if isinstance(group, SparseGroup):
        words += _sparse_words(group, shape)
    else:
        rows = _table_bytes(group, shape)
        small.append(rows[:, :, 4 * shape.words :].transpose(0, 2, 1).reshape(group.n_ferns, -1))
        if shape.words:
            whole = np.ascontiguousarray(rows[:, :, : 4 * shape.words]).view("<u4")
            words.append(whole.transpose(0, 2, 1).reshape(group.n_ferns, -1))
    arrays: dict[str, NDArray[Any]] = {"bytes": np.hstack(small).astype(np.uint8).ravel()}
    if shape.wide:
        arrays["indices"] = np.hstack(indices).astype(np.uint16).ravel()
    if words:
        arrays["words"] = np.hstack(words).astype(np.uint32).ravel()
    return arrays


def fold(group: Group, model: "Model") -> tuple[Group, NDArray[Any], NDArray[Any], NDArray[Any]]:
    """Turn `code > threshold` into `raw > limit`, with limits numbered as by `ferns_next_raw`.

    Returns the group with tables to match, and each node's column, limit and answer to a NaN.
    Codes rise with the value, so asking the encoder in a bisection finds the exact limit.
    """
    dtype = np.dtype(model.inputs.dtype)
    channels = [model.encoder.channels[code] for code in group.terms[:, :, 0].ravel()]
    one_each = Encoder.of(replace(channel, column=node) for node, channel in enumerate(channels))
    order = np.argsort([channel.column for channel in one_each.channels])
    thresholds = group.thresholds.ravel()

    def answers(values: NDArray[Any]) -> NDArray[np.bool_]:
        return one_each.encode(values[None])[order, 0] > thresholds

    def values_at(ranks: NDArray[np.int64]) -> NDArray[Any]:
        if dtype.kind != "f":
            return (ranks + np.iinfo(dtype).min).astype(dtype)
        return np.where(ranks >> 31, ranks - 2**31, ~ranks).astype(np.uint32).view(np.float32)

    first, last = (0x007FFFFF, 0xFF800000) if dtype.kind == "f" else (0, 256**dtype.itemsize - 1)
    low, high = np.full(len(channels), first - 1), np.full(len(channels), last + 1)
    while (open_ := high - low > 1).any():
        middle = np.where(open_, (low + high) // 2, np.maximum(low, first))
        above = answers(values_at(middle))
        low, high = np.where(open_ & ~above, middle, low), np.where(open_ & above, middle, high)

    # No limit lies below every integer: such a node always says no, and its leaves swap.
    always = (low < 0).reshape(group.thresholds.shape)
    leaves = np.arange(2**group.depth) ^ (always << np.arange(group.depth)).sum(1, keepdims=True)
    group = replace(group, tables=np.take_along_axis(group.tables, leaves[:, :, None], axis=1))
    columns = np.array([channel.column for channel in channels])
    nan_answers = np.array([channel.missing for channel in channels]) > thresholds
    limits, shape = np.where(low < 0, last, low), always.shape
    return group, columns.reshape(shape), limits.reshape(shape), nan_answers.reshape(shape)


def _table_bytes(group: Group, shape: Shape) -> NDArray[np.uint8]:
    """(ferns, rows, bytes): each row's lanes, lowest bit first."""
    entries = np.zeros((group.n_ferns, shape.rows * shape.places, shape.columns), "<u2")
    entries[:, : 2**shape.depth] = group.tables[:, ::-1]  # the kernel asks "not greater?"
    lanes = entries.reshape(group.n_ferns, shape.rows, shape.places, -1).transpose(0, 1, 3, 2)
    return _packed(lanes.reshape(group.n_ferns, shape.rows, -1), shape.bits)


def _sparse_words(group: SparseGroup, shape: Shape) -> Iterator[NDArray[np.uint32]]:
    """For each fern: its number of rows, their leaves, and their entries."""
    for size, end in zip(group.sizes.tolist(), np.cumsum(group.sizes).tolist(), strict=True):
        yield np.array([size], np.uint32)
        for values, bits in ((group.leaves, shape.leaf_bits), (group.tables, shape.bits)):
            packed = _packed(values[end - size : end].ravel(), bits)
            yield np.append(packed, np.zeros(-len(packed) % 4, np.uint8)).view("<u4")


def _packed(values: NDArray[Any], bits: int) -> NDArray[np.uint8]:
    """The last axis as a string of bytes with `bits` for each value, lowest bit first."""
    whole = np.ascontiguousarray(values, f"<u{max(bits // 8, 1)}").view(np.uint8)
    if bits >= 8:
        return whole
    each = np.unpackbits(whole[..., None], -1, bits, "little")
    return np.packbits(each.reshape(*values.shape[:-1], -1), -1, "little")


@dataclass(frozen=True)
class Constant:
    """Whole numbers in the narrowest C type that holds them."""

    name: str
    values: Sequence[int]
    signed: bool = False
    shareable: bool = False

    @property
    def shared(self) -> bool:
        """One value serves all, and needs no array."""
        return self.shareable and min(self.values) == max(self.values)

    @property
    def size(self) -> int:
        reach = max(max(self.values), ~min(self.values)) << self.signed
        return 1 if reach < 2**8 else 2 if reach < 2**16 else 4

    @property
    def type(self) -> str:
        return f"{'int' if self.signed else 'uint'}{8 * self.size}_t"

    @property
    def flash_bytes(self) -> int:
        return 0 if self.shared else -(-self.size * len(self.values) // 4) * 4


def pack_encoder(encoder: Encoder, dtype: str) -> dict[str, dict[str, Constant | None]]:
    """The settings of each kind of channel. `column` is None if channel i reads column i."""
    if encoder.folded:
        return {}
    floats = dtype == "float32"

    def common(kind: str, channels: Sequence[Channel]) -> dict[str, Constant | None]:
        columns = [channel.column for channel in channels]
        in_order = columns == list(range(len(columns)))
        settings = {"column": None if in_order else setting(kind, "column", columns)}
        if floats or kind == "maps":
            settings["missing"] = setting(kind, "missing", [c.missing for c in channels])
        return settings

    def setting(kind: str, name: str, values: list[int], signed: bool = False) -> Constant:
        return Constant(f"{kind}_{name}", values, signed, shareable=True)

    packed = {}
    if linear := encoder.linear:
        packed["linear"] = common("linear", linear) | {
            "shift": setting("linear", "shift", [c.shift for c in linear], signed=True),
            "offset": setting("linear", "offset", [c.offset for c in linear], signed=True),
        }
    if borders := encoder.borders:
        keys = border_keys([border for channel in borders for border in channel.borders], dtype)
        packed["borders"] = common("borders", borders) | {
            "count": setting("borders", "count", [len(c.borders) for c in borders]),
            "list": Constant("borders_list", keys.tolist(), signed=True),
        }
    if maps := encoder.categories:
        packed["maps"] = common("maps", maps) | {
            "count": setting("maps", "count", [len(c.codes) for c in maps]),
            "list": Constant("maps_list", [code for channel in maps for code in channel.codes]),
        }
    return packed


def border_keys(borders: Sequence[float], dtype: str) -> NDArray[np.int32]:
    """Borders as the C code compares them: integers as they are, floats by `ferns_float_order`."""
    values = np.array(borders)
    if dtype != "float32":
        return values.astype(np.int32)
    magnitudes = np.abs(values).astype(np.float32).view(np.int32)
    return np.where(values < 0, -magnitudes, magnitudes)
