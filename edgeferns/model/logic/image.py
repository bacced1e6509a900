"""The loadable core's packets: a model as the image that it loads, samples, and its answers.

docs/inference-core.md has the formats. The encoder runs on the sender, so a sample is its codes.
"""

import struct
import zlib
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from enum import IntEnum
from itertools import zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.errors import EdgefernsError, require
from edgeferns.model.logic.fixed_point import group_nodes, require_buildable
from edgeferns.model.model import Model

VERSION = 1
LANES = (8, 16, 32, 64, 128)
_SIZES = struct.Struct("<BB5H")
_LOADED = struct.Struct("<IHH")
_SHAPE = struct.Struct("<HHHBB")
_CHECKSUM_BYTES = 4  # they land in the table RAM
_SIZE_LIMITS = {
    "features": ("features", 1, 65535),
    "nodes": ("node words", 4, 65535),
    "ferns": ("ferns", 1, 65535),
    "row_bits": ("bits in a table row", 2, 65535),
    "table_kib": ("KiB of tables", 1, 65535),
}


class Command(IntEnum):
    PREDICT = 0
    LOAD = 1
    INFO = 2


class Status(IntEnum):
    OK = 0
    UNKNOWN_COMMAND = 1
    SHORT = 2
    LONG = 3
    NO_MODEL = 4
    WRONG_SIZES = 5
    CORRUPT = 6


_FAULTS = {
    Status.UNKNOWN_COMMAND: "does not know the command",
    Status.SHORT: "got a packet that is too short",
    Status.LONG: "got a packet that is too long",
    Status.NO_MODEL: "holds no model",
    Status.WRONG_SIZES: "has other sizes than the image was made for",
    Status.CORRUPT: "got an image whose length or checksum is wrong",
}


