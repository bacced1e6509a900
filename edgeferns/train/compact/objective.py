"""What is learned, classes or values: the targets, the judging of answers, and the head."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.errors import require
from edgeferns.model import ClassHead, Encoder, Head, Layer, Model, ValueHead
from edgeferns.model.lanes import padded_zeros
from edgeferns.train.compact.grow import Rows
from edgeferns.train.compact.validation import Calibration, Judgement, judge, judge_values
from edgeferns.train.task import Task

_LARGEST_VALUE = 1e34  # leaves the sum of all ferns room within float32
_FEWEST_STEPS = 100  # of float32 in the values' range


class Classes:
    """The ferns add up to logits, one for each class."""

    def __init__(self, task: Task) -> None:
        self._labels, self._emphasis = task.labels, task.emphasis()
        self.n_outputs = len(task.labels)

    def rows(self, task: Task, encoder: Encoder) -> Rows:
        targets = padded_zeros(len(task.y), self.n_outputs + 1)
        targets[np.arange(len(task.y)), task.y] = 1
        return Rows(encoder.encode(task.X), targets, _even(task.weights * self._emphasis[task.y]))

    def bias_change(self, calibration: Calibration) -> NDArray[Any]:
        return -calibration.undone * np.log(self._emphasis) / calibration.sharpness

    def head(self, layer: Layer, unit: float, calibration: Calibration) -> Head:
        return ClassHead(self._labels, float(np.clip(unit * calibration.sharpness, 1e-6, 10)))

    def outputs(self, model: Model, X: NDArray[Any]) -> NDArray[Any]:
        """What `judge` takes, for converted inputs."""
        return _scores(model, X) * model.class_head.scale

    def targets_from(self, model: Model, X: NDArray[Any]) -> NDArray[Any]:
        """Another model's answers, to learn from."""
        columns = model.class_head.indices(self._labels)
        odds = model.class_head.probabilities(_scores(model, X))[:, columns] * self._emphasis
        # The floor keeps their squares from going denormal.
        return np.maximum(odds / odds.sum(axis=1, keepdims=True), 1e-12)

    def judge(self, outputs: NDArray[Any], y: NDArray[Any], weights: NDArray[Any]) -> Judgement:
        return judge(outputs, y, weights, self._emphasis)


class Values:
    """The ferns add up to the value, in standard deviations from its mean."""

    n_outputs = 1

    def __init__(self, task: Task) -> None:
        self._mean = float(np.average(task.y, weights=task.weights))
        self._spread = math.sqrt(np.average(np.square(task.y - self._mean), weights=task.weights))

    def rows(self, task: Task, encoder: Encoder) -> Rows:
        targets = padded_zeros(len(task.y), 2)
        targets[:, 0] = self._standard(task.y)
        return Rows(encoder.encode(task.X), targets, _even(task.weights), values=True)

    def bias_change(self, calibration: Calibration) -> NDArray[Any]:
        return np.zeros(1)

    def head(self, layer: Layer, unit: float, calibration: Calibration) -> Head:
        return ValueHead.of(unit * calibration.sharpness * self._spread, self._mean, layer)

    def outputs(self, model: Model, X: NDArray[Any]) -> NDArray[Any]:
        return model.head.predict(_scores(model, X))[:, None]

    def targets_from(self, model: Model, X: NDArray[Any]) -> NDArray[Any]:
        return self._standard(model.head.predict(_scores(model, X)))[:, None]

    def judge(self, outputs: NDArray[Any], y: NDArray[Any], weights: NDArray[Any]) -> Judgement:
        return judge_values(self._standard(outputs[:, 0]), self._standard(y), weights)

    def _standard(self, values: NDArray[Any]) -> NDArray[Any]:
        return (values - self._mean) / (self._spread or 1)


def objective_of(task: Task) -> Classes | Values:
    return Classes(task) if task.labels else Values(task)


def require_float32(y: NDArray[np.float64]) -> None:
    """The model's answer is a float32, which must be able to tell the values apart."""
    largest = float(np.abs(y).max())
    require(largest <= _LARGEST_VALUE, f"the target reaches {largest:g}; the limit is 1e34")
    step = max(largest * 2.0**-23, 2.0**-126)
    require(
        y.min() == y.max() or np.ptp(y) >= _FEWEST_STEPS * step,
        f"the target only varies by {np.ptp(y):.2g} around {y.mean():.3g}, which the model's "
        "float32 answer cannot show; subtract an offset, or use a smaller unit",
    )


def _scores(model: Model, X: NDArray[Any]) -> NDArray[np.int32]:
    """X may be of another type than the model's, but its categories are numbered already."""
    return model.scores_of_converted(replace(model.inputs, categories={}).convert(X), n_jobs=1)


def _even(weights: NDArray[Any]) -> NDArray[np.float32]:
    return (weights / weights.mean()).astype(np.float32)
