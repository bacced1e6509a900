"""Results as Markdown tables and as a chart."""

from collections.abc import Sequence
from pathlib import Path

from benchmarks.result import Result

_LINES = {
    "edgeferns": ("edgeferns", "#1b7837", "o-"),
    "emlearn": ("emlearn trees", "#2166ac", "s-"),
    "catboost": ("CatBoost at an ideal size, no code", "#b35806", "^--"),
}
_CHART_COLUMNS = 5


def tables(results: Sequence[Result]) -> str:
    """Accuracy for every tool and budget, then the costs at the budget nearest 8 KiB."""
    names = list(dict.fromkeys(result.data for result in results))
    found = {(r.data, r.tool, r.budget): r for r in results}
    keys = list(dict.fromkeys((r.tool, r.budget) for r in results))
    accuracy = [["data", *(f"{tool} {size / 1024:g}k" if size else tool for tool, size in keys)]]
    for name in names:
        accuracy.append([name, *(f"{100 * found[name, *key].accuracy:.1f}" for key in keys)])

    typical = min((size for _, size in keys), key=lambda size: abs(size - 8192))
    costs = [["data", "tool", "flash", "instructions", "RAM", "fit seconds"]]
    for r in results:
        if r.budget in (typical, 0) and r.fit_seconds is not None:
            counts = (f"{n:,}" if n is not None else "" for n in (r.flash, r.instructions, r.ram))
            costs.append([r.data, r.tool, *counts, f"{r.fit_seconds:.1f}"])
    return f"{markdown(accuracy)}\n\n{markdown(costs)}\n"


def markdown(rows: Sequence[Sequence[object]]) -> str:
    lines = (rows[0], ["---"] * len(rows[0]), *rows[1:])
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def draw(results: Sequence[Result], path: Path) -> None:
    from matplotlib.figure import Figure

    names = list(dict.fromkeys(result.data for result in results))
    columns, rows = min(len(names), _CHART_COLUMNS), -(-len(names) // _CHART_COLUMNS)
    figure = Figure(figsize=(max(7, 2.6 * columns), 2.6 * rows + 0.5), layout="constrained")
    for index, name in enumerate(names):
        axes = figure.add_subplot(rows, columns, index + 1, title=name)
        for tool, (label, colour, style) in _LINES.items():
            points = [
                (r.budget / 1024, 100 * r.accuracy)
                for r in results
                if (r.data, r.tool) == (name, tool)
            ]
            if points:
                axes.plot(
                    *zip(*sorted(points), strict=True),
                    style,
                    color=colour,
                    label=label,
                    markersize=4,
                )
        axes.set_xscale("log", base=2)
        axes.set_xticks([2, 8, 32, 128], ["2", "8", "32", "128"])
        axes.grid(alpha=0.3)
        axes.spines[["top", "right"]].set_visible(False)
    figure.supxlabel("flash budget on Cortex-M0+, KiB", fontsize="medium")
    figure.supylabel("test accuracy, %", fontsize="medium")
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(path, dpi=110)
