"""Push a log through a header's streaming call, and compare its answers with Python's."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from edgeferns.measure.chip import INPUT, OUTPUT, Chip
from edgeferns.model import Model

_PUSH_SCORES = 3  # an entry of measure/chip.c.j2


class Stream:
    """Some of the samples, end to end, and the windows that a stream of them must answer."""

    def __init__(self, model: Model, samples: NDArray[Any], most_windows: int) -> None:
        window = model.window
        assert window
        needed = window.length + window.hop * (most_windows - 1)
        spread = samples[:: max(1, len(samples) * window.length // needed)]
        self._log = spread.reshape(-1, len(model.feature_names))[:needed]
        views = sliding_window_view(self._log, window.length, axis=0)[:: window.hop]
        self.scores = model.scores(views.transpose(0, 2, 1))
        self._ends = np.arange(window.length - 1, len(self._log), window.hop)

    def save(self, folder: Path) -> None:
        """For measure/host.c.j2."""
        self._log.tofile(folder / "log.bin")

    def equals_host(self, folder: Path, predictions: NDArray[Any]) -> bool:
        expected = np.column_stack([self._ends, self.scores, predictions])
        return np.array_equal(np.fromfile(folder / "pushed.bin", np.int32), expected.ravel())

    def equals_chip(self, chip: Chip) -> bool:
        answers = []
        for time, sample in enumerate(self._log):
            chip.write(INPUT, sample)
            if chip.call(_PUSH_SCORES, INPUT, OUTPUT):
                answers.append([time, *chip.read_words(OUTPUT, self.scores.shape[1])])
        return np.array_equal(answers, np.column_stack([self._ends, self.scores]))
