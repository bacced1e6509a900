"""The page's pictures, as data URLs. Users' text stays out of them: the page's tables hold it."""

import base64
import io
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.typing import NDArray

from edgeferns.report.quality import Quality
from edgeferns.report.rows import spread
from edgeferns.report.sweep import Sweep

_GREEN, _ORANGE, _GREY = "#1d6b45", "#c2570c", "#8a928d"
_MOST_DOTS = 1000


def sweep_chart(sweep: Sweep, flash: int, own: Quality) -> str:
    """The reported model is a point only if it was judged on the sweep's test rows."""
    trained = [(point.flash, point.quality) for point in sweep.points if point.quality]
    trained.sort(key=lambda pair: pair[0])
    figure = trained[0][1]
    axes = _axes("flash, KiB", figure.name)
    sizes, values = [size / 1024 for size, _ in trained], [each.value for _, each in trained]
    axes.plot(sizes, values, "o-", color=_GREEN, label="new models")
    if sweep.split:
        axes.axvline(flash / 1024, color=_ORANGE, linestyle=":", label="this model's size")
    else:
        axes.plot(flash / 1024, own.value, "D", color=_ORANGE, label="this model")
    axes.set_xscale("log", base=2)
    low, high = np.log2([min(sizes[0], flash / 1024), max(sizes[-1], flash / 1024)])
    axes.set_xlim(2 ** (low - 0.4), 2 ** (high + 0.4))
    axes.xaxis.set_major_formatter("{x:,g}")
    if figure.is_share:
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(alpha=0.25)
    axes.legend(framealpha=1)
    return _url(axes)


def fit_chart(truth: NDArray[Any], predicted: NDArray[Any]) -> str:
    axes, shown = _axes("true value", "predicted value"), spread(len(truth), _MOST_DOTS)
    axes.plot(truth[shown], predicted[shown], ".", color=_GREEN, alpha=0.45, markeredgewidth=0)
    axes.axline((float(truth[0]),) * 2, slope=1, color=_GREY, linewidth=1)
    return _url(axes)


def score_chart(scores: NDArray[Any], y: NDArray[Any] | None) -> str:
    low = min(int(scores.min()), -1)
    top = min(max(int(scores.max()), 1), -2 * low)  # a sample far off would squeeze all others
    beyond = "; the last bar holds all higher ones" * bool(scores.max() > top)
    axes = _axes(f"anomaly score{beyond}", "share" if y is None else "share of its kind")
    edges, scores = np.linspace(low, top, 50).tolist(), np.minimum(scores, top)
    kinds = {"all": scores} if y is None else {"normal": scores[y > 0], "anomalies": scores[y < 0]}
    for (label, part), color in zip(kinds.items(), (_GREEN, _ORANGE), strict=False):
        if len(part):
            weights = np.full(len(part), 1 / len(part))
            axes.hist(part, edges, weights=weights, color=color, alpha=0.6, label=label)
    axes.axvline(0, color="black", linestyle=":", label="threshold")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(frameon=False)
    return _url(axes)


def heat_map(shares: NDArray[Any], across: str, down: str) -> str:
    axes = _axes(across, down, height=4.2)
    image = axes.imshow(shares, cmap="Greens", vmin=0, interpolation="none")
    axes.figure.colorbar(image)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(7, integer=True, min_n_ticks=1))
    return _url(axes)


def _axes(across: str, down: str, height: float = 3.3) -> Axes:
    axes = Figure(figsize=(5, height), layout="constrained").add_subplot(xlabel=across, ylabel=down)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _url(axes: Any) -> str:
    file = io.BytesIO()
    with rc_context({"svg.hashsalt": "edgeferns"}):  # the same figures give the same page
        axes.figure.savefig(file, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(file.getvalue()).decode()}"
