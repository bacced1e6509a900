"""What a blob tells the host and not the firmware: names, labels and the probability scale."""

import json
import re
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

from edgeferns.model import ClassHead, Inputs, Model, Source
from edgeferns.model.inputs import MAX_FEATURES


@dataclass(frozen=True)
class Notes:
    inputs: Inputs
    head: ClassHead
    source: Source

    @classmethod
    def of(cls, model: Model) -> Self:
        return cls(model.inputs, model.class_head, model.source)

    @classmethod
    def brief(cls, model: Model) -> Self:
        """Without the features' names, which then go by position."""
        inputs = cls.made_up(model.inputs.dtype, len(model.feature_names), 2).inputs
        return cls(replace(inputs, categories=model.inputs.categories), model.class_head, Source())

    @classmethod
    def made_up(cls, dtype: str, n_features: int, n_classes: int) -> Self:
        names = tuple(f"x{index}" for index in range(n_features))
        return cls(
            Inputs(dtype, names, named=False), ClassHead(tuple(range(n_classes)), 0.01), Source()
        )

    def pack(self) -> bytes:
        inputs, head, source = self.inputs, self.head, self.source
        parts = [_runs(inputs.names), inputs.named, list(inputs.categories.items())]
        parts += [head.labels, head.scale, _runs(source.columns), source.target]
        return zlib.compress(json.dumps(parts, separators=(",", ":")).encode(), 9, wbits=-15)

    @classmethod
    def unpack(cls, packed: bytes, dtype: str) -> Self:
        text = zlib.decompress(packed, wbits=-15)
        names, named, categories, labels, scale, columns, target = json.loads(text)
        categories = {column: tuple(values) for column, values in categories}
        inputs = Inputs(dtype, tuple(_names(names)), categories, named)
        return cls(inputs, ClassHead(tuple(labels), scale), Source(tuple(_names(columns)), target))


def schema_hash(inputs: Inputs) -> int:
    described = [inputs.dtype, inputs.names, sorted(inputs.categories.items())]
    return zlib.crc32(json.dumps(described).encode())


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
