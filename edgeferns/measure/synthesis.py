"""Yosys and nextpnr, from YoWASP: what a design takes on an FPGA, and how fast it runs.

YoWASP tools see a private /tmp, so each runs in a folder of its own, with relative paths.
"""

import json
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from edgeferns.emit.templates import render
from edgeferns.errors import EdgefernsError, MissingToolError, require
from edgeferns.measure.design import Design


@dataclass(frozen=True)
class Flow:
    """How one family is built, and which of its cells count as what."""

    synth: str
    luts: Mapping[str, int]  # a pattern of cell types, and the LUTs that each such cell takes
    flip_flops: str
    multipliers: str
    block_rams: Mapping[str, int]
    nextpnr: str = ""
    device: tuple[str, ...] = ()  # nextpnr's options for the usual part
    logic_cell: str = ""  # in nextpnr's report


FLOWS = {
    "xc7": Flow(
        "synth_xilinx -family xc7 -flatten",
        {r"LUT\d|INV|SRL.*|RAM(32|64)X1S": 1, "RAM(32|64)X1D|RAM128X1S": 2}
        | {"RAM(32|64)M|RAM128X1D|RAM256X1S": 4},
        "FD[RSCP]E",
        "DSP48E1",
        {"RAMB18E1": 1, "RAMB36E1": 2},
    ),
    "ecp5": Flow(
        "synth_ecp5",
        {"LUT4": 1, "CCU2C": 2, "TRELLIS_DPR16X4": 6},
        "TRELLIS_FF",
        "MULT18X18D",
        {"P?DPW?16KD": 1},
        "ecp5",
        ("--45k", "--package", "CABGA381"),
        "TRELLIS_COMB",
    ),
    "ice40": Flow(
        "synth_ice40 -dsp -spram",
        {"SB_LUT4": 1},
        "SB_DFF.*",
        "SB_MAC16",
        {"SB_RAM40_4K.*": 1},
        "ice40",
        ("--up5k", "--package", "sg48"),
        "ICESTORM_LC",
    ),
    "gowin": Flow(
        "synth_gowin",
        {r"LUT\d|ALU": 1, r"RAM16SDP\d": 6},
        "DFF.*",
        "MULT.*",
        {"(SP|SDP|DP|pROM)(X9)?B?": 1},
        "himbaechel_gowin",
        ("--device", "GW1NR-LV9QN88PC6/I5", "--vopt", "family=GW1N-9C", "--vopt", "cst=pins.cst"),
        "LUT4",
    ),
}
_GOWIN_PINS = 'IO_LOC "clk" 52;\nIO_LOC "serial_in" 18;\nIO_LOC "serial_out" 17;\n'


@dataclass(frozen=True)
class Usage:
    luts: int  # with shift registers and LUT RAM; on ECP5, a carry cell counts as two
    flip_flops: int
    multipliers: int
    block_rams: int
    cells: Mapping[str, int]  # Yosys's count of each type
    logic_cells: int | None = None  # as placed, with the loader's one cell for each port bit
    fmax: float | None = None  # MHz, as routed


def synthesize(design: Design, family: str, netlist: Path | None = None) -> Usage:
    """Count the design's cells, and write them to `netlist` as Verilog if that is given."""
    flow = _flow(family)
    with _workshop(design) as (folder, read):
        write = ["write_verilog -noattr netlist.out"] if netlist else []
        usage = _synthesize(folder, read, flow, design.top, design.top, write)
        if netlist:
            shutil.copy(folder / "netlist.out", netlist)
        return usage


def place_and_route(
    design: Design, family: str, mhz: float, device: Sequence[str] = (), seed: int = 1
) -> Usage:
    """Route the design towards `mhz` on its clock `clk`. `device` replaces `Flow.device`.

    Its ports go to a serial loader's flip-flops, so that it needs no pins and every path is timed.
    """
    flow = _flow(family)
    require(flow.nextpnr, f"there is no open tool that routes {family}")
    with _workshop(design) as (folder, read):
        _yosys(folder, [*read, f"blackbox {design.top}", "proc", "write_json ports.json"])
        ports = json.loads((folder / "ports.json").read_text())["modules"][design.top]["ports"]
        (folder / "loader.v").write_text(render("measure/loader.v", top=design.top, ports=ports))
        (folder / "pins.cst").write_text(_GOWIN_PINS)
        keep = f"setattr -mod -set keep_hierarchy 1 {design.top}"
        read = [*read, keep, "read_verilog loader.v"]
        write = ["setattr -mod -unset keep_hierarchy", "flatten", "write_json netlist.json"]
        usage = _synthesize(folder, read, flow, "serial_loader", design.top, write)
        return _route(folder, flow, usage, mhz, device or flow.device, seed)


