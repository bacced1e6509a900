"""Build every FPGA board's bitstreams, and run an 8 KiB model on the emulated iCEBreaker."""

from argparse import ArgumentParser
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks import datasets
from edgeferns import Device, FernClassifier
from edgeferns.device.bitstream import Gateware, build_bitstream
from edgeferns.device.boards import all_boards, find_board
from edgeferns.device.ports import BAUD
from edgeferns.emit.inference_core import render_inference_core
from edgeferns.emit.shell import PAYLOAD
from edgeferns.measure.design import Design
from edgeferns.measure.simulation import simulate
from edgeferns.model import Layer, Model
from edgeferns.model.logic.image import InferenceCore, predict_packets
from edgeferns.protocol.frames import OVERHEAD

BOARD, MOST_CELLS, MHZ = "icebreaker", 2000, 36
_SCORED_ROWS = 200


def bitstreams() -> None:
    print("| board | core | LUTs | flip-flops | logic cells | block RAMs | Fmax | clock |")
    print("|---" * 8 + "|")
    for board in all_boards():
        for core in board.fpga.get("cores", ()):
            with TemporaryDirectory() as folder:
                _, used = build_bitstream(Gateware.of(board, core), Path(folder), BAUD)
            print(
                f"| `{board.name}` | {core} | {used.luts:,} | {used.flip_flops:,} "
                f"| {used.logic_cells:,} | {used.block_rams} | {used.fmax:.1f} "
                f"| {board.fpga['mhz']} |",
                flush=True,
            )


def target(data: datasets.Data, folder: Path) -> None:
    _, used = build_bitstream(Gateware.of(find_board(BOARD)), folder, BAUD, MHZ)
    print(f"{used.logic_cells:,} of {MOST_CELLS:,} cells, at {used.fmax:.1f} MHz for {MHZ}")

    model = FernClassifier("8k", random_state=0).fit(data.X_train, data.y_train).model_
    with Device.emulate(BOARD, deadline=60) as device:
        device.load(model)
        labels, rows = device.predict(data.X_test), data.X_test[:_SCORED_ROWS]
        assert np.array_equal(labels, model.predict(data.X_test))
        assert np.array_equal(device.scores(rows), model.scores(rows))
    print(f"{data.name}: {np.mean(labels == data.y_test):.1%} through the UART pins; {model}")

    # All else is the same for a model with each fern twice.
    twice = replace(model, layer=Layer(model.layer.groups * 2, model.layer.bias))
    once, both = (_clocks(each, rows[:1], folder / "core") for each in (model, twice))
    nodes = sum(group.n_ferns * group.depth for group in model.layer.groups)
    on_line = 10 * len(predict_packets(model, rows[:1])[0]) * (1 + OVERHEAD / PAYLOAD)
    print(
        f"{nodes / (both - once):.2f} nodes a clock, {once:,} clocks a sample; "
        f"{BAUD:,} baud carry {BAUD / on_line:.1f} samples a second"
    )


def _clocks(model: Model, row: np.ndarray, folder: Path) -> int:
    sizes = InferenceCore(**find_board(BOARD).fpga["cores"]["inference"])
    with simulate(Design.write(render_inference_core(sizes), folder)) as core:
        core.exchange([sizes.load_packet(model)])
        return core.exchange(predict_packets(model, row))[0].clock


def main() -> None:
    parser = ArgumentParser(prog="python -m benchmarks.fpga_boards", description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="of .npz files (default: use OpenML)")
    parser.add_argument("--data", default="mnist", help="the name of a data set")
    parts = ["bitstreams", "target"]
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()

    if "bitstreams" in options.parts:
        bitstreams()
    if "target" in options.parts:
        source, names = options.folder, [options.data]
        (data,) = datasets.from_folder(source, names) if source else datasets.from_openml(names)
        with TemporaryDirectory() as folder:
            target(data, Path(folder))


if __name__ == "__main__":
    main()
