"""Results go to standard output; notes and progress go to standard error."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

import typer

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from edgeferns.data import Dataset
    from edgeferns.emit.verilog import Ports
    from edgeferns.measure import Verdict
    from edgeferns.model import Model


def show(name: str, value: object) -> None:
    typer.echo(f"{name:<13} {printable(value)}")


@cache  # a file that is read twice gives each note once
def note(text: str) -> None:
    typer.echo(f"note: {printable(text)}", err=True)


def printable(value: object) -> str:
    """Users' text on one line, with no control characters for the terminal to act on."""
    return "".join(
        c if c.isprintable() else c.encode("unicode_escape").decode() for c in str(value)
    )


def few(items: Sequence[object], limit: int = 12) -> str:
    more = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(map(str, items[:limit])) + more


def show_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    columns = [
        Column(printable(text), justify="right" if i else "left") for i, text in enumerate(header)
    ]
    table = Table(*columns, box=None, pad_edge=False, padding=(0, 0, 0, 2))
    for row in rows:
        table.add_row(*map(printable, row))
    typer.echo(f"\n{title}")
    # Wide enough that no figure is ever cut short; labels are text, not markup.
    Console(width=10**6, markup=False, emoji=False, highlight=False).print(table)


def show_answers(answers: "NDArray[Any]") -> None:
    """One a line: a label, a value as the float32 that it is, or 1 and -1 from a detector."""
    import numpy as np

    distinct, each = np.unique(answers, return_inverse=True)
    exact = distinct.dtype.kind == "f" and (distinct.astype(np.float32) == distinct).all()
    texts = list(map(printable, distinct.astype(np.float32) if exact else distinct.tolist()))
    typer.echo("\n".join(np.array(texts, object)[each]))


def show_dataset(dataset: "Dataset") -> None:
    shape, log = dataset.X.shape, dataset.log
    if len(shape) == 3:
        hop = f", one every {log.hop:,}" if log.hop else ""
        rate = f", at {1 / log.period:.4g} samples a second" if log.period else ""
        show("windows", f"{shape[0]:,} of {shape[1]:,} samples{hop}{rate}")
    else:
        show("rows", f"{shape[0]:,}")
    show("target", _target(dataset))
    names = dataset.channels or list(getattr(dataset.X, "columns", ()))
    show("channels" if len(shape) == 3 else "features", few(names) or shape[-1])
    reasons = [f"{name} ({reason})" for name, reason in dataset.left_out.items()]
    show("left out", few(reasons, 40) or "nothing")
    for text in dataset.notes:
        note(text)


def _target(dataset: "Dataset") -> str:
    import pandas as pd

    name, y = dataset.target or "the names of the files", dataset.y
    if y is None:
        return "none: all the data counts as normal"
    if dataset.goal.normal is not None:
        return f"{name}, of which only {dataset.goal.normal!r} is learned, as normal"
    if dataset.goal.task == "regress":
        return f"{name}, a value from {y.min():g} to {y.max():g}"
    classes = sorted(pd.unique(y).tolist())
    return f"{name}, with {len(classes)} classes: {few(classes)}"


def show_cost(model: "Model", budget: int | None) -> None:
    """What the model takes on a Cortex-M0+, by the cost model."""
    from edgeferns.model.cost import mean_instructions, model_cost

    cost, limit = model_cost(model), f" of {budget:,}" if budget else ""
    show("flash", f"at most {cost.flash:,}{limit} bytes on Cortex-M0+")
    mean = f"{mean_instructions(model):,} on average, " if model.layer.exits else ""
    show("instructions", f"at most {mean}{round(cost.instructions):,} for any answer")


def show_ports(ports: "Ports", name: str, head: str) -> None:
    from edgeferns.model.logic.lut_cost import FAMILIES, circuit_luts

    form = ports.circuit.format
    widths = sorted({field.bits for field in form.fields if field.bits}) or [0]
    sizes = " to ".join(map(str, dict.fromkeys((widths[0], widths[-1]))))
    kind = "fixed-point numbers" if form.inputs.dtype == "float32" else "integers"
    show("input", f"{ports.input_beats} x {ports.input_bits} bits: {kind} of {sizes} bits")
    show("format", f"at the head of {name}.v; InputFormat.of(model).pack(X) converts in Python")
    answer = {"class": "the class", "value": "a zero", "anomaly": "1 for an anomaly"}[head]
    scores = "scores" if head == "class" else "score"
    show("output", f"{ports.output_beats} x {ports.output_bits} bits: {answer}, then the {scores}")
    show("latency", f"{ports.latency} clocks")
    counts = (f"{circuit_luts(ports.circuit, family):,} on {family}" for family in FAMILIES)
    show("LUTs", f"at most {', '.join(counts)}")


def show_verdict(verdict: "Verdict", on: str) -> None:
    chip = {"rv32": "RV32", "avr": "ATmega"}.get(on, on.title())
    place = {"c": "the host", "rtl": "a simulator"}.get(on, f"an emulated {chip}")
    show("ran on", f"{place}, compiled with {verdict.compiler}")
    samples = f"{verdict.rows:,} rows and {verdict.probes} edge cases"
    show(
        "scores", f"equal to Python's on {samples}" if verdict.equal else f"DIFFER among {samples}"
    )
    if verdict.altered:
        note(
            f"{verdict.altered:,} rows lie beyond what the core's input holds, "
            "and both sides scored them as converted"
        )
    if cost := verdict.footprint:
        show("flash", f"{cost.flash:,} bytes")
        show("RAM", f"{cost.ram:,} bytes beside the input")
        show(cost.unit, f"{cost.instructions:,} on average, {cost.most_instructions:,} at most")


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = ("{task.description:<24}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("Preparing", total=1)
        yield lambda stage, share: bar.update(task, description=stage, completed=share)
