"""From a recipe to a model in stages, whose mean instructions keep to the recipe's."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeferns.errors import EdgefernsError, require
from edgeferns.model import ClassHead, Encoder, Group, Linear, Model
from edgeferns.model.c.layout import SIGNS, Node, Shape
from edgeferns.model.c.unrolled import LANE, MOST_FERNS
from edgeferns.model.cost import Cost, encoder_cost, model_cost, route
from edgeferns.model.prune import without_unused_channels
from edgeferns.train.compact.budget import MAX_FERNS, score_shift
from edgeferns.train.compact.recipe import Recipe
from edgeferns.train.compact.trainer import Effort, Plan, Trainer
from edgeferns.train.compact.validation import Calibration
from edgeferns.train.speed.cascade import Cascade
from edgeferns.train.speed.exits import NEVER, Trial
from edgeferns.train.speed.stages import BIAS_ROOM, UNROLLED_BITS, Stages, unrolls
from edgeferns.train.task import Task

_WORST_CASE = 4  # times the budget for the mean, about
_FIRST_STAGE = 0.45  # of the ferns that the budget pays for, at most
_MOST_COUNTED_ROWS = 5000
_DEAREST_NODE = Cost(40, 10)  # beyond a sketch's, for a far feature or one with gaps
_NO_ROOM = "not even one fern fits the budgets; raise them"


@dataclass(frozen=True, kw_only=True)
class SpeedPlan(Plan):
    stages: Stages
    limit: Cost


class SpeedTrainer(Trainer):
    """Exits are placed on the validation rows; the final fit sets some rows aside for that."""

    def __init__(
        self, exits: bool, task: Task, seed: int, teacher_size: int, validation: Task | None = None
    ) -> None:
        self._counted = validation.X if validation and exits else None
        self._final = validation is None
        if exits and self._final:
            task, self._counted = _set_aside(task, seed)
        super().__init__(task, seed, teacher_size, validation)

    def require_room(self, limits: Recipe) -> int:
        """The flash of the smallest model that keeps to both budgets."""
        costs = [self._sketch_cost(recipe, 1) for recipe in _simplest(limits)]
        quick = [cost.flash for cost in costs if cost.instructions <= limits.limit.instructions]
        fewest = math.ceil(min(cost.instructions for cost in costs))
        works = "the smallest that works is"
        require(
            quick, f"a budget of {limits.instructions} instructions is too small; {works} {fewest}"
        )
        require(
            limits.flash >= min(quick),
            f"a flash budget of {limits.flash} bytes is too small; {works} {min(quick)}",
        )
        return min(quick)

    def plan(self, recipe: Recipe) -> SpeedPlan:
        shallower = (replace(recipe, depth=depth) for depth in range(recipe.depth, 0, -1))
        for fewest, each in [*((3, r) for r in shallower), *((1, r) for r in _simplest(recipe))]:
            plan = self._plan(each)
            if plan and plan.n_ferns >= fewest:
                return plan
        raise EdgefernsError(_NO_ROOM)

    def _plan(self, recipe: Recipe) -> SpeedPlan | None:
        """Nodes differ in cost, so this is an estimate, and training drops what does not fit."""
        (encoder, shape), limit = self._encoder_and_shape(recipe), recipe.limit
        one, many = (self._sketch_cost(recipe, count) for count in (1, 25))
        each = max((many.instructions - one.instructions) / 24, 1)
        paid = 1 + (limit.instructions - one.instructions) / each
        beyond = 0 if self._counted is None else (_WORST_CASE - 1) * limit.instructions / each
        room = 1 + (limit.flash - one.flash) / max((many.flash - one.flash) / 24, 1)
        most = MOST_FERNS if shape.columns == 1 else (LANE - BIAS_ROOM) * 2 // 3
        count = int(min(paid + beyond, room, most if unrolls(shape) else MAX_FERNS))
        if min(paid, count) < 1:
            return None
        soon = np.clip(_FIRST_STAGE * min(paid, count), 4, 8 if unrolls(shape) else 40)
        fewest = count if self._counted is None else min(paid, soon)
        settings = recipe.dropout, recipe.distillation, recipe.sweeps
        stages = Stages.down_to(shape, count, fewest)
        return SpeedPlan(
            encoder, shape, count, *settings, mixing=recipe.mixing, stages=stages, limit=limit
        )

    def _encoder_and_shape(self, recipe: Recipe) -> tuple[Encoder, Shape]:
        task, (encoder, shape) = self.task, super()._encoder_and_shape(recipe)
        if task.categorical and task.foldable and recipe.encoder_share == 0:
            # Ranking the categories may take longer than the ferns, which can split their indices.
            numbers = (c for c in self._proposed().channels if c.column not in task.categorical)
            indices = (Linear(column, 0, 0) for column in sorted(task.categorical))
            encoder = Encoder.of((*numbers, *indices), folded=True)
            shape = replace(shape, levels=(Node.SINGLE,) * shape.depth, raw_size=task.X.itemsize)
        if encoder.folded and unrolls(shape) and self.task.X.dtype.kind == "f":
            encoder = _missing_as_zero(encoder, self.task.X)
        return encoder, shape

    def _sketch_cost(self, recipe: Recipe, count: int) -> Cost:
        """Of so many ferns with random nodes."""
        encoder, shape = self._encoder_and_shape(recipe)
        size, n_codes = (count, shape.depth), encoder.n_codes(self.task.inputs)
        terms = np.random.default_rng(0).integers(n_codes, size=(*size, 2), dtype=np.uint16)
        signs = np.broadcast_to(SIGNS[list(shape.levels)], terms.shape)
        tables = np.zeros((count, 2**shape.depth, shape.columns))
        shift = score_shift(shape.bits)
        ferns = Group(terms, signs, np.full(size, 127), tables, shape.bits, shift)
        layer = Stages(shape, (count,)).layer(ferns, np.zeros(shape.columns), np.ones(count) * 128)
        model = Model(self.task.inputs, encoder, layer, ClassHead(self.task.labels, 1))
        return model_cost(model) + _DEAREST_NODE

    def train(self, plan: Plan, effort: Effort, calibration: Calibration) -> Model:
        assert isinstance(plan, SpeedPlan)
        (rows, proposals), dropout = self._rows(plan), plan.dropout
        sizes = plan.shape.levels, plan.n_ferns, effort.sample_size
        cascade = Cascade(plan.stages, rows, self._n_classes, proposals, *sizes, self._seed)
        self._add_neighbours(cascade, plan)
        # Few ferns do most of the work, so the final ones are worth a longer search.
        tries, sweeps = effort.tries * (1 + 2 * self._final), plan.sweeps * (1 + self._final)
        cascade.boost(plan.n_ferns, tries // 2, min(0.5, max(0.05, 25 / plan.n_ferns)))
        for _ in range(sweeps):
            cascade.refit_stages(dropout, plan.mixing, effort.visits // 4, rate=0.05)
            cascade.regrow(tries, dropout)
        cascade.refit_stages(dropout, plan.mixing, effort.visits, rate=0.03)
        while not _fits(self._staged(cascade, plan, calibration), plan.limit):
            while not _fits(self._staged(cascade, plan, calibration), plan.limit):
                require(cascade.n_grown > 1, _NO_ROOM)
                cascade.keep(cascade.n_grown - 1 - cascade.n_grown // 100)
            cascade.refit_stages(dropout, plan.mixing, effort.visits // 4, rate=0.01)
        if self._counted is None or len(cascade.stages.ends) == 1:
            return self._staged(cascade, plan, calibration)
        return self._with_exits(cascade, plan, calibration, self._counted)

    def _with_exits(
        self, cascade: Cascade, plan: SpeedPlan, calibration: Calibration, X: NDArray[Any]
    ) -> Model:
        model, ends = self._staged(cascade, plan, calibration), cascade.stages.ends
        trial, allowed = Trial(model, X), plan.limit.instructions - _encoding(model)
        for share in (1, 0.98, 0):  # without the other exits, the code can differ by a little
            margins = trial.margins_within(share * allowed)
            kept = [stage for stage in range(margins.index(0) + 1) if margins[stage] < NEVER]
            cascade.stages = replace(cascade.stages, ends=tuple(ends[stage] for stage in kept))
            margins = [margins[stage] for stage in kept]
            model = self._staged(cascade, plan, calibration, margins[:-1])
            mean = math.ceil(Trial(model, X).mean_bound(margins))
            if mean + _encoding(model) <= plan.limit.instructions:
                return replace(model, layer=replace(model.layer, mean_instructions=mean))
        raise EdgefernsError(_NO_ROOM)

    def _staged(
        self, cascade: Cascade, plan: Plan, calibration: Calibration, margins: Any = None
    ) -> Model:
        ferns, bias, unit = cascade.whole_numbers(self.objective.bias_change(calibration))
        layer = cascade.stages.layer(ferns, bias, cascade.spans / 2, margins)
        head = self.objective.head(layer, unit, calibration)
        return without_unused_channels(Model(self.task.inputs, plan.encoder, layer, head))


def _fits(model: Model, limit: Cost) -> bool:
    """Whether it has room, and would be in time if every sample took the first exit."""
    stops, check = route(model)
    soonest = _encoding(model) + stops[0] + check(None)
    cost = model_cost(model)
    return cost.flash <= limit.flash and min(soonest, cost.instructions) <= limit.instructions


def _encoding(model: Model) -> float:
    return encoder_cost(model.encoder, model.inputs.dtype).instructions


def _simplest(recipe: Recipe) -> list[Recipe]:
    """The quickest model of all, and the smallest."""
    plain = replace(recipe, depth=1, pair_share=0)
    return [
        replace(plain, bits=bits, encoder_share=share)
        for bits in (UNROLLED_BITS, 1)
        for share in (0, 1e-9)
    ]


def _set_aside(task: Task, seed: int) -> tuple[Task, NDArray[Any]]:
    """The rows to train on, and the samples on which the instructions are counted."""
    train, held = task.folds(len(task.y), seed)[0]
    if not task.time_ordered and task.groups is None:  # any row may go back
        held = np.random.default_rng(seed).permutation(held)
        held, back = np.split(held, [min(len(held) // 2, _MOST_COUNTED_ROWS)])
        train = np.sort(np.append(train, back))
    return task.subset(train), task.X[held[:: -(-len(held) // (4 * _MOST_COUNTED_ROWS))]]


def _missing_as_zero(encoder: Encoder, X: NDArray[Any]) -> Encoder:
    """An unrolled node treats a NaN like 0 at no cost. Columns that had none in training do so."""
    gaps, zeros = np.isnan(X).any(axis=0), encoder.encode(np.zeros_like(X[:1]))[:, 0].tolist()
    channels = (
        channel if gaps[channel.column] else replace(channel, missing=zero)
        for channel, zero in zip(encoder.channels, zeros, strict=True)
    )
    return Encoder.of(channels, folded=True)
