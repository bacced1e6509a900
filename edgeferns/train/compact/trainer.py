"""One set of training rows, and the way from a recipe to a model of them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial, wraps
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from edgeferns.model import Encoder, Layer, Model
from edgeferns.model.c.layout import Node, Shape
from edgeferns.model.cost import encoder_cost
from edgeferns.model.encoder_fit import propose_channels
from edgeferns.model.head import columns_for
from edgeferns.model.lanes import padded_zeros
from edgeferns.model.prune import without_unused_channels
from edgeferns.train.compact import budget
from edgeferns.train.compact.ensemble import Ensemble
from edgeferns.train.compact.grow import Rows
from edgeferns.train.compact.neighbours import neighbours
from edgeferns.train.compact.nodes import Proposals
from edgeferns.train.compact.objective import Classes, Values, objective_of
from edgeferns.train.compact.proposals import propose
from edgeferns.train.compact.ranking import ChannelRanking
from edgeferns.train.compact.recipe import Recipe
from edgeferns.train.compact.teacher import Teacher, forest_values, teach, with_made_up_rows
from edgeferns.train.compact.validation import Calibration
from edgeferns.train.task import Task

_T = TypeVar("_T")

_ROWS_TO_TEACH = 200_000


@dataclass(frozen=True)
class Plan:
    """What a recipe comes to on these rows. Equal plans give equal models."""

    encoder: Encoder
    shape: Shape
    n_ferns: int
    dropout: float
    distillation: float
    sweeps: int
    luts: int = 0  # if not 0, ferns are dropped until the model fits so many
    mixing: float = 0
    pull: float = 0
    forest: bool = False


@dataclass(frozen=True)
class Effort:
    sample_size: int  # rows on which a node is judged
    tries: int  # candidates for each node
    visits: int  # to rows, in the last refit

    def thorough(self, size: int) -> "Effort":
        """The effort for the final model. With few ferns, each one matters more, and costs less."""
        passes = 8 if size <= 4096 else 2
        return Effort(16_000, self.tries * (1 + (size <= 8192)), passes * self.visits)


def _once(method: Callable[[Any], _T]) -> Callable[[Any], _T]:
    """Keep the result. Under Python 3.11, cached_property would make the folds take turns."""
    key = f"{method.__name__}_result"

    @wraps(method)
    def remembered(self: Any) -> _T:
        if key not in vars(self):
            vars(self)[key] = method(self)
        return vars(self)[key]

    return remembered


class Trainer:
    def __init__(
        self, task: Task, seed: int, teacher_size: int, validation: Task | None = None
    ) -> None:
        self.task, self.objective, self._seed = task, objective_of(task), seed
        self._teacher_size, self._validation = teacher_size, validation
        self._n_classes = self.objective.n_outputs
        self._prepared = lru_cache(maxsize=4)(partial(_prepare, task, self.objective))
        self._neighbours = lru_cache(maxsize=4)(partial(_neighbours, task, seed))

    def plan(self, recipe: Recipe) -> Plan:
        """Choose the encoder and count the ferns, with a simpler recipe if the budget is tiny."""
        encoder, shape = self._encoder_and_shape(recipe)
        cost = encoder_cost(encoder, self.task.inputs.dtype)
        n_ferns = budget.ferns_within(recipe.limit_for(shape.columns), shape, cost)
        if n_ferns < 3 and recipe.simpler() != recipe:
            return self.plan(recipe.simpler())
        return self._planned(recipe, encoder, shape, n_ferns)

    def _planned(self, recipe: Recipe, encoder: Encoder, shape: Shape, n_ferns: int) -> Plan:
        mixing = recipe.mixing if self.task.labels else 0
        forest = recipe.forest and recipe.distillation > 0
        learning = recipe.dropout, recipe.distillation, recipe.sweeps
        return Plan(encoder, shape, n_ferns, *learning, recipe.luts, mixing, recipe.pull, forest)

    def _encoder_and_shape(self, recipe: Recipe) -> tuple[Encoder, Shape]:
        task, singles = self.task, (Node.SINGLE,) * recipe.depth
        shape = Shape(recipe.levels, recipe.bits, columns_for(self._n_classes), task.X.shape[1])
        if not task.needs_encoder:
            return Encoder(), shape if shape.n_codes > 1 else replace(shape, levels=singles)
        if recipe.encoder_share == 0 and task.foldable and not task.categorical:
            folded = replace(self._proposed(), folded=True)
            return folded, replace(shape, levels=singles, raw_size=task.X.itemsize)
        room = budget.encoder_room(
            recipe.limit_for(shape.columns), recipe.encoder_share or 0.03, shape
        )
        encoder = self._ranking().best_within(room)
        levels = recipe.levels if len(encoder.linear) > 1 else singles
        return encoder, replace(shape, levels=levels, n_codes=len(encoder.channels))

    def _rows(self, plan: Plan) -> tuple[Rows, Proposals]:
        rows, proposals = self._prepared(plan.encoder)
        if plan.distillation:
            lesson, taught = self._forest_lesson() if plan.forest else self._lesson()
            rows = self.objective.rows(lesson, plan.encoder)
            trust = np.ones((len(lesson.y), 1), np.float32)  # made-up rows have no other label
            trust[: len(self.task.y)] = plan.distillation
            rows.targets[:] += trust * (taught - rows.targets)
        return rows, proposals

    def train(self, plan: Plan, effort: Effort, calibration: Calibration) -> Model:
        rows, proposals = self._rows(plan)
        shape = plan.shape
        ensemble = Ensemble(
            rows,
            self._n_classes,
            proposals,
            shape.levels,
            plan.n_ferns,
            effort.sample_size,
            self._seed,
        )
        self._add_neighbours(ensemble, plan)

        def refit(visits: int, rate: float) -> None:
            ensemble.refit(shape.bits, plan.dropout, visits, rate, plan.mixing, plan.pull)

        def finish() -> None:
            refit(effort.visits, rate=0.03)
            # Entries swing between two levels to the last step, which leaves the bias behind.
            if self._validation is None:
                refit(effort.visits // 8, rate=0.0)

        rate = min(0.5, max(0.05, 25 / plan.n_ferns))  # more ferns take smaller steps
        ensemble.boost(plan.n_ferns, effort.tries // 2, rate)
        for sweep in range(plan.sweeps + 1):
            refit(effort.visits // 4, rate=0.05)
            ensemble = ensemble.first(self._ferns_that_fit(ensemble, plan, calibration))
            if sweep < plan.sweeps:
                ensemble.regrow(effort.tries, plan.dropout)
        finish()
        while (count := self._ferns_that_fit(ensemble, plan, calibration)) < ensemble.n_grown:
            ensemble = ensemble.first(count)
            finish()
        return self._model(ensemble, plan, calibration)

    def _add_neighbours(self, ensemble: Ensemble, plan: Plan) -> None:
        if plan.mixing:  # made-up rows are their own neighbours
            near = self._neighbours(plan.encoder)
            ensemble.neighbours = ensemble.neighbours.repeat(near.shape[1], axis=1)
            ensemble.neighbours[: len(near)] = near

    def _ferns_that_fit(self, ensemble: Ensemble, plan: Plan, calibration: Calibration) -> int:
        """In flash, a fern costs the same whatever it learns, so the plan is exact."""
        return plan.n_ferns

    def _layer(self, ensemble: Ensemble, bits: int) -> tuple[Layer, float]:
        return ensemble.to_layer(bits, budget.score_shift(bits))

    def _model(self, ensemble: Ensemble, plan: Plan, calibration: Calibration) -> Model:
        ensemble = ensemble.first(ensemble.n_grown)
        ensemble.bias = ensemble.bias.copy()
        ensemble.bias[: self._n_classes] += self.objective.bias_change(calibration)
        layer, unit = self._layer(ensemble, plan.shape.bits)
        head = self.objective.head(layer, unit, calibration)
        return without_unused_channels(Model(self.task.inputs, plan.encoder, layer, head))

    @_once
    def teacher(self) -> Teacher:
        if len(self.task.y) <= _ROWS_TO_TEACH:
            rows, proposals = self._prepared(self._proposed())
        else:
            some = self.task.sample(_ROWS_TO_TEACH, self._seed)
            rows, proposals = _prepare(some, self.objective, self._proposed())
        held = self._validation
        validation = self.objective.rows(held, self._proposed()) if held else None
        return teach(rows, self._n_classes, proposals, self._teacher_size, self._seed, validation)

    def column_merits(self) -> NDArray[Any]:
        """How much the teacher gained from each feature."""
        width = self.task.X.shape[1]
        columns = [channel.column for channel in self._proposed().channels] or range(width)
        return np.bincount(columns, self.teacher().merits(len(columns)).sum(axis=1), width)

    @_once
    def _lesson(self) -> tuple[Task, NDArray[np.float32]]:
        lesson = with_made_up_rows(self.task, self._seed)
        if self.task.mentor is None:
            return lesson, self.teacher().targets(self._proposed().encode(lesson.X))
        taught = padded_zeros(len(lesson.y), self._n_classes + 1)
        taught[:, : self._n_classes] = self.objective.targets_from(self.task.mentor, lesson.X)
        return lesson, taught

    @_once
    def _forest_lesson(self) -> tuple[Task, NDArray[np.float32]]:
        lesson, encoder = with_made_up_rows(self.task, self._seed), self._proposed()
        return lesson, forest_values(
            self._prepared(encoder)[0], encoder.encode(lesson.X), self._seed
        )

    @_once
    def _proposed(self) -> Encoder:
        task = self.task
        if not task.needs_encoder:
            return Encoder()
        return propose_channels(
            task.X, task.y, task.weights / task.weights.mean(), task.categorical
        )

    @_once
    def _ranking(self) -> ChannelRanking:
        return ChannelRanking(self._proposed(), self.task.inputs.dtype, self.teacher())


def _neighbours(task: Task, seed: int, encoder: Encoder) -> NDArray[np.uint32]:
    return neighbours(encoder.encode(task.X), task.y, seed)


def _prepare(task: Task, objective: Classes | Values, encoder: Encoder) -> tuple[Rows, Proposals]:
    rows = objective.rows(task, encoder)
    n_linear = len(encoder.linear) if encoder.channels else len(rows.codes)
    return rows, propose(rows.codes, n_linear, rows.targets[:, : objective.n_outputs])
