"""Users' text and the model's numbers, spelled safely in Verilog."""

import json
import re
from collections.abc import Iterable

from edgeferns.emit.c_text import comment
from edgeferns.errors import require

# Many tools read .v files as SystemVerilog, so its keywords are here too. So are the core's ports.
_RESERVED = re.compile(
    r"""accept_on|alias|always(_comb|_ff|_latch)?|and|assert|assign|assume|automatic|before|begin
    |bind|bins|binsof|bit|break|buf|bufif[01]|byte|case[xz]?|cell|chandle|checker|class|clocking
    |r?[cnp]mos|config|const|constraint|context|continue|cover(group|point)?|cross|deassign|default
    |defparam|design|disable|dist|do|edge|else|end(case|checker|class|clocking|config|function
    |generate|group|interface|module|package|primitive|program|property|specify|sequence|table
    |task)?|enum|event|(s_)?eventually|expect|export|extends|extern|final|first_match|for|force
    |foreach|forever|fork|forkjoin|function|generate|genvar|global|highz[01]|iff?|ifnone
    |ignore_bins|illegal_bins|implements|implies|import|incdir|include|initial|inout|input|inside
    |instance|int|integer|interconnect|interface|intersect|join(_any|_none)?|large|let|liblist
    |library|local|localparam|logic|longint|macromodule|matches|medium|modport|module|nand|negedge
    |nettype|new|(s_)?nexttime|nor|noshowcancelled|not|notif[01]|null|or|output|package|packed
    |parameter|posedge|primitive|priority|program|property|protected|pull([01]|down|up)
    |pulsestyle_on(detect|event)|pure|rand(c|case|sequence)?|real|realtime|ref|reg|reject_on
    |release|repeat|restrict|return|r?tran(if[01])?|s_always|scalared|sequence|shortint|shortreal
    |showcancelled|signed|small|soft|solve|specify|specparam|static|string|strong[01]?|struct|super
    |supply[01]|sync_(accept|reject)_on|table|tagged|task|this|throughout|time(precision|unit)?
    |tri([01]|and|or|reg)?|type|typedef|union|unique0?|unsigned|(s_)?until(_with)?|untyped|use
    |uwire|var|vectored|virtual|void|wait(_order)?|wand|weak[01]?|while|wildcard|wire|with|within
    |wor|xnor|xor|std|clk|rst|[sm]_axis_t[a-z]+""",
    re.VERBOSE,
)


def is_reserved(name: str) -> bool:
    return bool(_RESERVED.fullmatch(name))


def check_name(name: str) -> None:
    require(
        re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,63}", name),
        f"the name {name!r} is no Verilog name: start with a letter, then letters, digits or _",
    )
    require(not is_reserved(name), f"{name!r} is reserved in Verilog; pick another name")


def quote(text: object) -> str:
    """For a comment: on one line, in ASCII, and in quotes, so that no tool takes it as a pragma."""
    return comment(json.dumps(str(text)))


def literal(value: int, bits: int, signed: bool = False) -> str:
    return f"{'-' * (value < 0)}{bits}'{'s' * signed}d{abs(value)}"


def truth_table(answers: Iterable[object]) -> str:
    """A literal whose bit i is answer i."""
    digits = "".join("1" if answer else "0" for answer in answers)[::-1]
    return f"{len(digits)}'h{int(digits, 2):0{-(-len(digits) // 4)}x}"


def widen(expression: str, bits: int, wanted: int, shift: int = 0) -> str:
    """The expression shifted left, with zeros above it."""
    above = wanted - bits - shift
    parts = [f"{above}'d0"] * (above > 0) + [expression] + [f"{shift}'d0"] * (shift > 0)
    return f"{{{', '.join(parts)}}}" if parts[1:] else expression
