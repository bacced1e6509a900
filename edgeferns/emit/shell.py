"""A board's top level: a core behind the UART shell, which speaks the serial protocol."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from textwrap import indent
from typing import Any, Self

from edgeferns.emit.cores import core_files
from edgeferns.emit.inference_core import render_inference_core
from edgeferns.emit.templates import render
from edgeferns.emit.training_cores import gini_files, purity_files
from edgeferns.emit.verilog import render_verilog
from edgeferns.errors import require
from edgeferns.files import RESOURCES
from edgeferns.model import Model
from edgeferns.model.logic.circuit import Circuit
from edgeferns.model.logic.image import InferenceCore
from edgeferns.protocol import frames
from edgeferns.protocol.notes import schema_hash
from edgeferns.protocol.table import VERSION, Ability, Command, Greeting, Status

TOP = "board"
PAYLOAD, WINDOW = 112, 4
MOST_CLASSES = 255  # so that a class is a byte, and all scores fit the answer that is kept
LONGEST_RECORD = 2**24 - 1
FEWEST_CLOCKS = 4  # in a bit
_MODULES = ("shell", "uart_rx", "uart_tx", "crc", "requests", "replies", "session", "bridge")


@dataclass(frozen=True)
class Filling:
    """What the shell goes around, and what its greeting says of that."""

    files: Mapping[str, str]
    ability: Ability
    longest: int = LONGEST_RECORD  # of its packets
    table_bytes: int = 0  # for a loaded model
    sample_bytes: int = 0  # of a model that is built in
    identity: tuple[int, int, int] = (0, 0, 0)  # its size, schema and checksum

    @classmethod
    def inference(cls, **sizes: int) -> Self:
        core = InferenceCore(**sizes)
        tables = 1024 * core.table_kib
        longest = max(tables + 6 * core.nodes + 32, core.features + 1)
        return cls(render_inference_core(core), Ability.INFERENCE_CORE, longest, tables)

    @classmethod
    def gini(cls, **sizes: Any) -> Self:
        return cls(gini_files(**sizes, byte_wide=True), Ability.GINI_CORE)

    @classmethod
    def purity(cls, **sizes: int) -> Self:
        return cls(purity_files(**sizes), Ability.PURITY_CORE)

    @classmethod
    def parallel(cls, model: Model) -> Self:
        require_few_classes(model)
        files = render_verilog(model, "parallel_core", bus_width=8)
        identity = len(model.to_bytes()), schema_hash(model.inputs), model.hash
        sample = Circuit(model).format.n_bytes
        return cls(files, Ability.INFERENCE_CORE, sample, 0, sample, identity)


def require_few_classes(model: Model) -> None:
    require(
        len(model.labels) <= MOST_CLASSES,
        f"the model has {len(model.labels):,} classes, and an FPGA board takes {MOST_CLASSES}",
    )


def board_files(
    name: str,
    filling: Filling,
    clocks: int,
    led_active_low: bool = False,
    held_high: Sequence[str] = (),
) -> dict[str, str]:
    """The text of each file, the top module first. A bit of the serial line lasts `clocks`."""
    core = next(iter(filling.files)).removesuffix(".v")
    numbers = VERSION, filling.ability, PAYLOAD, WINDOW, filling.table_bytes, 0, 0
    greeting = Greeting(*numbers, *filling.identity, filling.sample_bytes > 0, 0, 0, name).pack()
    files = core_files(
        "board",
        TOP,
        _MODULES,
        name=name,
        core=core,
        clocks=clocks,
        led_active_low=led_active_low,
        held_high=held_high,
        loads=filling.table_bytes > 0,
        sample_bytes=filling.sample_bytes,
        answer_bits=10 if filling.ability == Ability.INFERENCE_CORE else 9,
        length_bytes=2 if filling.longest < 2**16 else 3,
        greeting=greeting,
        hello=frames.encode(frames.Frame(1, Command.HELLO)),
        welcome=frames.encode(frames.Frame(1, Status.OK, greeting)),
    )
    # Pasted in, so that no tool needs an include path.
    constants = indent((RESOURCES / "rtl" / "ferns_protocol.vh").read_text("utf-8"), "    ")
    include = '    `include "ferns_protocol.vh"\n'
    files = {file: text.replace(include, constants) for file, text in files.items()}
    files |= {
        file: text
        for file, text in filling.files.items()
        if file.endswith(".v") and not file.endswith("_axil.v")
    }
    sources = [file for file in files if file.endswith(".v")]
    return files | {f"{TOP}.core": render("verilog/fusesoc.core", top=TOP, sources=sources)}
