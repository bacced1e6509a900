"""edgeferns core NAME: each core is a command of its own, with the options that size it."""

import typer

from edgeferns.cli import core_inference, core_training

app = typer.Typer(
    help="Write a Verilog core that holds no model, with its bench and a FuseSoC file.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
app.command("gini")(core_training.gini)
app.command("purity")(core_training.purity)
app.command("inference")(core_inference.inference)
