"""A frame: a zero, then COBS(sequence number, command or status, payload, CRC-32), then a zero."""

import zlib
from typing import NamedTuple

from cobs import cobs

OVERHEAD = 9  # bytes on the line beside the payload


class Frame(NamedTuple):
    sequence: int
    kind: int  # a command, or a status
    payload: bytes = b""


def encode(frame: Frame) -> bytes:
    """With a zero at each end, losing one of them does not merge two frames."""
    body = bytes(frame[:2]) + frame.payload
    return b"\0" + bytes(cobs.encode(body + _crc(body))) + b"\0"


def decode(chunk: bytes) -> Frame | None:
    """The frame that stood between two zeros, or None if it is damaged."""
    try:
        whole = cobs.decode(chunk)
    except cobs.DecodeError:
        return None
    body = whole[:-4]
    return Frame(body[0], body[1], body[2:]) if len(body) > 1 and whole[-4:] == _crc(body) else None


def _crc(body: bytes) -> bytes:
    return zlib.crc32(body).to_bytes(4, "little")
