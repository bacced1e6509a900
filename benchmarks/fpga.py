"""Measure the Verilog inference cores: accuracy, LUTs, speed and latency."""

import time
from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks import datasets
from edgeferns import FernClassifier
from edgeferns.emit.inference_core import render_inference_core
from edgeferns.emit.verilog import render_verilog
from edgeferns.measure import verify
from edgeferns.measure.design import Design
from edgeferns.measure.simulation import simulate
from edgeferns.measure.synthesis import place_and_route, synthesize
from edgeferns.model.logic.circuit import Circuit
from edgeferns.model.logic.image import InferenceCore, predict_packets, read_answer

BUDGETS = {"mnist": 2400, "letter": 2800, "satellite": 750}
_VERIFIED_ROWS = 500


def parallel(data: datasets.Data, folder: Path, luts: int) -> str:
    start = time.perf_counter()
    classifier = FernClassifier(luts=luts, random_state=0).fit(data.X_train, data.y_train)
    seconds, model = time.perf_counter() - start, classifier.model_
    verify(model, data.X_test[:_VERIFIED_ROWS], "rtl").require_equal()
    design = Design.write(render_verilog(model, "core"), folder)
    used, routed = synthesize(design, "xc7"), place_and_route(design, "ecp5", 100)
    narrow = synthesize(Design.write(render_verilog(model, "core", 32), folder), "xc7")
    assert max(used.luts, narrow.luts) <= luts
    assert used.block_rams == used.multipliers == 0
    return (
        f"{classifier.score(data.X_test, data.y_test):.1%} in {used.luts:,} of {luts:,} LUTs "
        f"({narrow.luts:,} on a 32-bit bus), {used.flip_flops:,} flip-flops, "
        f"{Circuit(model).latency} clocks; ECP5: {routed.luts:,} LUT4, {routed.fmax:.0f} MHz; "
        f"fit in {seconds:.0f} s; {model}"
    )


def loadable(data: datasets.Data, folder: Path) -> str:
    model = FernClassifier("8k", random_state=0).fit(data.X_train, data.y_train).model_
    sizes = InferenceCore()
    design = Design.write(render_inference_core(sizes), folder)
    with simulate(design, compiled=True) as core:
        core.exchange([sizes.load_packet(model)])
        replies = core.exchange(predict_packets(model, data.X_test))
    best, scores = zip(*(read_answer(reply.data) for reply in replies), strict=True)
    assert np.array_equal(scores, model.scores(data.X_test))
    nodes = sum(group.n_ferns * group.depth for group in model.layer.groups)
    return (
        f"{np.mean(best == data.y_test):.1%}, {nodes} nodes, "
        f"{replies[-1].clock / len(replies):,.0f} clocks a sample with its transfer; {model}"
    )


def main() -> None:
    parser = ArgumentParser(prog="python -m benchmarks.fpga", description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="of .npz files (default: use OpenML)")
    parser.add_argument("--data", nargs="+", default=list(BUDGETS), help="names of data sets")
    parser.add_argument("--luts", type=int, help="the budget (default: by data set, or 2,000)")
    cores = ["parallel", "loadable"]
    parser.add_argument("--cores", nargs="+", choices=cores, default=cores)
    options = parser.parse_args()

    source, names = options.folder, options.data
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for data in datasets.from_folder(source, names) if source else datasets.from_openml(names):
            if "parallel" in options.cores:
                luts = options.luts or BUDGETS.get(data.name, 2000)
                print(f"{data.name}, parallel: {parallel(data, folder, luts)}", flush=True)
            if "loadable" in options.cores:
                print(f"{data.name}, loadable: {loadable(data, folder)}", flush=True)
        design = Design.write(render_inference_core(InferenceCore()), folder)
        for family in ("ice40", "ecp5", "gowin") if "loadable" in options.cores else ():
            used = place_and_route(design, family, 36)
            print(
                f"inference_core on {family}: {used.luts:,} LUTs, {used.logic_cells:,} cells, "
                f"{used.block_rams} block RAMs, {used.fmax:.0f} MHz",
                flush=True,
            )


if __name__ == "__main__":
    main()
