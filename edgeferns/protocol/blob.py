"""A model as the blob that the firmware runs and stores. docs/protocol.md gives the format."""

import struct
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import astuple, replace
from itertools import zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.errors import EdgefernsError, require
from edgeferns.model import (
    AnomalyHead,
    Borders,
    CategoryMap,
    Encoder,
    Exit,
    Group,
    Layer,
    Linear,
    Model,
    ValueHead,
    Window,
)
from edgeferns.model.baseline import Baseline, rate_of
from edgeferns.model.c.layout import Node, Shape
from edgeferns.model.c.packing import border_keys, pack_over_codes
from edgeferns.model.c.unpacking import unpack_group
from edgeferns.model.encoder import Channel
from edgeferns.model.inputs import INPUT_TYPES
from edgeferns.model.learner import MOST_BIAS, Learner
from edgeferns.model.prune import without_unused_borders
from edgeferns.protocol.header import HEADER, HEADER_BYTES, KINDS, MAGIC, WINDOW, Header, header_of
from edgeferns.protocol.notes import Notes, schema_hash

MAX_DEVICE_CLASSES = 255
_CHANNEL = struct.Struct("<HBB")
_GROUP = struct.Struct("<IIIHHBBBBBBBx")
_EXIT = struct.Struct("<ii")
_SCALE = struct.Struct("<IIii")
_BASELINE = struct.Struct("<5IHHBBBx")
_MOST_REACH = 2**28


def unfolded(model: Model) -> Model:
    """The same scores from codes, which are all that the firmware compares."""
    if not model.encoder.folded:
        return model
    return without_unused_borders(replace(model, encoder=replace(model.encoder, folded=False)))


def pack(model: Model, notes: Callable[[Model], Notes] | None = Notes.of) -> bytes:
    """In the oldest format that holds the model, so that older firmware opens all that it can."""
    model.require_one_layer("a board")
    model = unfolded(model)
    _require_runnable(model)
    encoder, inputs, head, exits = model.encoder, model.inputs, model.head, model.layer.exits
    text = notes(model).pack() if notes else b""
    if len(text) >= 2**16:
        text = Notes.brief(model).pack()
    parts = [_pack_window(model), text, b"" if model.baseline else _pack_channels(model)]
    parts += [_pack_group(group, model, stop) for group, stop in zip_longest(model.frozen, exits)]
    parts += [_SCALE.pack(*astuple(head))] if isinstance(head, ValueHead) else []
    body = _joined([*parts, _pack_state(model)])
    kind, windowed = KINDS.index(head.kind), bool(model.window)
    counts = map(len, (encoder.linear, encoder.borders, encoder.categories, text))
    groups = len(model.frozen), len(model.layer.groups) - len(model.frozen)
    start = MAGIC, 1 + bool(kind or exits or inputs.shape), HEADER.size + len(body)
    types = head.n_scores, INPUT_TYPES.index(inputs.dtype), *groups, kind, windowed
    return HEADER.pack(*start, schema_hash(inputs), inputs.size, *counts, *types) + body


def state_bytes(model: Model) -> int:
    """Of the blob's end, which learning changes; 0 if the model cannot learn."""
    return len(_pack_state(model)) if model.learner or model.baseline else 0


def notes_of(blob: bytes) -> Notes:
    """From the blob's start. One without notes has numbered features and classes."""
    header = header_of(blob)
    text = blob[header.notes_at :][: header.notes]
    with _malformed():
        notes = Notes.unpack(text, header.dtype) if text else Notes.made_up(header)
        return replace(notes, window=_unpack_window(blob, header))


def unpack(blob: bytes, notes: Notes | None = None) -> Model:
    header = header_of(blob)
    with _malformed():
        return _unpack(_Reader(blob, header), header, notes or notes_of(blob))


def _require_runnable(model: Model) -> None:
    classes, layer = len(model.labels), model.layer
    require(classes <= MAX_DEVICE_CLASSES, f"{classes} classes; a board takes {MAX_DEVICE_CLASSES}")
    groups = (*model.frozen, model.learner.group) if model.learner else layer.groups
    reach = sum(g.n_ferns * (2**g.bits - 1) << g.shift for g in groups)
    require(
        reach + sum(abs(stop.offset) for stop in layer.exits) <= _MOST_REACH
        and np.abs(_bias(model)).max() <= MOST_BIAS
        and max(g.n_ferns for g in groups) < 2**16
        and len(groups) < 2**8,
        "the model has too many ferns, or too wide a range of scores, for a board",
    )


def _bias(model: Model) -> NDArray[np.int32]:
    return model.learner.bias if model.learner else model.head.scores(model.layer.bias[None])[0]


def _joined(parts: list[bytes]) -> bytes:
    return b"".join(part + bytes(-len(part) % 4) for part in parts)


def _pack_window(model: Model) -> bytes:
    if not (window := model.window):
        return b""
    sizes = len(window.features), len(model.feature_names), len(window.scales), window.log_size
    return WINDOW.pack(window.hop, window.length, *sizes) + window.words().astype("<u4").tobytes()


def _pack_state(model: Model) -> bytes:
    parts = [_bias(model).astype("<i4").tobytes()]
    if learner := model.learner:
        states = np.column_stack([learner.levels, learner.credits]).astype("<u2")
        parts += [states.tobytes(), learner.stream.tobytes(), _pack_group(learner.group, model)]
    if model.baseline:
        assert isinstance(model.head, AnomalyHead)
        baseline = _BASELINE.pack(rate_of(model.head), *astuple(model.baseline))
        groups = [_pack_group(group, model) for group in model.layer.groups]
        parts = [_pack_channels(model), *parts, baseline, *groups]
    return _joined(parts)