def route_to_pins(
    design: Design, family: str, mhz: float, options: Sequence[str], folder: Path, seed: int = 1
) -> Usage:
    """Route a top level. nextpnr runs in `folder`; its `options` name the part, pins and output."""
    flow = _flow(family)
    with _workshop(design) as (workshop, read):
        write = ["write_json netlist.json"]
        usage = _synthesize(workshop, read, flow, design.top, design.top, write)
        shutil.copy(workshop / "netlist.json", folder)
    return _route(folder, flow, usage, mhz, options, seed)


def prove(design: Design, steps: int = 20) -> None:
    """Prove the assertions under `ifdef FORMAL by induction over at most that many clocks."""
    with _workshop(design, "-formal") as (folder, read):
        lower = [f"prep -flatten -top {design.top}", "memory_map", "async2sync", "chformal -lower"]
        solve = f"sat -tempinduct -prove-asserts -set-assumes -maxsteps {steps} -verify"
        _yosys(folder, [*read, *lower, "select -assert-min 1 t:$assert", solve])


def yowasp(tool: str, arguments: Sequence[str], folder: Path) -> None:
    """Run a tool such as "yosys" or "nextpnr_ecp5". Its first run compiles it, for a minute."""
    if not find_spec(f"yowasp_{tool}"):
        raise MissingToolError(
            f"{tool} is missing; install the fpga extra: pip install '.[fpga]' in the checkout"
        )
    program = f"import sys, yowasp_{tool} as tool; sys.exit(tool.run_{tool}(sys.argv[1:]))"
    command = [sys.executable, "-P", "-c", program, "-q", *arguments]
    result = subprocess.run(command, cwd=folder, capture_output=True, errors="replace")
    if result.returncode:
        lines = (result.stdout + result.stderr).splitlines() or [f"status {result.returncode}"]
        cause = next((line for line in lines if "ERROR" in line), lines[-1])
        raise EdgefernsError(f"{tool} failed: {cause}")


def _flow(family: str) -> Flow:
    require(family in FLOWS, f"the FPGA family is {family!r}; choose from {', '.join(FLOWS)}")
    return FLOWS[family]


@contextmanager
def _workshop(design: Design, *options: str) -> Iterator[tuple[Path, list[str]]]:
    """A folder with copies of the sources, and the Yosys commands that read them."""
    with TemporaryDirectory() as temporary:
        (Path(temporary) / "src").mkdir()
        for source in design.sources:
            shutil.copy(source, Path(temporary) / "src")
        names = [f"src/{source.name}" for source in design.sources]
        settings = "".join(f"-set {name} {value} " for name, value in design.parameters.items())
        change = [f"chparam {settings}{design.top}"] if settings else []
        yield Path(temporary), [" ".join(["read_verilog", *options, *names]), *change]


def _synthesize(
    folder: Path, read: list[str], flow: Flow, top: str, counted: str, write: list[str]
) -> Usage:
    _yosys(folder, [*read, f"{flow.synth} -top {top}", "tee -o stat.json stat -json", *write])
    modules = json.loads((folder / "stat.json").read_text())["modules"]
    cells = modules[f"\\{counted}"]["num_cells_by_type"]

    def count(weights: Mapping[str, int]) -> int:
        return sum(
            weight * number
            for pattern, weight in weights.items()
            for kind, number in cells.items()
            if re.fullmatch(pattern, kind)
        )

    kinds = (flow.luts, {flow.flip_flops: 1}, {flow.multipliers: 1}, flow.block_rams)
    luts, flip_flops, multipliers, block_rams = map(count, kinds)
    return Usage(luts, flip_flops, multipliers, block_rams, cells)


def _route(
    folder: Path, flow: Flow, usage: Usage, mhz: float, device: Sequence[str], seed: int
) -> Usage:
    options = ["--json", "netlist.json", "--report", "report.json", "--timing-allow-fail"]
    options += ["--freq", str(mhz), "--seed", str(seed), *device]
    yowasp(f"nextpnr_{flow.nextpnr}", options, folder)
    report = json.loads((folder / "report.json").read_text())
    fmax = min(clock["achieved"] for clock in report["fmax"].values())
    return replace(usage, logic_cells=report["utilization"][flow.logic_cell]["used"], fmax=fmax)


def _yosys(folder: Path, commands: Sequence[str]) -> None:
    yowasp("yosys", ["-p", "; ".join(commands)], folder)
