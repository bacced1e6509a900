"""From a set of images to a verified C header.

    python examples/fern_network.py fashion_mnist.npz

The file holds X_train, y_train, X_test and y_test. X is uint8: (N, height, width), (N, channels,
height, width), or square grey images as rows. Without a file, scikit-learn's small digits serve.
"""

import math
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from rich.progress import Progress
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from torch import nn

from edgeferns import export
from edgeferns.measure import verify
from edgeferns.nn import FernConv2d, FernLinear, to_model, training_steps

EPOCHS = 20


def load_images(path: Path | None) -> list[NDArray[Any]]:
    """X_train, X_test, y_train and y_test, with X as (N, channels, height, width)."""
    if path:
        with np.load(path) as file:
            parts = [file[name] for name in ("X_train", "X_test", "y_train", "y_test")]
    else:
        X, y = load_digits(return_X_y=True)
        parts = train_test_split(X.astype(np.uint8), y, random_state=0)
    shape = parts[0].shape[1:]
    size = shape[-2:] if len(shape) > 1 else [math.isqrt(shape[0])] * 2
    return [X.reshape(len(X), -1, *size) for X in parts[:2]] + parts[2:]


def build_net(channels: int, classes: int) -> nn.Sequential:
    """Ferns find local shapes, pooling forgives where they are, and more ferns read the result."""
    return nn.Sequential(
        nn.BatchNorm2d(channels, affine=False),
        FernConv2d(channels, 16, 3, padding=1, n_ferns=10, depth=5),
        nn.AdaptiveAvgPool2d(7),
        nn.BatchNorm2d(16, affine=False),
        nn.Flatten(),
        FernLinear(16 * 7 * 7, classes, n_ferns=460, depth=4),
    )


def train(net: nn.Module, X: NDArray[Any], y: NDArray[Any], epochs: int) -> None:
    with Progress() as bar:
        task = bar.add_task("Training")
        for step, steps, loss in training_steps(net, X, y, epochs, shift=min(X.shape[2:]) // 24):
            bar.update(task, completed=step, total=steps, description=f"Training, loss {loss:.2f}")


@torch.no_grad()
def classify(net: nn.Module, X: NDArray[Any]) -> NDArray[Any]:
    batches = torch.tensor(X).split(256)
    return np.concatenate([net(batch.float()).argmax(dim=1).numpy() for batch in batches])


def main() -> None:
    parser = ArgumentParser(description="Train a fern network, and write it as a C header.")
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--epochs", type=int, default=EPOCHS)
    parser.add_argument("-o", "--output", type=Path, default=Path("out"))
    options = parser.parse_args()

    X_train, X_test, y_train, y_test = load_images(options.data)
    labels, classes = np.unique(y_train, return_inverse=True)
    torch.manual_seed(0)
    net = build_net(X_train.shape[1], len(labels))
    train(net, X_train, classes, options.epochs)
    print(f"in PyTorch: {np.mean(labels[classify(net, X_test)] == y_test):.2%} of the test images")

    model = to_model(net, X_train, labels)
    print(f"in integers: {np.mean(model.predict(X_test) == y_test):.2%}")
    verify(model, X_test, on="c").require_equal()
    on_chip = verify(model, X_test[:20], on="cortex-m0")
    on_chip.require_equal()
    print(f"C gives the same scores; on an emulated Cortex-M0+: {on_chip.footprint}")

    print("wrote", *export(model, "c", options.output, name="images"))
    model.save(options.output / "images.ferns")


if __name__ == "__main__":
    main()
