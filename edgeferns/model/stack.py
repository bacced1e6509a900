"""Fern networks: layers that sweep over an image of codes, pool, and encode their sums again."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import NDArray

from edgeferns.errors import require
from edgeferns.model.encoder import Encoder
from edgeferns.model.ferns import MAX_SCORE, Group, Layer
from edgeferns.model.inputs import Inputs
from edgeferns.model.sweep import Sweep

MAX_WINDOW = 65_535  # bytes of codes that a layer keeps in C, whose nodes hold 16-bit offsets
_VALUES_AT_A_TIME = 2**21

Size = tuple[int, int, int]  # channels, height, width


@dataclass(frozen=True, eq=False)
class Hidden:
    """A layer before the last. Its encoder turns each cell's sums into a pixel of codes."""

    sweep: Sweep
    group: Group
    encoder: Encoder

    def __post_init__(self) -> None:
        encoder = self.encoder
        require(
            encoder.linear and encoder == Encoder(encoder.linear), "a hidden code is not linear"
        )
        encoder.validate(Inputs("int32", tuple(map(str, range(self.group.columns)))))
        require(
            _unbiased(self.group).reach * int(self.sweep.areas.max()) <= MAX_SCORE,
            "sums could overflow",
        )

    def apply(self, image: NDArray[np.uint8]) -> NDArray[np.uint8]:
        return encode_image(self.encoder, cell_sums(self.sweep, self.group, image))


@dataclass(frozen=True, eq=False)
class Stack:
    """What makes a model a network: the hidden layers, and the sweep of the model's own layer.

    That layer has one group, with an equal share of its ferns for each cell. So a linear
    classifier after pooling is already in the tables, and the scores are one sum over all cells.
    """

    hidden: tuple[Hidden, ...]
    sweep: Sweep

    @classmethod
    def from_document(cls, hidden: Any, sweep: Any) -> "Stack":
        layers = tuple(
            Hidden(Sweep(**h["sweep"]), Group(**h["group"]), Encoder.from_document(**h["encoder"]))
            for h in hidden
        )
        return cls(layers, Sweep(**sweep))

    def stages(self, inputs: Inputs, encoder: Encoder, layer: Layer) -> list["Stage"]:
        _, height, width = image_size(inputs)
        stages = []
        for hidden in self.hidden:
            stages.append(Stage(encoder, height, width, hidden.sweep, hidden.group))
            encoder, height, width = (
                hidden.encoder,
                len(hidden.sweep.rows),
                len(hidden.sweep.columns),
            )
        shares = len(self.sweep.areas)
        return [*stages, Stage(encoder, height, width, self.sweep, layer.groups[0], shares)]

    def validate(self, inputs: Inputs, encoder: Encoder, layer: Layer) -> None:
        require(image_size(inputs)[0] == len(inputs.names), "a network's channels come first")
        require(
            encoder.linear and encoder == Encoder(encoder.linear), "a network's codes are linear"
        )
        require(len(layer.groups) == 1, "a network's last layer has one group")
        for stage in self.stages(inputs, encoder, layer):
            require(not stage.group.sparse, "a network's tables are dense")
            require(len(stage.sweep.pads) == len(stage.encoder.linear), "the layers do not match")
            require(stage.group.terms.max() < len(stage.sweep.taps), "a node reads a missing code")
            require(
                stage.window_bytes <= MAX_WINDOW,
                f"a layer reads {stage.window_bytes:,} codes at once; the limit is {MAX_WINDOW:,}",
            )
        areas = self.sweep.areas
        require(layer.groups[0].n_ferns % len(areas) == 0, "the cells have unequal ferns")
        most = _unbiased(layer.groups[0]).reach * int(areas.max())
        require(most + layer.reach <= MAX_SCORE, "the scores could overflow")

    def sums(
        self, X: NDArray[Any], inputs: Inputs, encoder: Encoder, layer: Layer, n_jobs: int | None
    ) -> NDArray[np.int32]:
        """From converted inputs (samples, values) to the last layer's sums (samples, columns)."""
        shares = _shares(layer.groups[0], len(self.sweep.areas))
        sums = np.tile(layer.bias, (len(X), 1))

        def add(part: slice) -> None:
            image = encode_image(encoder, pixels_of(X[part], inputs))
            for hidden in self.hidden:
                image = hidden.apply(image)
            codes = self.sweep.read(image, self.sweep.pads)
            cells = np.split(codes, np.cumsum(self.sweep.areas)[:-1], axis=1)
            for share, cell in zip(shares, cells, strict=True):
                sums[part] += _sums(share, cell).sum(axis=0, dtype=np.int32)

        largest = max(stage.values for stage in self.stages(inputs, encoder, layer))
        count = max(_VALUES_AT_A_TIME // largest, 1)
        parts = [slice(start, start + count) for start in range(0, len(X), count)]
        with ThreadPoolExecutor(effective_n_jobs(n_jobs)) as threads:
            list((threads.map if len(parts) > 1 else map)(add, parts))
        return sums


@dataclass(frozen=True)
class Stage:
    """One layer of a network, with the encoder and the size of the image that it reads."""

    encoder: Encoder
    height: int
    width: int
    sweep: Sweep
    group: Group
    shares: int = 1  # into which the ferns are divided, if each cell has its own

    @property
    def row_bytes(self) -> int:
        return self.sweep.row_bytes(self.width)

    @property
    def window_bytes(self) -> int:
        """The rows of codes that C keeps."""
        return self.sweep.span * self.row_bytes

    @property
    def values(self) -> int:
        """What Python holds for one sample."""
        return int(self.sweep.areas.sum()) * max(len(self.sweep.taps), 4 * self.group.columns)


def image_size(inputs: Inputs) -> Size:
    require(len(inputs.shape) <= 3, "a network takes features, signals or images")
    channels, height, width, *_ = (*(inputs.shape or (inputs.size,)), 1, 1)
    return channels, height, width


def pixels_of(X: NDArray[Any], inputs: Inputs) -> NDArray[Any]:
    """Converted inputs as (height, width, samples, channels)."""
    return X.reshape(len(X), *image_size(inputs)).transpose(2, 3, 0, 1)


def encode_image(encoder: Encoder, pixels: NDArray[Any]) -> NDArray[np.uint8]:
    codes = encoder.encode(np.ascontiguousarray(pixels).reshape(-1, pixels.shape[-1]))
    return codes.reshape(-1, *pixels.shape[:-1])


def cell_sums(sweep: Sweep, group: Group, image: NDArray[np.uint8]) -> NDArray[np.int32]:
    """(cells down, cells across, samples, columns): the next image's pixels, not yet encoded."""
    pooled = sweep.pool(_sums(_unbiased(group), sweep.read(image, sweep.pads)))
    return pooled.reshape(len(sweep.rows), len(sweep.columns), *pooled.shape[1:])


def _sums(layer: Layer, codes: NDArray[np.uint8]) -> NDArray[np.int32]:
    """From (taps, positions, samples) to (positions, samples, columns)."""
    return layer.sums(np.ascontiguousarray(codes).reshape(len(codes), -1)).reshape(
        *codes.shape[1:], -1
    )


def _unbiased(group: Group) -> Layer:
    return Layer((group,), np.zeros(group.columns, np.int32))


@lru_cache(maxsize=4)
def _shares(group: Group, count: int) -> list[Layer]:
    arrays = ("terms", "signs", "thresholds", "tables")
    parts = zip(*(np.split(getattr(group, name), count) for name in arrays), strict=True)
    return [_unbiased(replace(group, **dict(zip(arrays, part, strict=True)))) for part in parts]
