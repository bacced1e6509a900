"""The loadable core, its images and its AXI-Lite wrapper."""

import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from circuits import extreme_models, simulators, small_model, tiny_model  # noqa: F401
from models import literal_scores, make_model

from edgeferns import EdgefernsError
from edgeferns.emit.inference_core import render_inference_core
from edgeferns.measure.design import Design
from edgeferns.measure.simulation import lint, run_bench, simulate
from edgeferns.measure.synthesis import place_and_route
from edgeferns.model.logic.image import (
    LANES,
    Command,
    CoreInfo,
    InferenceCore,
    Status,
    predict_packets,
    read_answer,
    read_info,
)
from edgeferns.model.probes import probe_samples

pytestmark = pytest.mark.usefixtures("simulators")
AXIL_BENCH = Path(__file__).with_name("axil_bench.py")


def write(sizes, folder):
    return Design.write(render_inference_core(sizes), folder)


def check(core, sizes, model, count=6):
    """Load the model and hold its answers against the literal scores. Return the classes."""
    samples = probe_samples(model, count)
    packets = [sizes.load_packet(model), *predict_packets(model, samples)]
    loaded, *replies = core.exchange(packets, stalls=0.2, patience=20_000)
    assert loaded.data == bytes([Status.OK])
    best, scores = zip(*(read_answer(reply.data) for reply in replies), strict=True)
    expected = [literal_scores(model, sample) for sample in samples]
    assert np.array(scores).tolist() == expected
    assert list(best) == [row.index(max(row)) for row in expected]
    return set(best)


def test_one_core_runs_model_after_model(tmp_path):
    sizes = InferenceCore(table_kib=64)
    many_terms = tiny_model(features=300, groups=[{"terms": 64, "ferns": 2}])
    full = tiny_model(features=1023, groups=[{"levels": [1], "ferns": 1023, "bits": 1}])
    deep = tiny_model(groups=[{"levels": [0, 1, 2] * 4, "ferns": 1}])
    with simulate(write(sizes, tmp_path), compiled=True) as core:
        for model in [*map(small_model, range(8, 40)), many_terms, full, deep]:
            if InferenceCore.holding(model).table_kib <= sizes.table_kib:
                check(core, sizes, model)
        for model, winner in extreme_models():
            assert check(core, sizes, model) == {winner}
        assert max(check(core, sizes, tiny_model(seed=4, classes=900))) > 255


@pytest.mark.parametrize("seed", range(10))
def test_the_smallest_core_that_holds_a_model_runs_it(seed, tmp_path):
    model = small_model(seed + 2) if seed else tiny_model(features=1100, classes=2)
    sizes = InferenceCore.holding(model, LANES[seed % len(LANES)])
    design = write(sizes, tmp_path)
    lint(replace(design, top="inference_core_axil"))
    with simulate(design) as core:
        (before,) = core.exchange([bytes([Command.INFO])])
        check(core, sizes, model, 3)
        (after,) = core.exchange([bytes([Command.INFO])])
    assert read_info(before.data) == CoreInfo(sizes, 0, 0, 0)
    n_codes = model.encoder.n_codes(model.inputs)
    assert read_info(after.data) == CoreInfo(sizes, model.hash, n_codes, len(model.labels))


@pytest.mark.parametrize(("lanes", "classes", "clocks"), [(8, 16, 4), (8, 32, 8), (16, 32, 4)])
def test_a_fern_takes_a_clock_a_node_or_a_slice(lanes, classes, clocks, tmp_path):
    sizes, times = InferenceCore(lanes), []
    with simulate(write(sizes, tmp_path)) as core:
        for ferns in (2, 12):
            model = tiny_model(classes=classes, groups=[{"levels": (0, 1, 2, 1), "ferns": ferns}])
            core.exchange([sizes.load_packet(model)])
            times += [core.exchange(predict_packets(model, [[1, 2, 3]]))[0].clock]
    assert times[1] - times[0] == 10 * clocks


