"""The UART shell's modules under Icarus, and each board's top level under Verilator's lint."""

from pathlib import Path

import pytest

from edgeferns import EdgefernsError
from edgeferns.device.bitstream import Gateware, clocks_in_a_bit
from edgeferns.device.boards import all_boards, find_board
from edgeferns.emit.protocol import rendered
from edgeferns.emit.shell import Filling, board_files
from edgeferns.files import RESOURCES
from edgeferns.measure.design import Design
from edgeferns.measure.simulation import lint, run_bench

BENCH = Path(__file__).with_name("shell_bench.py")
SHELL = "shell", {"CLOCKS": 4}
# By module: the top level of its bench, its parameters, and a fault that the bench must find.
MODULES = {
    "uart_rx": ("uart_rx", {"CLOCKS": 13}, "full && line;", "full;"),
    "uart_tx": ("uart_tx", {"CLOCKS": 5}, "WHOLE = CLOCKS - 2", "WHOLE = CLOCKS - 1"),
    "crc": ("crc", {}, "32'hedb88320", "32'hedb88321"),
    "requests": ("requests", {}, "&& crc == CRC_RESIDUE", ""),
    "replies": ("replies", {}, "refusal ? 7'd120", "refusal ? 7'd112"),
    "session": (*SHELL, "gap == 0", "(gap == 0 || &gap)"),
    "bridge": (*SHELL, "if (open) state <= FEED;", ""),
}


def bench(module, folder, fault=("", "")):
    top, parameters = MODULES[module][:2]
    files = board_files("bench", Filling.purity(), 4)
    files[f"board_{module}.v"] = files[f"board_{module}.v"].replace(*fault)
    design = Design(f"board_{top}", Design.write(files, folder).sources, parameters)
    run_bench(design, BENCH, rf"\.{module}_")


@pytest.mark.parametrize("module", MODULES)
def test_each_module_passes_its_bench_and_fails_it_with_a_fault(module, tool, tmp_path):
    tool("iverilog")
    bench(module, tmp_path)
    with pytest.raises(EdgefernsError, match="AssertionError"):
        bench(module, tmp_path, MODULES[module][2:])


def test_a_board_greets_at_its_real_divisor(tool, tmp_path):
    tool("iverilog")
    board = find_board("icebreaker")
    design = Gateware.of(board).write(clocks_in_a_bit(board, 115_200), tmp_path)
    assert "CLOCKS = 104 " in design.sources[0].read_text()
    run_bench(design, tmp_path / "board_bench.py")


@pytest.mark.parametrize("board", [b for b in all_boards() if b.fpga], ids=lambda b: b.name)
def test_every_top_level_passes_lint(board, tool, tmp_path):
    tool("verilator")
    for core in board.fpga["cores"]:
        lint(Gateware.of(board, core).write(clocks_in_a_bit(board, 115_200), tmp_path / core))


def test_the_constants_are_those_of_the_table():
    place = "rtl/ferns_protocol.vh"
    assert (RESOURCES / place).read_text() == rendered()[place]
