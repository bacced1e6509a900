"""Judging a model on held-out rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar

from edgeferns.train.task import Task


@dataclass(frozen=True)
class Calibration:
    sharpness: float = 1  # the factor on the logits, or on the values' distance from their mean
    undone: float = 0  # the share of the rare classes' emphasis that is taken off them


@dataclass(frozen=True)
class Judgement:
    loss: float
    accuracy: float  # for values, R²
    calibration: Calibration


def split(task: Task, most_rows: int, seed: int) -> list[tuple[Task, Task]]:
    return [(task.subset(train), task.subset(rest)) for train, rest in task.folds(most_rows, seed)]


def judge(
    logits: NDArray[Any], y: NDArray[np.intp], weights: NDArray[Any], emphasis: NDArray[Any]
) -> Judgement:
    """The logits were trained with the classes' `emphasis`, and the loss weighs them so too."""
    rows, logits = np.arange(len(y)), logits.astype(np.float32)
    emphasized, excess = weights * emphasis[y], np.log(emphasis, dtype=np.float32)
    # As in Platt scaling, n rows cannot show an error rate under about 1/n.
    doubt = 1 / (len(y) + 2)

    def log_probabilities(sharpness: float, undone: float) -> NDArray[np.float32]:
        shifted = logits * np.float32(sharpness) - np.float32(undone) * excess
        shifted -= shifted.max(axis=1, keepdims=True)
        return shifted - np.log(np.exp(np.maximum(shifted, -50)).sum(axis=1, keepdims=True))

    def log_loss(sharpness: float, undone: float, weights: NDArray[Any]) -> float:
        logs = log_probabilities(sharpness, undone)
        surprise = -(1 - doubt) * logs[rows, y] - doubt * logs.mean(axis=1)
        return float(np.average(surprise, weights=weights))

    def minimize(function: Callable[[float], float], low: float, high: float) -> float:
        return float(minimize_scalar(function, bounds=(low, high), options={"xatol": 0.01}).x)

    sharpness = math.exp(minimize(lambda x: log_loss(math.exp(x), 0, emphasized), -2.3, 2.3))
    # A rare class that overlaps others needs all of its emphasis undone; one apart needs none.
    undone = minimize(lambda x: log_loss(sharpness, x, weights), 0, 1) if excess.any() else 0
    right = log_probabilities(sharpness, undone).argmax(axis=1) == y

    errors = np.exp(np.maximum(log_probabilities(sharpness, 0), -30))
    errors[rows, y] -= 1
    # The Brier score follows accuracy closely; the log loss is the steadier of the two.
    brier = float(np.average(np.square(errors).sum(axis=1), weights=emphasized))
    loss = brier + log_loss(sharpness, 0, emphasized) / 2
    return Judgement(
        loss, float(np.average(right, weights=weights)), Calibration(sharpness, undone)
    )


def judge_values(predicted: NDArray[Any], y: NDArray[Any], weights: NDArray[Any]) -> Judgement:
    """Both are in standard deviations from the mean of the training rows."""

    def mean(values: NDArray[Any]) -> float:
        return float(np.average(values, weights=weights))

    # A model that has learned noise does better when it is drawn towards the mean.
    sharpness = float(np.clip(mean(predicted * y) / (mean(predicted**2) + 1e-12), 0.05, 1.1))
    loss, variance = mean((sharpness * predicted - y) ** 2), mean((y - mean(y)) ** 2)
    return Judgement(loss, 1 - loss / variance if variance else 1, Calibration(sharpness))