def _pack_channels(model: Model) -> bytes:
    dtype = model.without_window.inputs.dtype
    return _joined([_pack_channel(channel, dtype) for channel in model.encoder.channels])


def _pack_channel(channel: Channel, dtype: str) -> bytes:
    if isinstance(channel, Linear):
        detail, values = channel.shift % 256, np.array(channel.offset, "<i4")
    elif isinstance(channel, Borders):
        detail, values = len(channel.borders), border_keys(channel.borders, dtype).astype("<i4")
    else:
        detail, values = len(channel.codes), np.array(channel.codes, np.uint8)
    return _CHANNEL.pack(channel.column, channel.missing, detail) + values.tobytes()


def _pack_group(group: Group, model: Model, stop: Exit | None = None) -> bytes:
    shape = Shape.over_codes(group, len(model.encoder.channels) or model.inputs.size)
    arrays = pack_over_codes(group, shape)
    masks = shape.mask(Node.DIFFERENCE), shape.mask(Node.SUM)
    sizes = len(arrays.get("words", ())), group.n_ferns, getattr(group, "empty", 0), shape.depth
    logs = shape.bits.bit_length() - 1, 0 if shape.sparse else shape.lane_bits.bit_length() - 1
    lists = (arrays[name] for name in ("words", "indices", "bytes") if name in arrays)
    stored = _GROUP.pack(*masks, *sizes, *logs, group.shift, shape.terms, shape.columns, bool(stop))
    stored += b"".join(a.astype(a.dtype.newbyteorder("<")).tobytes() for a in lists)
    return _joined([stored, _EXIT.pack(*stop) if stop else b""])


class _Reader:
    def __init__(self, blob: bytes, header: Header) -> None:
        self.blob, self.at = blob, header.notes_at + header.notes
        self.exits: list[Exit] = []  # those that it has passed

    def array(self, dtype: str, count: int, aligned: bool = True) -> NDArray[Any]:
        self.at += -self.at % 4 * aligned
        values = np.frombuffer(self.blob, dtype, count, self.at)
        self.at += values.nbytes
        return values

    def record(self, layout: struct.Struct) -> tuple[int, ...]:
        return layout.unpack(self.array("u1", layout.size).tobytes())


@contextmanager
def _malformed() -> Iterator[None]:
    try:
        yield
    except EdgefernsError:
        raise
    except (ArithmeticError, LookupError, TypeError, ValueError, struct.error, zlib.error) as error:
        raise EdgefernsError(f"the blob is malformed: {error}") from None


def _unpack(reader: _Reader, header: Header, notes: Notes) -> Model:
    window, head = _unpack_window(reader.blob, header), notes.head
    kinds = [Linear] * header.linear + [Borders] * header.borders + [CategoryMap] * header.maps
    dtype = "int16" if window else header.dtype
    encoder = Encoder.of(_unpack_channel(reader, kind, dtype) for kind in kinds)

    def groups(count: int) -> tuple[Group, ...]:
        return tuple(
            _unpack_group(reader, header.channels or header.features) for _ in range(count)
        )

    frozen, learner, baseline = groups(header.groups), None, None
    if isinstance(head, ValueHead):
        head = ValueHead(*reader.record(_SCALE))
    bias = reader.array("<i4", header.classes)
    if header.learns and isinstance(head, AnomalyHead):
        rate, *state = reader.record(_BASELINE)
        head = head if rate_of(head) == rate else AnomalyHead(rate / 2**32)
        baseline, layer = Baseline(*state), Layer(groups(header.learns), bias)
    elif header.learns:
        states, stream = reader.array("<u2", 2 * header.classes), reader.array("u1", 3)
        learner = Learner(groups(1)[0], bias, states[::2], states[1::2].astype(np.int16), stream)
        layer = learner.layer(frozen)
    else:
        layer = Layer(frozen, np.diff(bias) if len(bias) == 2 else bias, tuple(reader.exits))
    return Model(notes.inputs, encoder, layer, head, notes.source, learner, baseline, window)


def _unpack_window(blob: bytes, header: Header) -> Window | None:
    if not (sizes := header.window):
        return None
    words = np.frombuffer(blob, "<u4", 2 * sizes.scales + sizes.features, HEADER_BYTES)
    return Window.from_words(sizes.length, sizes.hop, sizes.scales, words)


def _unpack_channel(reader: _Reader, kind: type, dtype: str) -> Channel:
    column, missing, detail = reader.record(_CHANNEL)
    if kind is Linear:
        return Linear(column, (detail ^ 128) - 128, int(reader.array("<i4", 1)[0]), missing)
    if kind is CategoryMap:
        return CategoryMap(column, tuple(reader.array("u1", detail).tolist()), missing)
    borders = reader.array("<i4", detail)
    if dtype == "float32":
        borders = np.sign(borders) * np.abs(borders).view(np.float32)
    return Borders(column, tuple(borders.astype(float).tolist()), missing)


def _unpack_group(reader: _Reader, n_codes: int) -> Group:
    differences, sums, words, ferns, empty, depth, *rest = reader.record(_GROUP)
    log_bits, log_lane, shift, terms, columns, exits = rest
    levels = [Node((differences >> i & 1) + 2 * (sums >> i & 1)) for i in reversed(range(depth))]
    shape = Shape(tuple(levels), 2**log_bits, columns, n_codes, terms, sparse=not log_lane)
    arrays = {"words": reader.array("<u4", words)}
    arrays["indices"] = reader.array("<u2", ferns * shape.indices)
    arrays["bytes"] = reader.array("u1", ferns * shape.stride, aligned=False)
    reader.exits += [Exit(*reader.record(_EXIT))] if exits else []
    return unpack_group(arrays, shape, ferns, shift, empty)
