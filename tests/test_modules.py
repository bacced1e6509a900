"""Each module of the inference cores passes its own bench, and fails it with one fault."""

from pathlib import Path

import pytest

from edgeferns import EdgefernsError
from edgeferns.files import RESOURCES
from edgeferns.measure.design import Design
from edgeferns.measure.simulation import run_bench

# module: its parameters, and a line's right and wrong text
MODULES = {
    "skid": ({}, "? s_axis_tdata : spare", "? s_axis_tdata : s_axis_tdata"),
    "pipeline": ({"STAGES": 4, "WIDTH": 8}, "m_axis_tready || !m_axis_tvalid", "1'b1"),
    "gather": ({"BEATS": 3}, "whole || s_axis_tlast ? 0", "whole ? 0"),
    "scatter": ({"BEATS": 3}, "last && loads", "last"),
    "table": ({"DEPTH": 3, "WIDTH": 2, "TRUTH": 0xA71E}, "COLUMN[leaf]", "COLUMN[leaf] | &leaf"),
    "argmax": ({"COUNT": 5, "WIDTH": 3, "BASE": -4}, "second > first", "second >= first"),
    "leaves": ({}, "!total[15]}", "!total[15] && |total}"),
    "counts": ({}, "= adding_first", "= 1'b1"),
    "scores": ({}, "not_best};", "not_best} + 1'b1;"),
    "answer": ({}, "winner[8*place[0]+:8]", "winner[7:0]"),
}


@pytest.mark.parametrize("module", MODULES)
def test_the_module_alone(module, tool, tmp_path):
    tool("iverilog")
    (parameters, right, wrong), top = MODULES[module], f"ferns_{module}"
    source, path = (RESOURCES / f"rtl/{top}.v").read_text(), tmp_path / f"{top}.v"
    arguments = Design(top, [path], parameters), Path(__file__).with_name("module_bench.py")
    path.write_text(source)
    run_bench(*arguments, tests=rf"\.\w*{module}")
    path.write_text(source.replace(right, wrong))
    with pytest.raises(EdgefernsError, match=r"AssertionError|SimTimeoutError"):
        run_bench(*arguments, tests=rf"\.\w*{module}")