def test_random_damage_never_hangs_the_core_or_gives_a_wrong_answer(tmp_path, rng):
    sizes, model = InferenceCore(features=20, nodes=40, ferns=9, table_kib=1), tiny_model()
    image, (sample,) = sizes.load_packet(model), predict_packets(model, [[9, 200, 77]])
    with simulate(write(sizes, tmp_path)) as core:
        right = core.exchange([image, sample])[1].data
        for trial, place in enumerate(rng.integers(1, len(image), 60)):
            flipped = image[:place] + bytes([image[place] ^ 1 << trial % 8]) + image[place + 1 :]
            damaged = [image[:place], flipped, image + rng.bytes(9 * place)][trial % 3]
            _, report, answer = core.exchange([image, damaged, sample], patience=1000)
            assert report.data != bytes([Status.OK])
            assert answer.data in (right, bytes([Status.NO_MODEL]))
    with pytest.raises(EdgefernsError, match="the core holds no model"):
        read_answer(bytes([Status.NO_MODEL]))


@pytest.mark.parametrize("sizes", [InferenceCore(), InferenceCore(32, 2, 9, 2, 6, 1)])
def test_the_bench_passes(sizes, tmp_path):
    run_bench(write(sizes, tmp_path), tmp_path / "inference_core_bench.py")


def test_the_wrapper_passes_its_bench(tmp_path):
    design = replace(write(InferenceCore(), tmp_path), top="inference_core_axil")
    run_bench(design, AXIL_BENCH, env={"CORE_BENCH": str(tmp_path / "inference_core_bench.py")})


def test_both_benches_fail_on_a_corrupted_table(tmp_path):
    design, bench = write(InferenceCore(), tmp_path), tmp_path / "inference_core_bench.py"
    text = bench.read_text()
    image = bytes.fromhex(text.split('IMAGES.append(bytes.fromhex("')[1].split('"')[0])
    body = image[1:-12] + bytes(255 - byte for byte in image[-12:-4])
    corrupted = image[:1] + body + zlib.crc32(body).to_bytes(4, "little")
    bench.write_text(text.replace(image.hex(), corrupted.hex()))
    with pytest.raises(EdgefernsError, match="FAIL=2"):
        run_bench(design, bench, "one_model")
    with pytest.raises(EdgefernsError, match="FAIL=2"):
        wrapper = replace(design, top="inference_core_axil")
        run_bench(wrapper, AXIL_BENCH, "loads", {"CORE_BENCH": str(bench)})


@pytest.mark.slow
def test_the_default_core_routes_on_an_ice40up5k_with_room_for_a_shell(tmp_path):
    usage = place_and_route(write(InferenceCore(), tmp_path), "ice40", 36)
    assert usage.logic_cells <= 1400
    assert usage.block_rams <= 26
    assert usage.fmax >= 36


@pytest.mark.parametrize(
    ("sizes", "message"),
    [
        ({"features": 11}, "needs 12 features and the core has 11"),
        ({"nodes": 64}, "needs 65 node words and the core has 64"),
        ({"ferns": 19, "row_bits": 79}, "20 ferns and the core has 19; it needs 80 bits in a"),
        ({"table_kib": 1}, "needs 2 KiB of tables and the core has 1"),
    ],
)
def test_a_model_that_does_not_fit_is_refused(sizes, message):
    with pytest.raises(EdgefernsError, match=message):
        InferenceCore(**sizes).load_packet(make_model(groups=[{"bits": 16}]))


def test_the_command_line(cli, tmp_path):
    tiny_model().save(tmp_path / "tiny.ferns")
    make_model(groups=[{"listed": 4}]).save(tmp_path / "sparse.ferns")
    for options, message in [
        (("--lanes", 3), "choose from 8, 16"),
        (("--nodes", 0), "the range is 4 to"),
        (("--model", "sparse.ferns"), "sparse tables"),
        (("--model", "tiny.ferns", "--ferns", 4), "needs 5 ferns"),
    ]:
        status, _, errors = cli("core", "inference", "-o", "out", *options)
        assert (status, message in errors, (tmp_path / "out").exists()) == (1, True, False)
    assert cli("core", "inference", "-o", "out", "--model", "tiny.ferns", "--lanes", 16)[0] == 0
    text = (tmp_path / "out/inference_core.v").read_text()
    assert "LANES     = 16" in text
    assert "FERNS     = 5" in text
