"""Fern networks: the example's net, and the paper's net beside its CNN and XNOR twins."""

import time
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from benchmarks.cnn_int8 import measure_cnn
from benchmarks.twins import CLASSES, microjoules, paper_net
from edgeferns.measure import verify
from edgeferns.nn import to_model, training_steps
from examples import fern_network
from examples.fern_network import classify

KINDS = ("example", "hard", "cnn", "xnor", "paper")
RATES = {"hard": 0.03, "paper": 0.03, "cnn": 0.01, "xnor": 0.01}
_EMULATED = 20  # images


def measure(kind: str, path: Path, epochs: int) -> dict[str, Any]:
    X_train, X_test, y_train, y_test = fern_network.load_images(path)
    torch.manual_seed(0)
    net = fern_network.build_net(1, CLASSES) if kind == "example" else paper_net(kind)
    start = time.process_time()
    if kind == "example":
        fern_network.train(net, X_train, y_train, fern_network.EPOCHS)
    else:
        list(training_steps(net, X_train, y_train, epochs, rate=RATES[kind]))
    seconds = time.process_time() - start

    answers = classify(net, X_test)
    figures = {
        "parameters": sum(parameter.numel() for parameter in net.parameters()),
        "µJ": round(microjoules(net, torch.tensor(X_test[:1]).float()), 2),
        "CPU minutes": round(seconds / 60, 1),
        "accuracy": _percent(answers == y_test),
    }
    if kind in ("example", "hard"):
        model = to_model(net, X_train)
        verify(model, X_test, on="c").require_equal()
        verdict = verify(model, X_test[:_EMULATED], on="cortex-m0")
        verdict.require_equal()
        figures |= {"lowered": _percent(model.predict(X_test) == y_test), "M0+": verdict.footprint}
    elif kind == "cnn":
        footprint, classes = measure_cnn(net, X_test[:_EMULATED])
        figures |= {"int8 agrees": _percent(classes == answers[:_EMULATED]), "M0+": footprint}
    return figures


def step_milliseconds(net: nn.Module) -> float:
    """The median wall time of a training step on 128 images."""
    X, y = torch.rand(128 * 25, 1, 28, 28), torch.randint(CLASSES, (128 * 25,))
    ends = [time.perf_counter() for _ in training_steps(net, X, y, 1)]
    return float(np.median(np.diff(ends))) * 1000


def _percent(hits: NDArray[np.bool_]) -> float:
    return round(100 * float(hits.mean()), 2)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="*", help="such as mnist.npz; 28 by 28 pixels")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--epochs", type=int, default=8, help="of the paper's net and its twins")
    options = parser.parse_args()
    if not options.files:
        for kind in KINDS[1:]:
            print(f"{kind}: {step_milliseconds(paper_net(kind)):.0f} ms a step", flush=True)
    for path in options.files:
        for kind in options.kinds:
            print(path.stem, kind, measure(kind, path, options.epochs), flush=True)


if __name__ == "__main__":
    main()
