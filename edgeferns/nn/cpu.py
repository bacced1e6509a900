"""The hard look-up for float32 on the CPU, in one pass each way."""

from typing import Any

import numpy as np
import torch
from numba import config, get_num_threads, njit, prange, set_num_threads
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn.functional import pad

from edgeferns.model.lanes import LANES, inlined, load, splat, store, total

_parallel: Any = njit(cache=True, nogil=True, parallel=True, error_model="numpy")


class HardLookup(torch.autograd.Function):
    """Equal to `portable_hard_lookup`, gradients included."""

    @staticmethod
    def forward(context: Any, *given: Tensor) -> Tensor:
        rows, origins, *nodes, tables = given
        ferns, _, columns = tables.shape
        tables = _whole_vectors(tables)
        leaves = torch.empty(len(rows), len(origins), ferns, dtype=torch.uint16)
        sums = torch.empty(len(rows), len(origins), tables.shape[-1], dtype=tables.dtype)
        context.save_for_backward(rows, origins, *nodes, tables, leaves)
        _run(_forward, rows, origins, *nodes, tables, leaves, sums)
        return sums[..., :columns]

    @staticmethod
    @once_differentiable
    def backward(context: Any, of_sums: Tensor) -> tuple[Tensor | None, ...]:
        rows, *_, thresholds, tables, _ = saved = context.saved_tensors
        parts = torch.get_num_threads()
        wanted = context.needs_input_grad[0]
        of_rows = rows.new_zeros(rows.shape if wanted else (0, 0))
        of_thresholds, of_tables = (t.new_zeros(parts, *t.shape) for t in (thresholds, tables))
        _run(_backward, *saved, _whole_vectors(of_sums), of_rows, of_thresholds, of_tables)
        of_tables = of_tables.sum(0)[..., : of_sums.shape[-1]]
        return of_rows if wanted else None, None, None, None, of_thresholds.sum(0), of_tables


def _whole_vectors(values: Tensor) -> Tensor:
    missing = -values.shape[-1] % LANES
    return pad(values, (0, missing)) if missing else values


def _run(kernel: Any, *tensors: Tensor) -> None:
    """On as many threads as torch uses, each with its part of the rows."""
    arrays = [tensor.detach().contiguous().numpy() for tensor in tensors]
    # Unsigned indices spare the kernels a test for negative ones.
    arrays = [array.view(np.uint64) if array.dtype == np.int64 else array for array in arrays]
    parts, before = torch.get_num_threads(), get_num_threads()
    torch.set_num_threads(parts)  # they share OpenMP, whose setting numba overwrites as it starts
    set_num_threads(min(parts, config.NUMBA_NUM_THREADS))
    kernel(parts, *arrays)
    set_num_threads(before)


@inlined
def _share(part: int, parts: int, count: int) -> Any:
    return range(part * count // parts, (part + 1) * count // parts)


@_parallel
def _forward(
    parts: int,
    rows: Any,
    origins: Any,
    reads: Any,
    rivals: Any,
    thresholds: Any,
    tables: Any,
    leaves: Any,
    sums: Any,
) -> None:
    ferns, n_leaves, width = tables.shape
    for part in prange(parts):
        for n in _share(np.int64(part), parts, len(rows)):
            for patch, origin in enumerate(origins):
                for fern in range(ferns):
                    leaf = 0
                    for level in range(reads.shape[1]):
                        value = rows[n, origin + reads[fern, level]]
                        if level < rivals.shape[1]:
                            value -= rows[n, origin + rivals[fern, level]]
                        leaf |= (value > thresholds[fern, level]) << level
                    leaves[n, patch, fern] = leaf
                for lane in range(0, width, LANES):
                    added = splat(0)
                    for fern in range(ferns):
                        added += load(
                            tables, (fern * n_leaves + leaves[n, patch, fern]) * width + lane
                        )
                    store(sums, (n * len(origins) + patch) * width + lane, added)


@_parallel
def _backward(
    parts: int,
    rows: Any,
    origins: Any,
    reads: Any,
    rivals: Any,
    thresholds: Any,
    tables: Any,
    leaves: Any,
    of_sums: Any,
    of_rows: Any,
    of_thresholds: Any,
    of_tables: Any,
) -> None:
    ferns, n_leaves, width = tables.shape
    for part in prange(parts):
        own = np.int64(part) * tables.size
        pulls = np.zeros_like(thresholds)  # apart, or the threads would share cache lines
        for n in _share(np.int64(part), parts, len(rows)):
            for patch, origin in enumerate(origins):
                start = (n * len(origins) + patch) * width
                for fern in range(ferns):
                    row = fern * n_leaves + leaves[n, patch, fern]
                    for lane in range(0, width, LANES):
                        at = own + row * width + lane
                        store(of_tables, at, load(of_tables, at) + load(of_sums, start + lane))
                    for level in range(reads.shape[1]):
                        yes, no = (row | 1 << level) * width, (row & ~(1 << level)) * width
                        gains = splat(0)
                        for lane in range(0, width, LANES):
                            change = load(tables, yes + lane) - load(tables, no + lane)
                            gains += change * load(of_sums, start + lane)
                        value = rows[n, origin + reads[fern, level]]
                        if level < rivals.shape[1]:
                            value -= rows[n, origin + rivals[fern, level]]
                        doubt = np.float32(1) + abs(value - thresholds[fern, level])
                        slope = np.float32(0.5) * total(gains) / (doubt * doubt)
                        pulls[fern, level] -= slope
                        if of_rows.size:
                            of_rows[n, origin + reads[fern, level]] += slope
                            if level < rivals.shape[1]:
                                of_rows[n, origin + rivals[fern, level]] -= slope
        for node in np.ndindex(thresholds.shape):
            of_thresholds[part, node[0], node[1]] = pulls[node]
