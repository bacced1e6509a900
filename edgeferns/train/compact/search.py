"""Choosing a recipe on validation rows, then training it on all rows."""

import math
from collections.abc import Callable, Iterable
from functools import partial, reduce

import numpy as np
from joblib import Parallel, delayed

from edgeferns.errors import require
from edgeferns.model import Model
from edgeferns.model.lanes import LANES
from edgeferns.model.logic.lut_cost import family_named
from edgeferns.train.compact import budget
from edgeferns.train.compact.lut_encoder import with_ranges
from edgeferns.train.compact.lut_trainer import Limits, LutTrainer
from edgeferns.train.compact.objective import objective_of
from edgeferns.train.compact.recipe import (
    MOVES,
    Recipe,
    lut_starting_points,
    starting_points,
    value_starting_points,
)
from edgeferns.train.compact.trainer import Effort, Plan, Trainer
from edgeferns.train.compact.validation import Calibration, Judgement, split
from edgeferns.train.task import Progress, Task

Fitted = tuple[Model, Recipe, Judgement]

_SEARCH_SIZE = 8192  # bytes or LUTs; settings are compared at no more, and the winner is scaled up
_SEARCH_VECTORS = 75_000  # rows in the search, times the vectors that a row of classes takes
_SEARCH_VALUES = 100_000_000  # rows in the search, times their features
_WORKING_BYTES = 2**32  # for the rows of the final model; beyond, it sees a sample
_TEACHER_SIZE = 600
_WORTH_GROWING = 0.005  # the share by which a larger model must lower the loss
_NEGLIGIBLE_LOSS = 2e-4


def fit_model(
    task: Task,
    flash: int,
    seed: int,
    n_jobs: int | None,
    progress: Progress,
    instructions: int | None = None,
    tune: bool = True,
) -> Fitted:
    n_codes = 0 if task.needs_encoder else task.X.shape[1]
    indices = task.X[:, sorted(task.categorical)]
    n_categories = int(indices[indices < 255].max(initial=0))
    least = budget.smallest(task.inputs.dtype, n_codes, len(task.labels), n_categories)
    smallest, fewest = least.flash, math.ceil(least.instructions)
    require(
        instructions is None or instructions >= fewest,
        f"{instructions} instructions are too few; the smallest budget that works is {fewest}",
    )
    require(
        flash >= smallest,
        f"a flash budget of {flash} bytes is too small; the smallest that works is {smallest}",
    )
    start = min(flash, max(2 * smallest, min(_SEARCH_SIZE, 1024 + 4 * len(task.y))))
    wide = task.needs_encoder and task.foldable and task.X.shape[1] > 16
    size = Recipe(start, instructions=instructions)
    starts = (
        starting_points(size, len(task.labels), wide, task.groups is not None)
        if task.labels
        else value_starting_points(size, wide, len(task.y) <= 5000 and task.X.size <= 200_000)
    )
    return Search(task, Trainer, seed, n_jobs, progress, tune).fit(starts, smallest, flash)


def fit_logic(
    task: Task, limits: Limits, seed: int, n_jobs: int | None, progress: Progress, tune: bool = True
) -> Fitted:
    task = with_ranges(task)
    smallest = limits.require_room(task)
    start = min(limits.luts, max(2 * smallest, min(_SEARCH_SIZE, 1024 + 4 * len(task.y))))
    lut_inputs = family_named(limits.family).lut_inputs
    starts = lut_starting_points(
        Recipe(limits.flash or 0, luts=start), len(task.labels), lut_inputs
    )
    search = Search(task, partial(LutTrainer, limits), seed, n_jobs, progress, tune)
    model, recipe, judgement = search.fit(starts, smallest, limits.luts)
    require(limits.load(model, limits.luts) <= 1, "not even one fern fits the budget; raise it")
    return model, recipe, judgement


