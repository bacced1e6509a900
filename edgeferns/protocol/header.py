"""How a blob starts: the sizes that say what follows, and what a board needs to run it."""

import struct
from typing import NamedTuple

import numpy as np

from edgeferns.errors import require
from edgeferns.model.inputs import INPUT_TYPES

MAGIC = b"FRN"
NEWEST_FORMAT = 2
KINDS = ("class", "value", "anomaly")  # of head
HEADER = struct.Struct("<3sBIIHHHHHBBBBBB")
WINDOW = struct.Struct("<IHHBBBx")
HEADER_BYTES = HEADER.size + WINDOW.size  # enough for `header_of`; no blob is shorter


class WindowSizes(NamedTuple):
    hop: int
    length: int
    features: int
    channels: int
    scales: int
    log_size: int


class Header(NamedTuple):
    magic: bytes
    format: int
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
    head: int
    window: WindowSizes | None

    @property
    def dtype(self) -> str:
        return INPUT_TYPES[self.input]

    @property
    def channels(self) -> int:
        return self.linear + self.borders + self.maps

    @property
    def notes_at(self) -> int:
        window = self.window
        return HEADER_BYTES + 8 * window.scales + 4 * window.features if window else HEADER.size

    @property
    def scratch_bytes(self) -> int:
        window = self.window
        lines = 2 * (window.length + 2**window.log_size + window.features) + 1 if window else 0
        return (8 * (self.classes + 1) + self.channels + lines + 3) // 4 * 4

    @property
    def working_bytes(self) -> int:
        """What the firmware needs beside the blob: its scratch, and a sample with its label."""
        return self.scratch_bytes + self.features * np.dtype(self.dtype).itemsize + 1


def header_of(blob: bytes) -> Header:
    require(blob[:3] == MAGIC and len(blob) >= HEADER_BYTES, "this is not a model blob")
    require(
        1 <= blob[3] <= NEWEST_FORMAT,
        f"the blob has format {blob[3]}; upgrade edgeferns to read it",
    )
    *fields, windowed = HEADER.unpack_from(blob)
    window = WindowSizes(*WINDOW.unpack_from(blob, HEADER.size)) if windowed else None
    header = Header._make([*fields, window])
    require(header.input < len(INPUT_TYPES) and header.head < len(KINDS), "the blob is malformed")
    return header
