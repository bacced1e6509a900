"""Results go to standard output; notes and progress go to standard error."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from edgeferns.emit.verilog import Ports
    from edgeferns.measure import Verdict


def show(name: str, value: object) -> None:
    typer.echo(f"{name:<13} {printable(value)}")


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


def show_ports(ports: "Ports", name: str) -> None:
    from edgeferns.model.lut_cost import FAMILIES, circuit_luts

    form = ports.circuit.format
    widths = sorted({field.bits for field in form.fields if field.bits}) or [0]
    sizes = " to ".join(map(str, dict.fromkeys((widths[0], widths[-1]))))
    kind = "fixed-point numbers" if form.inputs.dtype == "float32" else "integers"
    show("input", f"{ports.input_beats} x {ports.input_bits} bits: {kind} of {sizes} bits")
    show("format", f"at the head of {name}.v; InputFormat.of(model).pack(X) converts in Python")
    show("output", f"{ports.output_beats} x {ports.output_bits} bits: the class, then the scores")
    show("latency", f"{ports.latency} clocks")
    counts = (f"{circuit_luts(ports.circuit, family):,} on {family}" for family in FAMILIES)
    show("LUTs", f"at most {', '.join(counts)}")


def show_verdict(verdict: "Verdict", on: str) -> None:
    place = {"c": "the host", "cortex-m0": "an emulated Cortex-M0", "rtl": "a simulator"}[on]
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
        show(
            "instructions", f"{cost.instructions:,} a prediction (most: {cost.most_instructions:,})"
        )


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
