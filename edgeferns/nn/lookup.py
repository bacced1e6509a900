"""The two ways to differentiate a table look-up, in PyTorch's own operations.

Each takes `rows` (N, values), the `origins` (patches) of the patches in a row, the nodes' `reads`
(ferns, depth) and `rivals` (ferns, pairs) from there, `thresholds` (ferns, depth) and `tables`
(ferns, leaves, columns). Each gives (N, patches, columns).
"""

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, pad, softsign

from edgeferns.nn.cpu import HardLookup


def paper_lookup(
    rows: Tensor, origins: Tensor, reads: Tensor, rivals: Tensor, thresholds: Tensor, tables: Tensor
) -> Tensor:
    """Blendowski and Heinrich's layer: a row counts for more the closer its answers were."""
    margins = _margins(rows, origins, reads, rivals, thresholds)
    weights = torch.linalg.vector_norm(margins.tanh().abs() - 1, dim=-1)
    return _add_rows(tables, _row_numbers(margins), weights)


def hard_lookup(rows: Tensor, *ferns: Tensor) -> Tensor:
    """Plain sums of rows. An answer's gradient is the difference of the rows that it picks from."""
    if rows.device.type == "cpu" and rows.dtype == ferns[-1].dtype == torch.float32:
        return HardLookup.apply(rows, *ferns)
    return portable_hard_lookup(rows, *ferns)


def portable_hard_lookup(
    rows: Tensor, origins: Tensor, reads: Tensor, rivals: Tensor, thresholds: Tensor, tables: Tensor
) -> Tensor:
    margins = _margins(rows, origins, reads, rivals, thresholds)
    numbers = _row_numbers(margins)
    sums = _add_rows(tables, numbers)
    if not margins.requires_grad:
        return sums
    # All zeros, but with a gradient: each node moves weight from the other row to its own.
    sureness = softsign(margins) * torch.where(margins > 0, 0.5, -0.5)
    moved = sureness - sureness.detach()
    flips = 1 << torch.arange(margins.shape[-1], device=margins.device)
    neighbours = (numbers[..., None] ^ pad(flips, (1, 0))).flatten(2)
    weights = torch.cat([moved.sum(-1, keepdim=True), -moved], dim=-1).flatten(2)
    return sums + _add_rows(tables.detach(), neighbours, weights)


def _margins(
    rows: Tensor, origins: Tensor, reads: Tensor, rivals: Tensor, thresholds: Tensor
) -> Tensor:
    """(N, patches, ferns, depth): by how much each node's value exceeds its threshold."""
    first, second = (
        rows.index_select(1, places.flatten()).view(len(rows), *places.shape)
        for places in (origins[:, None, None] + reads, origins[:, None, None] + rivals)
    )
    return first - pad(second, (0, reads.shape[1] - rivals.shape[1])) - thresholds


def _row_numbers(margins: Tensor) -> Tensor:
    """Of each fern's row, with all ferns' tables end to end."""
    ferns, levels = (torch.arange(n, device=margins.device) for n in margins.shape[-2:])
    return ((margins > 0).long() << levels).sum(-1) + (ferns << len(levels))


def _add_rows(tables: Tensor, numbers: Tensor, weights: Tensor | None = None) -> Tensor:
    weights = None if weights is None else weights.flatten(0, 1).to(tables.dtype)
    sums = embedding_bag(
        numbers.flatten(0, 1), tables.flatten(0, 1), mode="sum", per_sample_weights=weights
    )
    return sums.unflatten(0, numbers.shape[:2])
