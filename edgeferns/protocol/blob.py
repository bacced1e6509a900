"""A model as the blob that the firmware runs and stores. docs/protocol.md gives the format."""

import struct
import zlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgeferns.errors import EdgefernsError, require
from edgeferns.model import Borders, CategoryMap, Encoder, Group, Layer, Linear, Model
from edgeferns.model.encoder import Channel
from edgeferns.model.inputs import INPUT_TYPES
from edgeferns.model.layout import Node, Shape
from edgeferns.model.learner import MOST_BIAS, Learner
from edgeferns.model.packing import border_keys, pack_group
from edgeferns.model.prune import without_unused_borders
from edgeferns.model.unpacking import unpack_group
from edgeferns.protocol.notes import Notes, schema_hash

MAGIC = b"FRN\x01"
MAX_DEVICE_CLASSES = 255
HEADER = struct.Struct("<4sIIHHHHHBBBB2x")
_CHANNEL = struct.Struct("<HBB")
_GROUP = struct.Struct("<IIIHHBBBBBB2x")
_MOST_REACH = 2**28


class Header(NamedTuple):
    magic: bytes
    size: int
    schema: int
    features: int
    linear: int
    borders: int
    maps: int
    notes: int
    classes: int
    input: int
    groups: int
    learns: int

    @property
    def sample_bytes(self) -> int:
        return self.features * np.dtype(INPUT_TYPES[self.input]).itemsize

    @property
    def channels(self) -> int:
        return self.linear + self.borders + self.maps

    @property
    def working_bytes(self) -> int:
        """What the firmware needs beside the blob: its scratch, and a sample with its label."""
        return 8 * (self.classes + 1) + (self.channels + 3) // 4 * 4 + self.sample_bytes + 1


def header_of(blob: bytes) -> Header:
    require(blob[:3] == MAGIC[:3] and len(blob) >= HEADER.size, "this is not a model blob")
    require(blob[3] == MAGIC[3], f"the blob has format {blob[3]}; upgrade edgeferns to read it")
    return Header(*HEADER.unpack_from(blob))


def unfolded(model: Model) -> Model:
    """The same scores from codes, which are all that the firmware compares."""
    if not model.encoder.folded:
        return model
    return without_unused_borders(replace(model, encoder=replace(model.encoder, folded=False)))


def pack(model: Model, notes: Callable[[Model], Notes] | None = Notes.of) -> bytes:
    model, classes = unfolded(model), len(model.labels)
    encoder, inputs, learner, frozen = model.encoder, model.inputs, model.learner, model.frozen
    require(classes <= MAX_DEVICE_CLASSES, f"{classes} classes; a board takes {MAX_DEVICE_CLASSES}")
    bias = learner.bias if learner else np.pad(model.layer.bias, (classes == 2, 0))
    groups = (*frozen, learner.group) if learner else frozen
    require(
        sum(g.n_ferns * (2**g.bits - 1) << g.shift for g in groups) <= _MOST_REACH
        and np.abs(bias).max() <= MOST_BIAS
        and max(g.n_ferns for g in groups) < 2**16
        and len(groups) < 2**8,
        "the model has too many ferns, or too wide a range of scores, for a board",
    )
    text = notes(model).pack() if notes else b""
    if len(text) >= 2**16:
        text = Notes.brief(model).pack()
    parts = [text, *(_pack_channel(channel, inputs.dtype) for channel in encoder.channels)]
    parts += [*(_pack_group(group, model) for group in frozen), bias.astype("<i4").tobytes()]
    body = _joined([*parts, _pack_learner(model)])
    counts = map(len, (inputs.names, encoder.linear, encoder.borders, encoder.categories, text))
    kinds = classes, INPUT_TYPES.index(inputs.dtype), len(frozen), bool(learner)
    return HEADER.pack(MAGIC, HEADER.size + len(body), schema_hash(inputs), *counts, *kinds) + body


def state_bytes(model: Model) -> int:
    """Of the blob's end, which learning changes; 0 if the model cannot learn."""
    return 4 * len(model.labels) + len(_pack_learner(model)) if model.learner else 0


def notes_of(blob: bytes) -> Notes:
    """From the blob's start. One without notes has numbered features and classes."""
    header = header_of(blob)
    dtype = INPUT_TYPES[header.input]
    if not header.notes:
        return Notes.made_up(dtype, header.features, header.classes)
    try:
        return Notes.unpack(blob[HEADER.size :][: header.notes], dtype)
    except (TypeError, ValueError, zlib.error) as error:
        raise EdgefernsError(f"the blob's notes are malformed: {error}") from None


