"""The command line: arguments in, tables out. The only place that prints or exits.

Commands import the heavy libraries only when they run, so that --help answers at once.
"""

import atexit
import gc
import signal
import sys
from subprocess import TimeoutExpired

import typer

from edgeferns.cli import board, core, demo, device, export, importing, inference, report, train
from edgeferns.cli.output import note
from edgeferns.errors import EdgefernsError

app = typer.Typer(
    help="Train fern ensembles that fit a budget, export them as verified C or Verilog, and "
    "run them on boards.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    demo.demo,
    demo.example,
    train.train,
    inference.predict,
    inference.evaluate,
    export.export,
    export.verify,
    report.report,
):
    app.command()(command)
app.command("import")(importing.import_model)
app.add_typer(core.app, name="core")
app.add_typer(board.app, name="board")
app.add_typer(device.app, name="device")


def main() -> None:
    # Unwind, so that an emulator or a half-written file does not outlive us.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    # The libraries make many objects that stay. Searching them for garbage is a quarter of a run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    note.cache_clear()
    try:
        app(prog_name="edgeferns")
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except MemoryError:
        _fail("out of memory; try fewer rows or a smaller budget")
    except (EdgefernsError, TimeoutExpired) as error:
        _fail(str(error))


def _fail(message: str) -> None:
    sys.exit(f"error: {' '.join(message.splitlines())}")
