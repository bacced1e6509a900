"""Simulating Verilog: cocotb benches, Verilator's lint, and packets through a core's streams."""

import os
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np

from edgeferns.emit.templates import render
from edgeferns.errors import EdgefernsError, require
from edgeferns.measure.design import Design
from edgeferns.measure.tools import require_programs, run


def lint(design: Design) -> None:
    """Raise Verilator's first complaint under -Wall, reading the sources as Verilog-2005."""
    require_programs("verilator")
    command = ["verilator", "--lint-only", "-Wall", "--default-language", "1364-2005"]
    command += [f"-G{name}={value}" for name, value in design.parameters.items()]
    command += ["--top-module", design.top, *map(str, design.sources)]
    result = subprocess.run(command, capture_output=True, errors="replace")
    require(result.returncode == 0, result.stderr)


def run_bench(
    design: Design, bench: Path, tests: str | None = None, env: Mapping[str, str] | None = None
) -> None:
    """Run the cocotb tests in `bench` under Icarus, or those that match the pattern `tests`.

    Raises, with the end of the log, unless some ran and all passed.
    """
    from cocotb_tools.runner import get_results, get_runner

    require_programs("iverilog")
    # The runner passes sys.path on to the simulator.
    with TemporaryDirectory() as name, patch.object(sys, "path", [str(bench.parent), *sys.path]):
        runner, log, results = get_runner("icarus"), Path(name, "log"), Path(name, "results.xml")
        with suppress(RuntimeError, SystemExit):  # under pytest it exits on a failure
            runner.build(
                sources=design.sources,
                hdl_toplevel=design.top,
                parameters=design.parameters,
                build_dir=name,
                timescale=("1ns", "1ps"),
                log_file=log,
            )
            runner.test(
                bench.stem,
                design.top,
                seed=1,
                test_filter=tests,
                extra_env=env or {},
                results_xml=str(results),
                log_file=log,
            )
        ran, failed = get_results(results) if results.exists() else (0, 0)
        require(ran and not failed, f"{bench.name} failed:\n{log.read_text()[-6000:]}")


@dataclass(frozen=True)
class Answer:
    data: bytes
    clock: int  # when its last beat left; the exchange's first beat is offered at clock 1


@dataclass(frozen=True)
class Streams:
    """A running core, which keeps its state from one exchange to the next."""

    _process: "subprocess.Popen[str]"
    _folder: Path
    _input_bytes: int

    def exchange(
        self,
        packets: Sequence[bytes],
        answers: int | None = None,
        stalls: float = 0,
        patience: int = 1_000_000,
    ) -> list[Answer]:
        """Send the packets, each padded to whole beats, and wait for as many, or for `answers`.

        Each side stalls in a share `stalls` of the clocks. A core that moves no beat for
        `patience` clocks counts as hung.
        """
        width = self._input_bytes
        counts = [-(-len(packet) // width) for packet in packets]
        require(all(counts), "a packet is empty")
        padded = b"".join(p.ljust(n * width, b"\0") for p, n in zip(packets, counts, strict=True))
        beats = np.zeros((sum(counts), width + 1), np.uint8)
        beats[:, :width] = np.frombuffer(padded, np.uint8).reshape(-1, width)
        beats[np.cumsum(counts, dtype=int) - 1, width] = 1
        beats.tofile(self._folder / "beats.bin")

        wanted = len(packets) if answers is None else answers
        assert self._process.stdin and self._process.stdout
        self._process.stdin.write(f"{len(beats)} {wanted} {patience} {int(256 * stalls)}\n")
        self._process.stdin.flush()
        end = next((line for line in self._process.stdout if line.startswith("exchange ")), "")
        require(end, "the simulation stopped")
        require("done" in end, f"the core hung: no beat moved for {patience:,} clocks")
        lines = map(str.split, (self._folder / "answers.txt").read_text().splitlines())
        try:
            return [Answer(bytes.fromhex(data), int(clock)) for data, clock in lines]
        except ValueError:
            raise EdgefernsError("the core answered with undefined bits") from None


@contextmanager
def simulate(
    design: Design, input_bytes: int = 1, output_bytes: int = 1, compiled: bool = False
) -> Iterator[Streams]:
    """Start a core with the ports clk, rst, and s_axis_ and m_axis_ tdata, tlast, tvalid, tready.

    Icarus starts at once. If `compiled`, Verilator builds for some seconds and then runs about a
    hundred times as fast.
    """
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        widths = {"input_bytes": input_bytes, "output_bytes": output_bytes}
        (folder / "streams.v").write_text(render("measure/streams.v", design=design, **widths))
        sources = ["streams.v", *(str(source.resolve()) for source in design.sources)]
        if compiled:
            require_programs("verilator", "make", "g++")
            (folder / "main.cpp").write_text(render("measure/streams.cpp"))
            build = ["verilator", "--cc", "--exe", "--build", "-j", str(os.cpu_count())]
            build += ["-Wno-fatal", "-Wno-lint", "--default-language", "1364-2005"]
            run([*build, "--top-module", "streams", "main.cpp", *sources], folder)
            command = [str(folder / "obj_dir" / "Vstreams")]
        else:
            require_programs("iverilog")
            run(["iverilog", "-g2005", "-s", "streams", "-o", "streams.vvp", *sources], folder)
            command = ["vvp", "-n", "streams.vvp"]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, cwd=folder, stdin=pipe, stdout=pipe, text=True) as process:
            try:
                yield Streams(process, folder, input_bytes)
            finally:
                process.kill()
