"""What a blob tells the host and not the firmware: names, labels and the probability scale."""

import json
import re
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from edgeferns.model import AnomalyHead, ClassHead, Head, Inputs, Model, Source, ValueHead, Window
from edgeferns.model.file import fields_of
from edgeferns.model.head import HEADS
from edgeferns.model.inputs import MAX_FEATURES
from edgeferns.protocol.header import Header


@dataclass(frozen=True)
class Notes:
    inputs: Inputs
    head: Head
    source: Source
    window: Window | None = None  # the blob holds it for the firmware, so `pack` leaves it out

    @classmethod
    def of(cls, model: Model) -> Self:
        return cls(model.inputs, model.head, model.source, model.window)

    @classmethod
    def brief(cls, model: Model) -> Self:
        """Without the features' names, which then go by position."""
        names = _numbered(len(model.feature_names))
        return cls(replace(model.inputs, names=names, named=False), model.head, Source())

    @classmethod
    def made_up(cls, header: Header) -> Self:
        """For a blob without notes. A regressor then gives its bare score."""
        shape = (header.window.length, header.window.channels) if header.window else ()
        names = _numbered(shape[-1] if shape else header.features)
        head: Head = (
            (ValueHead(1, 0, 0, 0), AnomalyHead(0.01))[header.head - 1]
            if header.head
            else ClassHead(tuple(range(header.classes)), 0.01)
        )
        return cls(Inputs(header.dtype, names, named=False, shape=shape), head, Source())

    def pack(self) -> bytes:
        inputs, head, source = self.inputs, self.head, self.source
        parts = [_runs(inputs.names), inputs.named, list(inputs.categories.items())]
        parts += (
            [head.labels, head.scale] if isinstance(head, ClassHead) else [head.kind, asdict(head)]
        )
        more: dict[str, Any] = fields_of(source) | ({"shape": inputs.shape} if inputs.shape else {})
        parts += [_runs(more.pop("columns")), more.pop("target"), *[more] * bool(more)]
        return zlib.compress(json.dumps(parts, separators=(",", ":")).encode(), 9, wbits=-15)

    @classmethod
    def unpack(cls, packed: bytes, dtype: str) -> Self:
        text = zlib.decompress(packed, wbits=-15)
        names, named, categories, kind, detail, columns, target, *rest = json.loads(text)
        more: dict[str, Any] = {
            k: tuple(v) if isinstance(v, list) else v for k, v in dict(*rest).items()
        }
        categories = {column: tuple(values) for column, values in categories}
        inputs = Inputs(dtype, tuple(_names(names)), categories, named, shape=more.pop("shape", ()))
        head = HEADS[kind](**detail) if isinstance(kind, str) else ClassHead(tuple(kind), detail)
        return cls(inputs, head, Source(tuple(_names(columns)), target, **more))


def schema_hash(inputs: Inputs) -> int:
    described = [inputs.dtype, inputs.names, sorted(inputs.categories.items()), *inputs.shape]
    return zlib.crc32(json.dumps(described).encode())


def _numbered(count: int) -> tuple[str, ...]:
    return tuple(f"x{index}" for index in range(count))


def _runs(names: Iterable[str]) -> list[Any]:
    """pixel0 to pixel783 become ["pixel", 0, 784], which deflate alone would keep at 1.4 KiB."""
    runs: list[Any] = []
    for name in names:
        last = runs[-1] if runs else None
        if isinstance(last, list) and name == f"{last[0]}{last[2]}":
            last[2] += 1
        elif numbered := re.fullmatch(r"(.*?)([01])", name):
            runs.append([numbered[1], int(numbered[2]), int(numbered[2]) + 1])
        else:
            runs.append(name)
    return runs


def _names(runs: list[Any]) -> Iterator[str]:
    for run in runs:
        if isinstance(run, str):
            yield run
        else:
            yield from (f"{run[0]}{number}" for number in range(*run[1:])[: 2 * MAX_FEATURES])
