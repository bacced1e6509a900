"""edgeferns core NAME: each core is a command of its own, with the options that size it."""

import typer

app = typer.Typer(
    help="Write a Verilog core that holds no model, with its bench and a FuseSoC file.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
