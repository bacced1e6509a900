"""`FernAnomalyDetector`: the scikit-learn face of counting ferns, and a learning board's twin."""

from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import OutlierMixin
from sklearn.utils.validation import check_is_fitted

from edgeferns.errors import require
from edgeferns.model import AnomalyHead, Model
from edgeferns.model.baseline import OCTAVE
from edgeferns.model.cost import parse_bytes
from edgeferns.train.anomaly import rule
from edgeferns.train.anomaly.fit import FEWEST_ROWS, fit_detector
from edgeferns.train.anomaly.windows import fit_windows
from edgeferns.train.base import seed_from
from edgeferns.train.task import Progress
from edgeferns.train.windows.estimator import WindowEstimator


class FernAnomalyDetector(OutlierMixin, WindowEstimator):
    """Flags samples that are unlike the normal ones that it has seen, within a budget of flash.

    Parameters
    ----------
    flash : str or int, default="4k"
        Bytes that code, tables and encoder may take on a Cortex-M0+. A k is 1,024.
    false_alarms : float, default=0.01
        The share of new normal samples to flag, from 0.00001 to 0.5.
    horizon : int, default=4096
        About how many samples the tables remember while they go on learning; 200 to 50,000.
    hop : int, optional
        For X of shape (windows, time, channels), as for `FernClassifier`.
    time_ordered : bool, default=False
        Whether the rows are a log in time order. The threshold is then set on whole stretches.
    input_type, categorical_features, n_jobs, random_state
        As for `FernClassifier`.

    Attributes
    ----------
    model_ : Model
        The integer model, with the state that a board needs to go on learning.
    offset_ : float
        The threshold: `decision_function` is `score_samples` less this.
    predictions_ : ndarray of shape (rows,)
        The answer that each sample of the last `partial_fit` got, just before it was learned.
    """

    def __init__(
        self,
        flash: str | int | None = "4k",
        *,
        false_alarms: float = 0.01,
        horizon: int = 4096,
        hop: int | None = None,
        time_ordered: bool = False,
        input_type: str | None = None,
        categorical_features: Any = None,
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.flash = flash
        self.false_alarms = false_alarms
        self.horizon = horizon
        self.hop = hop
        self.time_ordered = time_ordered
        self.input_type = input_type
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs
        self.random_state = random_state

    @classmethod
    def from_model(cls, model: Model) -> Self:
        """A fitted detector that goes on from a saved model, or from a board's."""
        require(model.baseline, "the model is no detector that can learn")
        assert isinstance(model.head, AnomalyHead)
        detector = cls(false_alarms=model.head.false_alarms)
        detector.model_, detector.n_features_in_ = model, model.inputs.size
        return detector

    def fit(
        self, X: Any, y: Any = None, *, groups: Any = None, progress: Progress | None = None
    ) -> Self:
        """Learn from normal rows; y is ignored. The threshold is set on whole `groups`."""
        flash = parse_bytes("4k" if self.flash is None else self.flash)
        false_alarms = self._setting("false_alarms", 1e-5, 0.5, Real)
        horizon = self._setting("horizon", 200, 50_000)
        X = self._checked_rows(X)
        task = self._described(X, np.zeros(len(X), np.intp))
        count = len(task.X)
        require(count >= FEWEST_ROWS, f"{count} sample(s) are too few; give at least {FEWEST_ROWS}")
        task = replace(self._weighed(task, task.weights, groups), time_ordered=self.time_ordered)
        seed, report = seed_from(self.random_state), progress or (lambda *_: None)
        fit = partial(
            fit_detector, false_alarms=false_alarms, horizon=horizon, seed=seed, progress=report
        )
        windows = bool(task.inputs.shape)
        require(
            windows or self.hop is None, "hop is for windows: X of shape (windows, time, channels)"
        )
        self.model_ = fit_windows(task, flash, self.hop, fit) if windows else fit(task, flash)
        return self

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Learn normal samples in their order, bit for bit as a board does. At first, `fit`."""
        if not self.__sklearn_is_fitted__():
            return self.fit(X)
        self.model_, flagged = rule.learn(self.model_, self._converted(X, self.model_.inputs))
        self.predictions_ = np.where(flagged, -1, 1)
        return self

    def forget(self) -> Self:
        """Keep the ferns and empty their tables, so that `partial_fit` learns another machine."""
        check_is_fitted(self)
        self.model_ = rule.forget(self.model_)
        return self

    def predict(self, X: Any) -> NDArray[np.int64]:
        """-1 for an anomaly, and 1 for a normal sample."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """Below 0 for an anomaly."""
        return self._in_bits(-self._scores(X)[:, 0])

    def score_samples(self, X: Any) -> NDArray[np.float64]:
        """The lower, the stranger. Leaves that are half as full lower it by 1."""
        return self._in_bits(-self._scores(X)[:, 0] + self.model_.layer.bias[0])

    @property
    def offset_(self) -> float:
        return float(self._in_bits(self.model_.layer.bias)[0])

    def _in_bits(self, sums: NDArray[Any]) -> NDArray[np.float64]:
        return np.asarray(sums / (OCTAVE * self.model_.layer.groups[0].n_ferns))