class Search:
    def __init__(
        self,
        task: Task,
        trainer: Callable[..., Trainer],
        seed: int,
        n_jobs: int | None,
        progress: Progress,
        tune: bool = True,
    ) -> None:
        self._new_trainer, self._seed, self._objective = trainer, seed, objective_of(task)
        self._task, self._progress, self._done = task, progress, 0.0
        self._threads = Parallel(n_jobs, require="sharedmem", return_as="generator", batch_size=1)
        self._tunes = tune
        folds = split(task, _search_rows(task), seed)[: None if tune else 1]
        self.share_of_rows = min(1, sum(len(part.y) for part in folds[0]) / len(task.y))
        self._held_out = [held for _, held in folds]
        self._trainers = [
            trainer(train, seed + index, _TEACHER_SIZE // _vectors(task), held)
            for index, (train, held) in enumerate(folds)
        ]
        progress("Weighing the features", 0)
        sizes = self._threads(delayed(lambda t: len(t.teacher().nodes))(t) for t in self._trainers)
        self.teacher_size = round(np.mean(list(sizes)))
        self.judgements: dict[Recipe, Judgement] = {}
        self._by_plans: dict[tuple[Plan, ...], Judgement] = {}

    def fit(self, starts: list[Recipe], smallest: int, largest: int) -> Fitted:
        recipe = self._best(starts, "Trying shapes", 0.15)
        if self._tunes:
            recipe = self.resize(self.tune(recipe), smallest, largest)
        judgement = self.judgements[recipe]
        # Where the search saw only a part of the rows, all of them can feed a larger model.
        size = int(recipe.size / self.share_of_rows**0.5) if self._tunes else largest
        recipe = recipe.resized(min(largest, size))

        self._progress("Training on all rows", 0.85)
        rows = _WORKING_BYTES // _bytes_a_row(self._task, self._trainers.pop().plan(recipe))
        self._trainers, self._held_out = [], []  # they hold copies of the rows
        task = self._task.sample(rows, self._seed)
        trainer = self._new_trainer(task, self._seed, self.teacher_size)
        effort = _effort(task).thorough(recipe.size)
        model = trainer.train(trainer.plan(recipe), effort, judgement.calibration)
        self._progress("Done", 1)
        return model, recipe, judgement

    def tune(self, best: Recipe) -> Recipe:
        """Try every move, then combine and repeat the moves that helped."""
        moves = list(MOVES)
        for share in (0.5, 0.65):
            start = best
            self._best([start, *(move(start) for move in moves)], "Tuning", share)
            moves = [move for move in moves if self._loss(move(start)) < self._loss(start)]
            moves.sort(key=lambda move: self._loss(move(start)))
            together = [
                reduce(lambda recipe, move: move(recipe), moves[:count], start)
                for count in (1, 2, 3, len(moves))
            ]
            best = self._best([start, *together], "Tuning", share + 0.05)
            moves = moves[:4]
        return best

    def resize(self, recipe: Recipe, smallest: int, largest: int) -> Recipe:
        """Grow the model while that helps, or else shrink it while that does no harm."""
        tuned = recipe
        while recipe.size < largest:
            larger = recipe.resized(min(largest, 4 * recipe.size))
            steadier = larger.step("dropout", 1)
            options = [larger, steadier, steadier.step("depth", 1)]
            larger = self._best(options, "Trying a larger model", 0.8)
            if self._as_good(recipe, larger, _WORTH_GROWING):
                break
            recipe = larger
        if recipe == tuned:
            while recipe.size // 2 >= smallest:
                smaller = recipe.resized(recipe.size // 2)
                options = [smaller, smaller.step("dropout", -1)]
                smaller = self._best(options, "Trying a smaller model", 0.85)
                if not self._as_good(smaller, tuned, 0):
                    break
                recipe = smaller
        return recipe

    def _as_good(self, smaller: Recipe, larger: Recipe, slack: float) -> bool:
        return self._loss(smaller) <= self._loss(larger) * (1 + slack) + _NEGLIGIBLE_LOSS

    def _loss(self, recipe: Recipe) -> float:
        return self.judgements[recipe].loss

    def _best(self, recipes: Iterable[Recipe], stage: str, share: float) -> Recipe:
        """Judge the recipes, all folds at once, and move the progress on to `share`."""
        plans = {recipe: tuple(t.plan(recipe) for t in self._trainers) for recipe in recipes}
        new = [each for each in dict.fromkeys(plans.values()) if each not in self._by_plans]
        outputs = self._threads(
            delayed(self._outputs)(fold, plan) for each in new for fold, plan in enumerate(each)
        )
        y = np.concatenate([held.y for held in self._held_out])
        weights = np.concatenate([held.weights for held in self._held_out])
        waiting, folds = iter(new), []
        for count, result in enumerate(outputs, 1):
            folds.append(result)
            if len(folds) == len(self._trainers):
                self._by_plans[next(waiting)] = self._objective.judge(np.vstack(folds), y, weights)
                folds = []
            part = count / (len(new) * len(self._trainers))
            self._progress(stage, self._done + part * (share - self._done))
        self._done = share
        self.judgements.update({recipe: self._by_plans[each] for recipe, each in plans.items()})
        return min(plans, key=self._loss)

    def _outputs(self, fold: int, plan: Plan) -> np.ndarray:
        trainer = self._trainers[fold]
        model = trainer.train(plan, _effort(trainer.task), Calibration())
        return self._objective.outputs(model, self._held_out[fold].X)


def _vectors(task: Task) -> int:
    return len(task.labels) // LANES + 1


def _search_rows(task: Task) -> int:
    by_width = max(5000, _SEARCH_VALUES // task.X.shape[1])
    return min(by_width, max(20_000, _SEARCH_VECTORS // _vectors(task)))


def _bytes_a_row(task: Task, plan: Plan) -> int:
    """Its leaves, twice, and five rows of classes: targets, the teacher's, scores and scratch."""
    return 2 * plan.n_ferns + 5 * 4 * LANES * _vectors(task)


def _effort(task: Task) -> Effort:
    """What a trial gets."""
    rows = len(task.y)
    visits = min(25 * rows, max(600_000 // _vectors(task), 2 * rows))
    # A try costs by the classes, and with many of them, nearly any node tells some apart.
    tries = 12 if _vectors(task) > 8 else 60 if rows > 2000 else 24
    return Effort(max(2000, min(rows // 8, 5000)), tries, max(visits, 2000))
