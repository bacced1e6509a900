"""What the family's estimators share: checking the settings, and fitting."""

import math
from dataclasses import replace
from functools import partial
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import psutil
from joblib import cpu_count, effective_n_jobs
from numpy.typing import NDArray

from edgeferns.errors import EdgefernsError, require
from edgeferns.model.cost import parse_bytes, spell_bytes
from edgeferns.model.sparse import MAX_SPARSE_DEPTH
from edgeferns.train.base import ModelClassifier, seed_from
from edgeferns.train.codes import coded, one_channel_each
from edgeferns.train.extra.ensemble import Data, Ensemble
from edgeferns.train.extra.fern import Grower
from edgeferns.train.extra.likelihood import Likelihood
from edgeferns.train.extra.method import Method
from edgeferns.train.extra.nodes import attributes
from edgeferns.train.extra.search import MAX_ROWS
from edgeferns.train.extra.tally import tally_shape
from edgeferns.train.extra.trials import Trials
from edgeferns.train.task import Progress

MAX_FERNS = 100_000
_SAMPLED_VALUES = 2**22  # fit the encoder of data that stays on disk


class CountingFerns(ModelClassifier):
    n_ferns: int
    depth: int
    flash: str | int | None
    class_prior: Any
    time_ordered: bool
    random_state: Any

    def fit(self, X: Any, y: Any, *, progress: Progress | None = None) -> Self:
        """Train. `progress(stage, share_done)` is called along the way."""
        n_ferns = self._setting("n_ferns", 1, MAX_FERNS)
        flash = None if self.flash is None else parse_bytes(self.flash)
        method, on_disk = self._method(), isinstance(X, np.memmap)
        X, labels = self._labelled(X, y)
        require(len(X) <= MAX_ROWS, f"{len(X):,} rows; the limit is {MAX_ROWS:,}")
        self._check_memory(len(X), method.depth, flash)
        step = -(-len(X) // max(_SAMPLED_VALUES // X.shape[1], 20_000)) if on_disk else 1
        sample = self._described(X[::step] if on_disk else X, labels[::step])
        encoder = one_channel_each(sample, method.mixes_features)
        seed = seed_from(self.random_state)
        choices = attributes(method, encoder.n_codes(sample.inputs), np.random.default_rng(seed))
        prior, report = self._log_prior(labels), progress or (lambda stage, share: None)

        def sown(depth: int) -> Ensemble:
            shaped = replace(method, depth=depth)
            grower = Grower(shaped, seed, len(prior), choices, Likelihood(shaped, len(X)))
            return Ensemble(data, grower, self.n_jobs)

        with coded(X, sample.inputs, encoder, on_disk) as codes:
            data = Data(sample.inputs, sample.labels, encoder, codes, labels.astype("u2"), prior)
            trials = Trials(data, sown, bool(self.time_ordered), seed)
            if flash is None:
                ensemble, trial = sown(method.depth), trials.pilot(method.depth, n_ferns)
                ensemble.grow_to(n_ferns, partial(report, "Growing ferns"))
            else:
                ensemble, trial = trials.fill(flash, method.depth, n_ferns, report)
            self._adopt(ensemble)
        self.model_ = ensemble.model(trial.scale / len(ensemble.ferns))
        self.validation_accuracy_ = None if flash is None else trial.accuracy
        return self

    def _method(self) -> Method:
        raise NotImplementedError

    def _adopt(self, ensemble: Ensemble) -> None:
        self.method_ = ensemble.grower.method
        self.n_leaves_ = np.array([len(fern.leaves) for fern in ensemble.ferns])

    def _number(self, name: str, low: float, high: float) -> float:
        return float(self._setting(name, low, high, Real))

    def _depth(self) -> int:
        if isinstance(self.depth, Integral) and MAX_SPARSE_DEPTH < self.depth <= 1000:
            size = spell_bytes(2 ** int(self.depth))
            raise EdgefernsError(
                f"a depth of {self.depth} is over the limit of {MAX_SPARSE_DEPTH}: "
                f"a full table would need {size} for each class"
            )
        return int(self._setting("depth", 1, MAX_SPARSE_DEPTH))

    def _log_prior(self, labels: NDArray[Any]) -> NDArray[np.float64]:
        count = len(self.classes_)
        if self.class_prior is None:
            return np.log(np.bincount(labels))
        uniform = isinstance(self.class_prior, str) and self.class_prior == "uniform"
        prior = np.ones(count) if uniform else np.asarray(self.class_prior)
        require(
            prior.shape == (count,) and prior.dtype.kind in "iuf" and (prior > 0).all(),
            f'class_prior must be None, "uniform" or {count} positive numbers',
        )
        return np.log(np.minimum(prior, 1e300))

    def _check_memory(self, n_rows: int, depth: int, flash: int | None) -> None:
        """Against the worst case, in which every row has a leaf of its own."""
        n_classes, leaves = len(self.classes_), min(2**depth, n_rows)
        slots, class_bits = tally_shape(n_rows, depth, n_classes)
        scratch = (
            slots * (36 + (4 << class_bits)) + leaves * 5 * n_classes + n_rows * (5 * depth + 90)
        )
        ferns = self.n_ferns * (leaves * (n_classes + 4) + 1000)
        threads = min(effective_n_jobs(self.n_jobs), cpu_count())  # a cluster has its own memory
        # The tables exist in pieces, joined, and as the model's own copy.
        need = 3 * min(ferns, 16 * (flash or math.inf)) + threads * scratch
        memory = psutil.virtual_memory().total
        require(
            need <= memory and slots << class_bits <= 2**32,
            f"{self.n_ferns:,} ferns of depth {depth} with {n_classes:,} classes could need "
            f"{spell_bytes(need)} on {n_rows:,} rows, and this computer has "
            f"{spell_bytes(memory)}; lower the depth or the number of ferns",
        )
