"""Hold a header's streaming call against Python's scores of the same windows."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from edgeferns.model import Model


def stream_of(model: Model, samples: NDArray[Any], most_windows: int) -> tuple[NDArray[Any], ...]:
    """Rows spread over `samples`, end to end (time, channels), and the windows in that stream."""
    window = model.window
    assert window
    needed = window.length + window.hop * (most_windows - 1)
    chosen = samples[:: max(1, samples.shape[0] * window.length // needed)]
    stream = chosen.reshape(-1, len(model.feature_names))[:needed]
    windows = sliding_window_view(stream, window.length, axis=0)[:: window.hop]
    return stream, model.inputs.convert(windows.transpose(0, 2, 1))
