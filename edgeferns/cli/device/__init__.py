"""edgeferns device"""

from typing import Annotated

import typer

from edgeferns.cli.device import learning, models, recording
from edgeferns.cli.device.connection import Connection

app = typer.Typer(no_args_is_help=True)
for command in (
    models.info,
    models.load,
    models.predict,
    learning.learn,
    learning.train,
    models.pull,
    recording.record,
):
    app.command()(command)


@app.callback()
def device(
    context: typer.Context,
    port: Annotated[
        str | None, typer.Option(metavar="URL", help="A port or pyserial URL. [default: search]")
    ] = None,
    emulate: Annotated[
        str | None, typer.Option(metavar="BOARD", help="Start an emulated board for this command.")
    ] = None,
    baud: Annotated[int, typer.Option(min=1)] = 115_200,
    deadline: Annotated[
        float, typer.Option(min=0.1, help="Seconds without progress before giving up.")
    ] = 5,
) -> None:
    """Talk to a board: load a model, predict, learn and record."""
    if port and emulate:
        raise typer.BadParameter("give --port or --emulate, not both")
    context.obj = Connection(port, emulate, baud, deadline)
