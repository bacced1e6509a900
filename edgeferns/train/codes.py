"""Training data as 8-bit codes, one channel a feature, with each channel's rows side by side."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.model import Encoder, Inputs
from edgeferns.model.encoder import Channel
from edgeferns.model.encoder_fit import propose_channels
from edgeferns.train.task import Task

_VALUES_AT_A_TIME = 2**22


def one_channel_each(task: Task, linear: bool) -> Encoder:
    """Borders for the features that a linear code would flatten, unless `linear` is wanted."""
    if not task.needs_encoder:
        return Encoder()
    proposed = propose_channels(task.X, task.y, task.weights, task.categorical)
    numbers = (proposed.linear, proposed.borders) if linear else (proposed.borders, proposed.linear)
    chosen: dict[int, Channel] = {}
    for channel in (*numbers[0], *numbers[1], *proposed.categories):
        chosen.setdefault(channel.column, channel)
    return Encoder.of(channel for _, channel in sorted(chosen.items()))


@contextmanager
def coded(X: Any, inputs: Inputs, encoder: Encoder, on_disk: bool) -> Iterator[NDArray[np.uint8]]:
    """The codes (channels, rows) of raw X, made in one pass over it."""
    plain = isinstance(X, np.ndarray) and X.dtype == np.uint8 and not encoder.channels
    if plain and X.flags.f_contiguous:
        yield X.T
        return
    shape, step = (encoder.n_codes(inputs), len(X)), max(1, _VALUES_AT_A_TIME // X.shape[1])
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        codes = _in_file(Path(folder, "codes"), shape) if on_disk else np.empty(shape, np.uint8)
        for start in range(0, len(X), step):
            rows = getattr(X, "iloc", X)[start : start + step]
            codes[:, start : start + step] = encoder.encode(inputs.convert(rows))
        yield codes


def _in_file(path: Path, shape: tuple[int, int]) -> NDArray[np.uint8]:
    # Written out first: a full disk is then an OSError, where a mapped hole would be a crash.
    with path.open("wb") as file:
        for _ in range(shape[0]):
            file.write(bytes(shape[1]))
    return np.asarray(np.memmap(path, np.uint8, "r+", shape=shape))
