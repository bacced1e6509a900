"""How hardware takes a sample: one integer field for each feature, packed from bit 0 upwards."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.errors import require
from edgeferns.model.encoder import FLOAT_SHIFTS, Borders, CategoryMap, Channel, Linear
from edgeferns.model.ferns import Group
from edgeferns.model.inputs import Inputs
from edgeferns.model.model import Model

_EXACT_BITS = 32  # a float's field grows up to this to keep every border exactly where it is
_MOST_BITS = 53
_LARGEST, _TINY = float(np.finfo(np.float32).max), float(np.finfo(np.float32).tiny)


@dataclass(frozen=True)
class Field:
    """Holds floor(x / 2**shift), saturated. A float that the model never reads has no bits."""

    bits: int
    signed: bool = False
    shift: int = 0
    missing: int | None = None  # what NaN becomes
    reserved: bool = False  # whether `missing` is the lowest value, and stands for NaN alone

    @classmethod
    def holding(cls, low: int, high: int, shift: int = 0) -> "Field":
        signed = low < 0
        return cls(max(max(high, ~low, 0).bit_length() + signed, 1), signed, shift)

    @property
    def low(self) -> int:
        return -(1 << self.bits - 1) if self.signed else 0

    @property
    def high(self) -> int:
        return self.low + (1 << self.bits) - 1

    def deciding_bits(self, least: int) -> int:
        """How many top bits tell whether a value is `least` or more."""
        distance = least - self.low
        return self.bits + 1 - (distance & -distance).bit_length()

    def first_from(self, x: float) -> int:
        """The lowest value that stands for x or more; one past `high` if there is none."""
        return math.ceil(min(max(x * 2.0**-self.shift, self.low), self.high + 1))


@dataclass(frozen=True)
class InputFormat:
    """The sample that a model's parallel core takes, and the way to it from Python data."""

    inputs: Inputs
    fields: tuple[Field, ...]

    @classmethod
    def of(cls, model: Model) -> "InputFormat":
        require_buildable(model)
        inputs = model.inputs
        if inputs.dtype != "float32":
            return cls(inputs, tuple(integer_fields(inputs, channels_of(model))))
        reads = _reads(model)
        columns = range(len(inputs.names))
        return cls(inputs, tuple(_float_field(inputs, c, reads[c]) for c in columns))

    @property
    def bits(self) -> int:
        return sum(field.bits for field in self.fields)

    @property
    def n_bytes(self) -> int:
        return max(1, -(-self.bits // 8))

    def integers(self, X: Any) -> NDArray[np.int64]:
        """Each field's value for raw rows X, as (rows, features)."""
        return self.integers_of_converted(self.inputs.convert(X))

    def integers_of_converted(self, X: NDArray[Any]) -> NDArray[np.int64]:
        result = np.empty(X.shape, np.int64)
        for column, field in enumerate(self.fields):
            # float32 has 24 bits, and a saturated value must still be one that Python can take.
            spare = max(field.high.bit_length() - 24, 0) * (X.dtype.kind == "f")
            values = np.floor(np.ldexp(X[:, column].astype(float), -field.shift))
            values = values.clip(field.low + field.reserved, field.high >> spare << spare)
            result[:, column] = np.nan_to_num(values, nan=field.missing or 0)
        return result

    def values(self, integers: NDArray[np.int64]) -> NDArray[Any]:
        """What the integers stand for. The core's scores are `model.scores_of_converted` of it."""
        values = np.ldexp(integers.astype(float), [field.shift for field in self.fields])
        for column, field in enumerate(self.fields):
            if field.reserved:
                values[integers[:, column] == field.missing, column] = np.nan
        return values.astype(self.inputs.dtype)

    def pack(self, X: Any) -> NDArray[np.uint8]:
        """Raw rows X as (rows, bytes): `tdata` from its lowest byte up, or a DMA buffer."""
        return self.pack_integers(self.integers(X))

    def pack_integers(self, integers: NDArray[np.int64]) -> NDArray[np.uint8]:
        bits, start = np.zeros((len(integers), 8 * self.n_bytes), np.uint8), 0
        for column, field in enumerate(self.fields):
            bits[:, start : start + field.bits] = integers[:, [column]] >> np.arange(field.bits) & 1
            start += field.bits
        return np.packbits(bits, axis=1, bitorder="little")


def require_buildable(model: Model) -> None:
    """Refuse what neither Verilog core can run."""
    model.require_one_layer("Verilog")
    require(
        not model.window,
        "the model has window features, which run in C and the firmware, but not in Verilog",
    )
    require(not model.inputs.shape, "the Verilog cores take flat rows, not images or windows")
    require(
        not model.layer.exits,
        "the model has an early exit, which the Verilog cores lack; train it with --optimize size",
    )
    sparse = [group for group in model.layer.groups if group.sparse]
    depth = max((group.depth for group in sparse), default=0)
    require(
        not sparse,
        f"the model needs sparse tables (depth {depth}); the Verilog cores hold only dense ones",
    )


def channels_of(model: Model) -> Sequence[Channel]:
    """The encoder's channels, or for bytes that need none, channels that change nothing."""
    return model.encoder.channels or [Linear(c, 0, 0) for c in range(len(model.feature_names))]


def edge(channel: Linear | Borders, threshold: int, dtype: str = "float32") -> float:
    """The least raw value whose code exceeds the threshold; infinite if all do, or none."""
    top = 255 if isinstance(channel, Linear) else len(channel.borders)
    if not 0 <= threshold < top:
        return math.copysign(math.inf, threshold)
    if isinstance(channel, Linear):
        return math.ldexp(threshold + 1 + channel.offset, channel.shift)
    border = channel.borders[threshold]
    if dtype != "float32":
        return border + 1
    if abs(border) >= _LARGEST:  # infinities saturate like any other large value
        return math.copysign(math.inf, border)
    return float(np.nextafter(np.float32(border), np.float32(np.inf)))


def integer_fields(inputs: Inputs, channels: Sequence[Channel]) -> list[Field]:
    """As wide as the training data, if its ranges were noted, or else as the type."""
    limits = np.iinfo(inputs.dtype)
    ranges = list(inputs.ranges or [(limits.min, limits.max)] * len(inputs.names))
    for channel in channels:
        if isinstance(channel, CategoryMap):  # with room for an unknown category
            low, high = ranges[channel.column]
            ranges[channel.column] = low, max(high, len(channel.codes))
    for column, names in inputs.categories.items():
        ranges[column] = 0, len(names)
    fields = [Field.holding(int(low), int(min(high, limits.max))) for low, high in ranges]
    # Where most features need the widest field, as pixels do, they all come from one source.
    widest = Field.holding(min(f.low for f in fields), max(f.high for f in fields))
    return [widest] * len(fields) if 2 * fields.count(widest) > len(fields) else fields


_Read = tuple[Channel, int | None]  # a threshold on a code, or None if the whole code is added


def _reads(model: Model) -> dict[int, set[_Read]]:
    reads: dict[int, set[_Read]] = defaultdict(set)
    channels = channels_of(model)
    for group in model.layer.groups:
        for terms, threshold in group_nodes(group):
            for sign, code in terms:
                alone = len(terms) == 1 and sign > 0
                reads[channels[code].column].add((channels[code], threshold if alone else None))
    return reads


def group_nodes(group: Group) -> list[tuple[list[tuple[int, int]], int]]:
    """Each node's (sign, code) terms and threshold, fern after fern."""
    width = group.terms.shape[2]
    signs, codes = group.signs.reshape(-1, width).tolist(), group.terms.reshape(-1, width).tolist()
    return [
        ([term for term in zip(*node, strict=True) if term[0]], threshold)
        for *node, threshold in zip(signs, codes, group.thresholds.ravel().tolist(), strict=True)
    ]


def _float_field(inputs: Inputs, column: int, reads: set[_Read]) -> Field:
    """The coarsest and narrowest field that keeps apart all that the model does in floats."""
    if not reads:
        return Field(0)
    edges: list[float] = []  # the field must hold these exactly, and one step below each
    reach: list[float] = []  # and reach these
    coarsest = FLOAT_SHIFTS[-1]
    like_nan = [(-math.inf, math.inf)]  # for each read, the values that it takes as it does NaN
    for channel, threshold in reads:
        if isinstance(channel, CategoryMap):
            coarsest = min(coarsest, 0)
            reach += [0 if column in inputs.categories else -1, len(channel.codes)]
            like_nan.append((len(channel.codes), math.inf))
        elif threshold is not None:
            edges.append(at := edge(channel, threshold))
            like_nan.append((at, math.inf) if channel.missing > threshold else (-math.inf, at))
        else:
            like_nan.append((edge(channel, channel.missing - 1), edge(channel, channel.missing)))
            if isinstance(channel, Borders):
                edges += [edge(channel, border) for border in range(len(channel.borders))]
            else:
                coarsest = min(coarsest, channel.shift)
                first, last = (math.ldexp(channel.offset + c, channel.shift) for c in (0, 255))
                seen = inputs.ranges[column] if inputs.ranges else (first, last)
                reach += [min(max(x, first), last) for x in seen]
    edges = [at for at in edges if math.isfinite(at)]
    shift = min(_shift_for(edges, reach), coarsest)
    held = [math.ceil(math.ldexp(at, -shift)) - below for at in edges for below in (0, 1)]
    held += [math.floor(math.ldexp(x, -shift)) for x in reach]
    low, high = min(held, default=0), max(held, default=0)

    field = Field.holding(low, high, shift)
    missing = field.first_from(max(start for start, _ in like_nan))
    if missing >= field.first_from(min(stop for _, stop in like_nan)):
        field = replace(Field.holding(low - 1, high, shift), reserved=True)
        missing = field.low
    name = inputs.names[column]
    require(field.bits <= _MOST_BITS, f"{name!r} would need {field.bits} bits in fixed point")
    return replace(field, missing=missing)


def _shift_for(edges: list[float], reach: list[float]) -> int:
    """Exact if that takes few enough bits, or else fine beside the gaps between the edges."""
    exact = min((_lowest_bit(at) for at in edges if at), default=FLOAT_SHIFTS[-1] * bool(reach))
    size = math.frexp(max(map(abs, [*edges, *reach, 0])))[1] + 2
    gaps = np.diff(sorted({0.0, *(at for at in edges if abs(at) > _TINY)}))
    fine = math.frexp(gaps.min(initial=_LARGEST))[1] - 9
    return max(exact, min(size - _EXACT_BITS, fine), size - _MOST_BITS)


def _lowest_bit(x: float) -> int:
    """The largest k for which x is a multiple of 2**k."""
    numerator, denominator = x.as_integer_ratio()
    return (numerator & -numerator).bit_length() - denominator.bit_length()
