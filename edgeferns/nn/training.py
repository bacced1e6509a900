"""A training loop whose settings suit fern layers."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from edgeferns.errors import require

_WARM_UP = 0.05  # of all steps
_SMOOTHING = 0.05


class Progress(NamedTuple):
    step: int
    steps: int
    loss: float


def training_steps(
    net: nn.Module,
    X: Any,
    y: Any,
    epochs: int,
    *,
    shift: int = 0,
    rate: float = 0.01,
    decay: float = 0.05,
    batch: int = 128,
) -> Iterator[Progress]:
    """Train a classifier with AdamW, one step for each item taken. `y` numbers the classes from 0.

    Each time that an image or a signal is seen, it is moved by up to `shift` places along each
    axis. The net is left in evaluation mode. `torch.manual_seed` makes a run repeatable.
    """
    X, y = torch.as_tensor(X), torch.as_tensor(y).long()
    require(len(X) == len(y) > 1, f"there are {len(X):,} samples and {len(y):,} labels")
    device = next(net.parameters()).device
    groups = [_settings(name, values, rate, decay) for name, values in net.named_parameters()]
    optimizer = torch.optim.AdamW(groups, fused=True)
    batches = max(len(X) // batch, 1)
    steps = epochs * batches
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer,
        lambda step: min((step + 1) / steps / _WARM_UP, (1 - step / steps) / (1 - _WARM_UP)),
    )
    net.train()
    for epoch in range(epochs):
        for index, rows in enumerate(torch.randperm(len(X)).tensor_split(batches)):
            logits = net(_shifted(X[rows], shift).to(device, torch.float32))
            loss = nn.functional.cross_entropy(
                logits, y[rows].to(device), label_smoothing=_SMOOTHING
            )
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
            yield Progress(epoch * batches + index + 1, steps, loss.item())
    net.eval()


def _settings(name: str, values: Tensor, rate: float, decay: float) -> dict[str, Any]:
    if name.endswith("tables"):
        rate *= (24 / len(values)) ** 0.5  # the more ferns add up, the smaller their entries
    # Thresholds and biases are positions, which nothing should pull to 0.
    decays = values.dim() > 1 and not name.endswith("thresholds")
    return {"params": [values], "lr": rate, "weight_decay": decay * decays}


def _shifted(x: Tensor, most: int) -> Tensor:
    """Each sample moved at random. The values at the edge fill the gap."""
    for axis in range(2, x.dim()) if most else ():
        places = torch.arange(x.shape[axis]) + torch.randint(-most, most + 1, (len(x), 1))
        shape = [len(x), *(-1 if other == axis else 1 for other in range(1, x.dim()))]
        x = x.take_along_dim(places.clamp(0, x.shape[axis] - 1).view(shape).to(x.device), axis)
    return x
