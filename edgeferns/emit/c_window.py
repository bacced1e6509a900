"""The part of a C header that goes from a window of samples to scores."""

from typing import Any

import numpy as np

from edgeferns.emit.c_layer import layer_parts, render_layer
from edgeferns.emit.templates import render
from edgeferns.model import Model


def window_parts(model: Model) -> list[str]:
    """The files of firmware/ that the code calls."""
    return [*dict.fromkeys([*layer_parts(model.without_window), "encode", "window"])]


def render_window(model: Model, names: dict[str, Any]) -> str:
    """The features, the layer behind them, and NAME_scores. `names` holds the header's prefixes."""
    window, own = model.window, names["own"]
    assert window
    words, dtype = window.words().tolist(), np.dtype(model.inputs.dtype)
    first_feature = 2 * len(window.scales)
    return render(
        "c/window.h",
        **names,
        layer=render_layer(model.without_window, own, f"{own}_score_features", "int16_t"),
        scales=words[:first_feature],
        features=zip(words[first_feature:], model.without_window.feature_names, strict=True),
        settings={
            "length": window.length,
            "n_features": len(window.features),
            "channels": len(model.feature_names),
            "n_scales": len(window.scales),
            "log_size": window.log_size,
            "raw_size": dtype.itemsize,
            "raw_kind": "uif".index(dtype.kind),
            "kinds": hex(sum(1 << statistic for statistic in window.statistics)),
        },
    )
