"""Ensembles grown without some rows, which set the probability scale and choose a size.

The rows that a fern was optimized on cannot judge it, even with their own counts taken out.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from edgeferns.errors import EdgefernsError
from edgeferns.train.extra.ensemble import Data, Ensemble
from edgeferns.train.folds import folds
from edgeferns.train.task import Progress

_DEPTHS = (25, 20, 15, 12, 10, 8, 7, 6, 5, 4, 3, 2, 1)  # tried under a budget
_PILOT_ROWS = 20_000
_PILOT_FERNS = 32
_MOST_HELD_OUT = 5000
_LOG_SCALES = np.linspace(-7, 5, 256)

HeldOut = tuple[NDArray[np.uint8], NDArray[np.uint16]]  # codes and labels


@dataclass(frozen=True)
class Trial:
    depth: int
    loss: float  # the Brier score
    accuracy: float
    scale: float  # of the ferns' mean score


@dataclass(frozen=True)
class Trials:
    data: Data
    sown: Callable[[int], Ensemble]  # an ensemble of that depth, with no ferns yet
    time_ordered: bool
    seed: int

    def pilot(self, depth: int, n_ferns: int) -> Trial:
        """A few ferns on a few rows."""
        parts = list(self._folds(_PILOT_ROWS))
        ensembles = [replace(self.sown(depth), rows=rows) for rows, _ in parts]
        for ensemble in ensembles:
            ensemble.grow_to(min(n_ferns, max(_PILOT_FERNS, n_ferns // 20 // len(parts))))
        return self._judged(ensembles, [held for _, held in parts])

    def fill(
        self, flash: int, deepest: int, most_ferns: int, progress: Progress
    ) -> tuple[Ensemble, Trial]:
        """Fill the flash at each depth, and then again, on all rows, at the best."""
        depths = [deepest, *(depth for depth in _DEPTHS if depth < deepest)]
        parts, trials = list(self._folds(len(self.data.y))), []
        for done, depth in enumerate(depths):
            progress(f"Trying depth {depth}", 0.9 * done / len(depths))
            first, *others = (replace(self.sown(depth), rows=rows) for rows, _ in parts)
            first.fill(flash, most_ferns)
            if first.ferns or depth == 1:
                for ensemble in (first, *others):
                    ensemble.grow_to(len(first.ferns) or 1)
                trials.append(self._judged([first, *others], [held for _, held in parts]))
            if len(first.ferns) == most_ferns and min(trials, key=_loss).depth > depth:
                break  # shallower ferns can no longer make up for it in numbers

        progress("Training on all rows", 0.9)
        needs = []
        for trial in sorted(trials, key=_loss):
            ensemble = self.sown(trial.depth)
            needs.append(ensemble.fill(flash, most_ferns))
            if ensemble.ferns:
                return ensemble, trial
        raise EdgefernsError(
            f"a flash budget of {flash} bytes is too small; the smallest that works is {min(needs)}"
        )

    def _folds(self, most_rows: int) -> Iterator[tuple[NDArray[np.intp], HeldOut]]:
        codes, y = self.data.codes, self.data.y
        for train, rest in folds(y, self.time_ordered, most_rows, self.seed):
            held = rest[:: -(-len(rest) // _MOST_HELD_OUT)]
            yield train, (codes.take(held, axis=1), y[held])

    def _judged(self, ensembles: list[Ensemble], held: list[HeldOut]) -> Trial:
        pairs = zip(ensembles, held, strict=True)
        scores = np.vstack([each.scores(codes) / len(each.ferns) for each, (codes, _) in pairs])
        y = np.concatenate([y for _, y in held])
        right = int(np.sum(scores.argmax(axis=1) == y))

        def doubt(log_scale: float) -> float:
            """How far the mean confidence falls short of the accuracy, which is never quite 1."""
            confidence = softmax(np.exp(log_scale) * scores, axis=1).max(axis=1).mean()
            return float((right + 1) / (len(y) + 2) - confidence)

        # Naive Bayes makes some mistakes with great certainty, which would mislead a log loss.
        scale = np.exp(_LOG_SCALES[bisect_left(_LOG_SCALES[:-1], 0.0, key=lambda x: -doubt(x))])
        errors = softmax(scale * scores, axis=1)
        errors[np.arange(len(y)), y] -= 1
        brier = float(np.square(errors).sum(axis=1).mean())
        return Trial(ensembles[0].grower.method.depth, brier, right / len(y), scale)


def _loss(trial: Trial) -> float:
    return trial.loss
