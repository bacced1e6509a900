"""The `.ferns` container: a JSON document, raw arrays and a checksum. See docs/file-format.md."""

import hashlib
import json
import math
import struct
from dataclasses import field, fields, is_dataclass
from typing import Any

import numpy as np

from edgeferns.errors import require

MAGIC = b"\x89FERNS\r\n"
VERSION = 1
_PREFIX = struct.Struct("<8sIIQ")  # magic, version, bytes of JSON, bytes of the whole file
_DIGEST_BYTES = 32
_ARRAY_TYPES = ("|u1", "|i1", "<u2", "<i2", "<u4", "<i4")


def optional(default: Any) -> Any:
    """A dataclass field that is saved only when it is set, so other models keep their hash."""
    return field(default=default, metadata={"optional": True})


def fields_of(part: Any) -> dict[str, Any]:
    """What is saved of a dataclass."""
    values = {each: getattr(part, each.name) for each in fields(part)}
    return {
        each.name: value
        for each, value in values.items()
        if not (each.metadata and type(value) is type(each.default) and value == each.default)
    }


def pack(document: dict[str, Any]) -> bytes:
    """The document may hold dataclasses and integer arrays, beside what JSON has."""
    payload = bytearray()

    def spell(value: Any) -> dict[str, Any]:
        if is_dataclass(value):
            return fields_of(value)
        stored = value.astype(value.dtype.newbyteorder("<"))
        reference = {"array": stored.dtype.str, "shape": stored.shape, "offset": len(payload)}
        payload.extend(stored.tobytes())
        return reference

    text = json.dumps(document, default=spell, separators=(",", ":")).encode()
    size = _PREFIX.size + len(text) + len(payload) + _DIGEST_BYTES
    body = _PREFIX.pack(MAGIC, VERSION, len(text), size) + text + payload
    return body + hashlib.sha256(body).digest()


def unpack(content: bytes) -> dict[str, Any]:
    require(content, "the file is empty")
    require(MAGIC.startswith(content[: len(MAGIC)]), "this is not a .ferns model file")
    require(len(content) >= _PREFIX.size, "the model file is truncated")
    _, version, text_size, size = _PREFIX.unpack_from(content)
    require(len(content) >= size, f"the model file is truncated: {len(content)} of {size} bytes")
    body, digest = content[:-_DIGEST_BYTES], content[-_DIGEST_BYTES:]
    require(hashlib.sha256(body).digest() == digest, "the model file is damaged: wrong checksum")
    require(version == VERSION, f"the model has format {version}; upgrade edgeferns to read it")
    payload = memoryview(body)[_PREFIX.size + text_size :]

    def fetch(entry: dict[str, Any]) -> Any:
        if "array" not in entry:
            return {key: _tuples(value) for key, value in entry.items()}
        require(entry["array"] in _ARRAY_TYPES, "the model holds an array of an unknown type")
        flat = np.frombuffer(payload, entry["array"], math.prod(entry["shape"]), entry["offset"])
        return flat.reshape(entry["shape"])

    document: dict[str, Any] = json.loads(body[_PREFIX.size :][:text_size], object_hook=fetch)
    return document


def _tuples(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value