@dataclass(frozen=True)
class InferenceCore:
    """The sizes of an `inference_core`. The defaults fit an iCE40UP5K."""

    lanes: int = 8  # table bits added in a clock
    features: int = 1023  # codes in a sample
    nodes: int = 2048  # words: one for a node of up to two terms, and one for each class
    ferns: int = 1023
    row_bits: int = 2048  # classes, times the bits of an entry
    table_kib: int = 32

    def __post_init__(self) -> None:
        require(self.lanes in LANES, f"{self.lanes} lanes; choose from {str(LANES)[1:-1]}")
        for name, (unit, least, most) in _SIZE_LIMITS.items():
            size = getattr(self, name)
            require(least <= size <= most, f"{size:,} {unit}; the range is {least} to {most:,}")

    @classmethod
    def holding(cls, model: Model, lanes: int = 8) -> "InferenceCore":
        """The smallest core that holds the model."""
        largest = {name: most for name, (_, _, most) in _SIZE_LIMITS.items()}
        cls(lanes, **largest).require_room(model)
        return cls(lanes, **_Layout(model, lanes).needs())

    def require_room(self, model: Model) -> None:
        lacks = [
            f"{needed:,} {_SIZE_LIMITS[name][0]} and the core has {getattr(self, name):,}"
            for name, needed in _Layout(model, self.lanes).needs().items()
            if needed > getattr(self, name)
        ]
        require(not lacks, f"the model needs {'; it needs '.join(lacks)}")

    def load_packet(self, model: Model) -> bytes:
        """The packet that loads the model. One that does not fit is refused."""
        self.require_room(model)
        layout = _Layout(model, self.lanes)
        index_bits = max(self.features.bit_length(), 10)
        words = [bias % 2**32 for bias in layout.biases] + list(layout.words(index_bits))
        image = b"".join(
            [
                _SIZES.pack(VERSION, *astuple(self)),
                _LOADED.pack(model.hash, layout.n_codes - 1, len(layout.biases) - 1),
                _SHAPE.pack(
                    len(words) - 1, layout.slices - 1, layout.rows, layout.bits, layout.steps
                ),
                *(word.to_bytes((2 * index_bits + 19) // 8, "little") for word in words),
                *layout.tables(),
            ]
        )
        return bytes([Command.LOAD]) + image + zlib.crc32(image).to_bytes(4, "little")


@dataclass(frozen=True)
class CoreInfo:
    core: InferenceCore
    hash: int  # of the loaded model; this and the next two are 0 if there is none
    n_codes: int
    n_classes: int


def predict_packets(model: Model, X: Any) -> list[bytes]:
    """One packet for each raw row. For a model with no encoder, it is the row after a zero byte."""
    return packets_of_converted(model, model.inputs.convert(X))


def packets_of_converted(model: Model, X: NDArray[Any]) -> list[bytes]:
    return [bytes([Command.PREDICT]) + codes.tobytes() for codes in model.encoder.encode(X).T]


def read_reply(reply: bytes) -> bytes:
    """What follows the status, which must be OK."""
    require(reply, "the core's reply is empty")
    if reply[0] != Status.OK:
        faults = {int(status): text for status, text in _FAULTS.items()}
        raise EdgefernsError(f"the core {faults.get(reply[0], f'gave status {reply[0]}')}")
    return reply[1:]


def read_answer(reply: bytes) -> tuple[int, NDArray[np.int32]]:
    """The class's index, and the scores. A value or an anomaly score is the second of two."""
    body = read_reply(reply)
    require(len(body) >= 10 and len(body) % 4 == 2, "the core's answer has the wrong length")
    return int.from_bytes(body[:2], "little"), np.frombuffer(body, "<i4", offset=2)


def read_info(reply: bytes) -> CoreInfo:
    body = read_reply(reply)
    known = len(body) == _SIZES.size + _LOADED.size and body[0] == VERSION
    require(known, "the core is of another version")
    model_hash, last_code, last_class = _LOADED.unpack_from(body, _SIZES.size)
    core = InferenceCore(*_SIZES.unpack_from(body)[1:])
    loaded = last_class > 0
    return CoreInfo(core, model_hash, last_code + loaded, last_class + loaded)


class _Layout:
    """The model as one group, with a column for every class: all that the core knows.

    A single column is the second of two classes, of which the first always scores 0.
    """

    def __init__(self, model: Model, lanes: int) -> None:
        require_buildable(model)
        self._groups, self._lanes = model.layer.groups, lanes
        self._shift = min(group.shift for group in self._groups)
        self.n_codes = model.encoder.n_codes(model.inputs)
        self.biases = [0] * (model.head.n_columns == 1) + model.layer.bias.tolist()
        self.steps = max(group.bits + group.shift for group in self._groups)
        self.bits = self.steps - self._shift
        self.rows = 2 ** max(group.depth for group in self._groups)
        self.slices = -(-len(self.biases) * self.bits // lanes)

    def needs(self) -> dict[str, int]:
        ferns, words = sum(group.n_ferns for group in self._groups), len(self.biases)
        for group in self._groups:
            terms, negative = (group.signs != 0).sum(axis=2), (group.signs < 0).sum(axis=2)
            words += int(np.maximum(-(-terms // 2), negative).clip(min=1).sum())
        table_bytes = ferns * self.rows * self.slices * self._lanes // 8 + _CHECKSUM_BYTES
        return {
            "features": self.n_codes,
            "nodes": max(words, 4),
            "ferns": ferns,
            "row_bits": len(self.biases) * self.bits,
            "table_kib": -(-table_bytes // 1024),
        }

    def words(self, index_bits: int) -> Iterator[int]:
        for group in self._groups:
            nodes = group_nodes(group)
            for fern in range(0, len(nodes), group.depth):
                for level in reversed(range(group.depth)):
                    *parts, final = _node_words(*nodes[fern + level], index_bits)
                    yield from parts
                    yield final | (3 if level == 0 else 1) << 2 * index_bits + 10

    def tables(self) -> Iterator[bytes]:
        for group in self._groups:
            ferns, rows, columns = group.tables.shape
            entries = np.zeros((ferns, self.rows, len(self.biases)), np.uint32)
            entries[:, :rows, -columns:] = group.tables
            entries <<= group.shift - self._shift
            bits = entries[..., None] >> np.arange(self.bits, dtype=np.uint32)[::-1] & 1
            padded = np.zeros((ferns, self.rows, self.slices * self._lanes), np.uint8)
            padded[..., : bits[0, 0].size] = bits.reshape(ferns, self.rows, -1)
            slices = padded.reshape(ferns, self.rows, self.slices, -1).swapaxes(1, 2)
            yield np.packbits(slices, bitorder="little").tobytes()


def _node_words(terms: list[tuple[int, int]], threshold: int, index_bits: int) -> list[int]:
    """Only a word's second operand can be subtracted. Operand 0 is a zero; code n is n + 1."""
    added = [code + 1 for sign, code in terms if sign > 0]
    subtracted = [code + 1 for sign, code in terms if sign < 0]
    count = max(-(-len(terms) // 2), len(subtracted), 1)
    firsts, seconds = added[:count], subtracted + added[count:]
    least = min(max(threshold + 1 + 255 * len(subtracted), 0), 511 * count)
    words = []
    for index, first, second in zip_longest(range(count), firsts, seconds, fillvalue=0):
        constant = least // count + (index < least % count)
        flags = constant | (index < len(subtracted)) << 9
        words.append(first | second << index_bits | flags << 2 * index_bits)
    return words
