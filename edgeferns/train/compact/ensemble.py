"""An ensemble in training: the arrays that the kernels work on, and the steps that change them."""

from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.model import Group, Layer
from edgeferns.model.lanes import padded_zeros
from edgeferns.train.compact.grow import Ferns, Rows, Step, add_fern, as_sums, grow_ferns
from edgeferns.train.compact.nodes import ANY_KIND, BINS, Proposals, Sample
from edgeferns.train.compact.numerics import ABSENT
from edgeferns.train.compact.refit import Noise, Schedule, refit_tables

_NOISE_STRETCHES = 8192
_MOST_FLIPS = 0.04
_LARGEST_VALUE_STEP = 4.0  # standard deviations


class Ensemble:
    def __init__(
        self,
        rows: Rows,
        n_classes: int,
        proposals: Proposals,
        kinds: Sequence[int],
        n_ferns: int,
        sample_size: int,
        seed: int,
    ) -> None:
        self.rows, self.n_classes, self.proposals = rows, n_classes, proposals
        self.kinds = np.array(kinds, np.int64)
        self.rng = np.random.default_rng(seed)
        self.state = self.rng.integers(2**63, size=1, dtype=np.uint64)
        (n_rows, width), depth = rows.targets.shape, len(kinds)
        self.ferns = Ferns(
            np.full((n_ferns, depth, 4), ANY_KIND, np.int64),
            np.zeros((n_ferns, depth)),
            np.zeros((n_ferns, n_rows), np.uint8),
            padded_zeros(n_ferns, 2**depth, width),
        )
        self.neighbours = np.arange(n_rows, dtype=np.uint32)[:, None]
        self.n_grown = 0
        self.scale = 0.0  # the largest table entry, once refitted

        shares = (rows.weights @ rows.targets)[:n_classes] / rows.weights.sum()
        self.bias = np.full(width, 0 if rows.values else ABSENT, np.float32)
        self.bias[:n_classes] = shares if rows.values else np.log(shares + 1e-9)
        self.scores, self._odds = padded_zeros(n_rows, width), padded_zeros(n_rows, width)
        self.scores[:] = self.bias

        size = min(sample_size, 2 * n_rows)
        self._sample = Sample(
            np.zeros(size, np.uint32),
            padded_zeros(size, width),
            np.zeros(size, np.uint8),
            np.zeros(size, np.int16),
            np.zeros(size, np.uint32),
            padded_zeros(2 ** (depth - 1) * BINS * width),
            padded_zeros(BINS, 1),
        )

    def boost(self, count: int, tries: int, rate: float) -> None:
        """Add ferns, each fitted to what those before it get wrong."""
        everywhere = np.ones(len(self.scores) + self.n_grown + count, np.uint8)
        limit = _LARGEST_VALUE_STEP if self.rows.values else 1.0
        self._grow(self.n_grown, self.n_grown + count, everywhere, tries, rate, limit)
        self.n_grown += count

    def regrow(self, tries: int, dropout: float) -> None:
        """Grow every fern again given the others, of which each row sees a random share."""
        present = self._coin_flips(len(self.scores) + self.n_grown, 1 - dropout)
        self.scores[:] = self.bias * (1 - dropout)
        for fern, (leaves, table) in enumerate(zip(*self.ferns[2:], strict=True)):
            add_fern(self.scores, leaves, table, present[fern:], 1.0)
        self._grow(0, self.n_grown, present, tries, 0.7, self.scale)

    def refit(
        self,
        bits: int,
        dropout: float,
        visits: int,
        rate: float,
        mixing: float = 0,
        pull: float = 0,
    ) -> None:
        """Fit all tables together to entries of `bits`, over that many visits to rows."""
        tables = self.ferns.tables
        if self.n_classes == 2:  # the model stores one column
            tables[:, :, 0] = -tables[:, :, 1]
        self.scale = self.scale or float(2.5 * tables[:, :, : self.n_classes].std()) + 1e-4
        work = padded_zeros(5, *tables.shape)
        work[0] = np.clip(tables / self.scale, -1, 1)

        batch = min(256, max(16, len(self.scores) // 8))
        schedule = Schedule(
            max(1, visits // batch), batch, rate, 2**bits, 1.0 - dropout, float(pull)
        )
        self.scale = refit_tables(
            self.rows,
            np.ascontiguousarray(self.ferns.leaves.T),
            work,
            self.bias,
            self.scale,
            self._noise(dropout, mixing),
            schedule,
            self.state,
        )
        tables[:] = work[1] * self.scale

    def first(self, count: int) -> "Ensemble":
        """The first ferns alone, sharing this ensemble's arrays."""
        part = copy(self)
        part.ferns, part.n_grown = Ferns(*(array[:count] for array in self.ferns)), count
        return part

    def to_layer(self, bits: int, shift: int) -> tuple[Layer, float]:
        """The refitted ferns as integers, and the logit or value of one unit of score."""
        tables = self.ferns.tables[:, :, : self.n_classes].astype(float)
        bias = self.bias[: self.n_classes].astype(float)
        scale = self.scale
        entries = np.rint((tables / scale + 1) / 2 * (2**bits - 1))
        if self.n_classes == 2:
            entries, scale = entries[:, :, 1:], 2 * scale
            bias = bias[1:] - bias[0] - scale * len(tables)
        elif self.rows.values:
            bias -= scale * len(tables)
        else:
            bias -= (bias.max() + bias.min()) / 2  # only differences count; small ones need a byte
        unit = 2 * scale / ((2**bits - 1) << shift)
        # Beyond what the ferns can outweigh, a bias changes no answer.
        reach = len(tables) * (2**bits - 1) << shift
        bias = np.clip(np.rint(bias / unit), -2 * reach, 2 * reach)

        nodes = self.ferns.nodes
        terms, signs, thresholds = as_sums(nodes.reshape(-1, 4))
        shape = nodes.shape[:2]
        sums = terms.reshape(*shape, 2), signs.reshape(*shape, 2), thresholds.reshape(shape)
        return Layer((Group(*sums, entries, bits, shift),), bias), unit

    def _grow(
        self, start: int, stop: int, present: NDArray[Any], tries: int, rate: float, limit: float
    ) -> None:
        ridge = float(np.clip(len(self.scores) / 300, 3, 16))
        grow_ferns(
            self.rows,
            self.ferns,
            start,
            stop,
            self.kinds,
            self.scores,
            self._odds,
            present,
            self.proposals,
            self._sample,
            Step(tries, float(rate), float(limit), ridge, self.n_classes),
            self.state,
        )

    def _noise(self, dropout: float, mixing: float) -> Noise:
        length = self.n_grown + _NOISE_STRETCHES
        flips, mixes = np.zeros((2, length), np.uint8)
        for level in range(len(self.kinds)):
            flips |= self._coin_flips(length, min(dropout / 10, _MOST_FLIPS)) << level
            mixes |= self._coin_flips(length, mixing) << level
        return Noise(self._coin_flips(length, 1 - dropout), flips, mixes, self.neighbours)

    def _coin_flips(self, count: int, chance: float) -> NDArray[np.uint8]:
        return (self.rng.random(count) < chance).view(np.uint8)