def unpack(blob: bytes, notes: Notes | None = None) -> Model:
    try:
        return _unpack(_Reader(blob), header_of(blob), notes or notes_of(blob))
    except EdgefernsError:
        raise
    except (ArithmeticError, LookupError, ValueError, struct.error) as error:
        raise EdgefernsError(f"the blob is malformed: {error}") from None


def _joined(parts: list[bytes]) -> bytes:
    return b"".join(part + bytes(-len(part) % 4) for part in parts)


def _pack_learner(model: Model) -> bytes:
    if not (learner := model.learner):
        return b""
    states = np.column_stack([learner.levels, learner.credits]).astype("<u2")
    return _joined([states.tobytes(), learner.stream.tobytes(), _pack_group(learner.group, model)])


def _pack_channel(channel: Channel, dtype: str) -> bytes:
    if isinstance(channel, Linear):
        detail, values = channel.shift % 256, np.array(channel.offset, "<i4")
    elif isinstance(channel, Borders):
        detail, values = len(channel.borders), border_keys(channel.borders, dtype).astype("<i4")
    else:
        detail, values = len(channel.codes), np.array(channel.codes, np.uint8)
    return _CHANNEL.pack(channel.column, channel.missing, detail) + values.tobytes()


def _pack_group(group: Group, model: Model) -> bytes:
    shape, arrays = Shape.of(group, model), pack_group(group, model)
    masks = shape.mask(Node.DIFFERENCE), shape.mask(Node.SUM)
    sizes = len(arrays.get("words", ())), group.n_ferns, getattr(group, "empty", 0), shape.depth
    logs = shape.bits.bit_length() - 1, 0 if shape.sparse else shape.lane_bits.bit_length() - 1
    lists = (arrays[name] for name in ("words", "indices", "bytes") if name in arrays)
    stored = _GROUP.pack(*masks, *sizes, *logs, group.shift, shape.terms, shape.columns)
    return stored + b"".join(a.astype(a.dtype.newbyteorder("<")).tobytes() for a in lists)


class _Reader:
    def __init__(self, blob: bytes) -> None:
        self.blob, self.at = blob, HEADER.size

    def array(self, dtype: str, count: int, aligned: bool = True) -> NDArray[Any]:
        self.at += -self.at % 4 * aligned
        values = np.frombuffer(self.blob, dtype, count, self.at)
        self.at += values.nbytes
        return values

    def record(self, layout: struct.Struct) -> tuple[int, ...]:
        return layout.unpack(self.array("u1", layout.size).tobytes())


def _unpack(reader: _Reader, header: Header, notes: Notes) -> Model:
    reader.array("u1", header.notes)
    kinds = [Linear] * header.linear + [Borders] * header.borders + [CategoryMap] * header.maps
    encoder = Encoder.of(_unpack_channel(reader, kind, notes.inputs.dtype) for kind in kinds)
    n_codes, learner = encoder.n_codes(notes.inputs), None
    frozen = tuple(_unpack_group(reader, n_codes) for _ in range(header.groups))
    bias = reader.array("<i4", header.classes)
    if header.learns:
        states, stream = reader.array("<u2", 2 * header.classes), reader.array("u1", 3)
        group = _unpack_group(reader, n_codes)
        learner = Learner(group, bias, states[::2], states[1::2].astype(np.int16), stream)
    layer = (
        learner.layer(frozen)
        if learner
        else Layer(frozen, np.diff(bias) if len(bias) == 2 else bias)
    )
    return Model(notes.inputs, encoder, layer, notes.head, notes.source, learner)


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
    log_bits, log_lane, shift, terms, columns = rest
    levels = [Node((differences >> i & 1) + 2 * (sums >> i & 1)) for i in reversed(range(depth))]
    shape = Shape(tuple(levels), 2**log_bits, columns, n_codes, terms, sparse=not log_lane)
    arrays = {"words": reader.array("<u4", words)}
    arrays["indices"] = reader.array("<u2", ferns * shape.indices)
    arrays["bytes"] = reader.array("u1", ferns * shape.stride, aligned=False)
    return unpack_group(arrays, shape, ferns, shift, empty)
