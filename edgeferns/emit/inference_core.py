"""The loadable core, its AXI-Lite wrapper, and a bench with a small model made up to fit it."""

import numpy as np

from edgeferns.emit.cores import core_files
from edgeferns.emit.templates import render
from edgeferns.model import ClassHead, Encoder, Group, Inputs, Layer, Model
from edgeferns.model.ferns import MAX_DEPTH
from edgeferns.model.logic.image import VERSION, Command, InferenceCore, Status, predict_packets

TOP = "inference_core"
_VECTORS = 8


def render_inference_core(core: InferenceCore) -> dict[str, str]:
    values = {"core": core, "Command": Command, "Status": Status}
    files = core_files(
        "inference",
        TOP,
        ["leaves", "counts", "scores", "answer"],
        version=VERSION,
        max_depth=MAX_DEPTH,
        trials=[_trial(core, seed) for seed in range(2)],
        **values,
    )
    files[f"{TOP}_axil.v"] = render("verilog/inference_axil.v", top=TOP, **values)
    sources = [name for name in files if name.endswith(".v")]
    return files | {f"{TOP}.core": render("verilog/fusesoc.core", top=TOP, sources=sources)}


def _trial(core: InferenceCore, seed: int) -> tuple[bytes, list[tuple[bytes, bytes]]]:
    """A random model's load packet, and samples with their answers."""
    rng = np.random.default_rng(seed)
    features = min(core.features, 6 - seed)
    classes = min(core.row_bits, core.nodes // 2, 5 - seed)
    bits, depth = 2 if core.row_bits >= 2 * classes else 1, 2
    ferns = min(core.ferns, (core.nodes - classes) // depth, 6)
    shape = (ferns, depth, 2)
    signs = np.stack([np.ones(shape[:2], int), rng.integers(-1, 2, shape[:2])], axis=2)
    thresholds = rng.integers(-40, 40, shape[:2]) + 128 * signs.sum(axis=2)
    head = ClassHead(tuple(range(classes)), 1)
    tables = rng.integers(0, 2**bits, (ferns, 2**depth, head.n_columns))
    terms = rng.integers(0, features, shape, np.uint16)
    bias = rng.integers(-9, 0, head.n_columns, np.int32)
    group = Group(terms, signs, thresholds, tables, bits, seed)
    inputs = Inputs("uint8", tuple(map(str, range(features))))
    model = Model(inputs, Encoder(), Layer((group,), bias), head)

    X = rng.integers(0, 256, (_VECTORS, features))
    answers = [
        bytes([Status.OK, row.argmax(), 0]) + row.astype("<i4").tobytes() for row in model.scores(X)
    ]
    return core.load_packet(model), list(zip(predict_packets(model, X), answers, strict=True))
