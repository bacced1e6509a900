"""Window features: statistics of a stretch of sensor samples, which the encoder then reads."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.errors import require
from edgeferns.model.encoder import FLOAT_SHIFTS, MAX_FLOAT_OFFSET
from edgeferns.model.inputs import Inputs
from edgeferns.model.window_kernel import Statistic, compute_features

MAX_LENGTH = 4096
MAX_CHANNELS = 64
MAX_HOP = 2**24
INTEGER_SHIFTS = range(-14, 32)
MAX_INTEGER_OFFSET = 2**31 - 2**15


@dataclass(frozen=True)
class Scale:
    """How a channel becomes 16-bit levels: floor(x / 2**shift) - offset, saturated.

    For integers, a negative shift applies last: (x - offset) * 2**-shift.
    """

    column: int
    shift: int
    offset: int


@dataclass(frozen=True, order=True)
class Feature:
    """A statistic of one scale's levels.

    A band spans the bins `first` to `last`. A correlation is with the scale `first`, `last`
    samples later.
    """

    scale: int
    statistic: int
    first: int = 0
    last: int = 0

    @property
    def scales(self) -> tuple[int, ...]:
        """Those that it reads."""
        paired = self.statistic == Statistic.CORRELATION
        return (self.scale, self.first) if paired else (self.scale,)


@dataclass(frozen=True)
class Window:
    """Features of `length` samples. In a stream, a window starts every `hop` samples."""

    length: int
    hop: int
    scales: tuple[Scale, ...]
    features: tuple[Feature, ...]  # sorted, so that C reads and transforms a channel once

    @classmethod
    def from_document(cls, length: int, hop: int, scales: Any, features: Any) -> "Window":
        return cls(
            length, hop, tuple(Scale(**s) for s in scales), tuple(Feature(**f) for f in features)
        )

    @classmethod
    def from_words(cls, length: int, hop: int, n_scales: int, words: NDArray[Any]) -> "Window":
        """The reverse of `words`."""
        pairs = words[: 2 * n_scales].astype(np.int32).reshape(-1, 2).tolist()
        scales = (Scale(word & 255, (word >> 8) - 128, offset) for offset, word in pairs)
        rest = words[2 * n_scales :].tolist()
        features = (Feature(w >> 4 & 63, w & 15, w >> 10 & 2047, w >> 21) for w in rest)
        return cls(length, hop, tuple(scales), tuple(features))

    @property
    def log_size(self) -> int:
        """The spectrum is that of the window padded to 2**log_size samples."""
        return (self.length - 1).bit_length()

    @property
    def statistics(self) -> frozenset[Statistic]:
        return frozenset(Statistic(feature.statistic) for feature in self.features)

    @property
    def work_size(self) -> int:
        """The 16-bit values of scratch that the C code needs."""
        return self.length + (max(self.statistics) >= Statistic.CORRELATION) * 2**self.log_size

    def compute(self, X: NDArray[Any]) -> NDArray[np.int16]:
        """Turn converted inputs (rows, time * channels) into features (rows, features)."""
        out = np.empty((len(X), len(self.features)), np.int16)
        windows = X.reshape(len(X), self.length, X.shape[1] // self.length)
        compute_features(windows, *self._arrays, self.log_size, out)
        return out

    @cached_property
    def _arrays(self) -> tuple[NDArray[np.int64], ...]:
        return tuple(
            np.array(list(map(astuple, p)), np.int64) for p in (self.scales, self.features)
        )

    def words(self) -> NDArray[np.uint32]:
        """The `scales` and then the `features` of a `ferns_window_t`."""
        scales = [(s.offset % 2**32, s.column | (s.shift + 128) << 8) for s in self.scales]
        features = [
            f.statistic | f.scale << 4 | f.first << 10 | f.last << 21 for f in self.features
        ]
        return np.append(scales, features).astype(np.uint32)

    def outputs(self, inputs: Inputs) -> Inputs:
        """The features, as the columns that the encoder reads."""
        names = [self._name(feature, inputs.names) for feature in self.features]
        if len(set(names)) < len(names):  # channels can be named so that two descriptions coincide
            names = [f"{name} ({index})" for index, name in enumerate(names)]
        return Inputs("int16", tuple(names))

    def _name(self, feature: Feature, channels: Sequence[str]) -> str:
        read = " and ".join(channels[self.scales[scale].column] for scale in feature.scales)
        name = f"{read}: {Statistic(feature.statistic).name.lower()}"
        if feature.statistic == Statistic.BAND:
            return f"{name} {feature.first}-{feature.last} of {2**self.log_size}"
        return f"{name} at lag {feature.last}" if feature.last else name

    def keeping(self, positions: Iterable[int]) -> "Window":
        """The window with only these features, and only the channels that they read."""
        kept = [self.features[position] for position in sorted(positions)]
        used = sorted({scale for feature in kept for scale in feature.scales})
        features = []
        for feature in kept:
            scale, *partner = map(used.index, feature.scales)
            features.append(replace(feature, scale=scale, first=(*partner, feature.first)[0]))
        return replace(self, scales=tuple(self.scales[s] for s in used), features=tuple(features))

    def validate(self, inputs: Inputs) -> None:
        parts = (*self.scales, *self.features)
        numbers = [self.length, self.hop, *(n for part in parts for n in vars(part).values())]
        require(all(isinstance(n, int) for n in numbers), "a window setting is no whole number")
        require(inputs.shape == (self.length, len(inputs.names)), "the inputs are no such window")
        require(not inputs.categories, "a window cannot hold categories")
        check_window(self.length, len(inputs.names), self.hop)
        columns = [scale.column for scale in self.scales]
        require(len(set(columns)) == len(columns), "a window has two scales for one channel")
        floats = inputs.dtype == "float32"
        for scale in self.scales:
            require(0 <= scale.column < len(inputs.names), "a window reads a missing channel")
            require(
                scale.shift in (FLOAT_SHIFTS if floats else INTEGER_SHIFTS)
                and abs(scale.offset) <= (MAX_FLOAT_OFFSET if floats else MAX_INTEGER_OFFSET),
                "a channel's scale is out of range",
            )
        require(self.features, "a window needs features")
        require(list(self.features) == sorted(set(self.features)), "window features out of order")
        for feature in self.features:
            require(self._is_possible(feature), "a window feature is out of range")

    def _is_possible(self, feature: Feature) -> bool:
        if not all(0 <= scale < len(self.scales) for scale in feature.scales):
            return False
        if feature.statistic == Statistic.BAND:
            return 0 < feature.first <= feature.last < 2**self.log_size // 2
        if feature.statistic == Statistic.CORRELATION:
            return 0 <= feature.last <= (self.length - 1) // 2
        return 0 <= feature.statistic < len(Statistic) and feature.first == feature.last == 0


def check_window(length: int, channels: int, hop: int) -> None:
    require(
        2 <= length <= MAX_LENGTH,
        f"the window's length is {length:,}; it must be from 2 to {MAX_LENGTH:,} samples",
    )
    require(
        1 <= channels <= MAX_CHANNELS,
        f"a window has {channels:,} channels; it must have from 1 to {MAX_CHANNELS} "
        "(the axes are windows, time, channels)",
    )
    require(1 <= hop <= MAX_HOP, f"the hop is {hop:,}; it must be from 1 to {MAX_HOP:,} samples")
