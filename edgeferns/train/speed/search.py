"""Choosing a recipe for a budget of flash and of mean instructions."""

from dataclasses import replace
from functools import partial

from edgeferns.model.c.unrolled import MOST_COLUMNS
from edgeferns.train.compact.recipe import Recipe
from edgeferns.train.compact.search import Fitted, Search
from edgeferns.train.speed.stages import UNROLLED_BITS
from edgeferns.train.speed.trainer import SpeedTrainer
from edgeferns.train.task import Progress, Task

_USUAL_INSTRUCTIONS = 900
_LOOPED_A_CLASS = 150
_ROWS_FOR_EXITS = 1000  # fewer cannot spare enough to count how soon samples stop


def usual_instructions(task: Task) -> int:
    """About what a small forest takes, and more for classes too many to unroll."""
    classes = len(task.labels)
    return _USUAL_INSTRUCTIONS if classes <= MOST_COLUMNS else _LOOPED_A_CLASS * classes


def fit_speed(
    task: Task,
    flash: int,
    seed: int,
    n_jobs: int | None,
    progress: Progress,
    instructions: int | None = None,
    tune: bool = True,
) -> Fitted:
    exits = len(task.y) >= _ROWS_FOR_EXITS
    limits = Recipe(flash, instructions=instructions or usual_instructions(task))
    smallest = SpeedTrainer(False, task, seed, teacher_size=25).require_room(limits)
    search = Search(task, partial(SpeedTrainer, exits), seed, n_jobs, progress, tune)
    return search.fit(_starting_points(limits, task), 2 * smallest, flash)


def _starting_points(limits: Recipe, task: Task) -> list[Recipe]:
    """Unrolled ferns are quick but large, so loops win where flash is the tighter budget."""
    quick = replace(limits, depth=5, bits=UNROLLED_BITS, pair_share=0.35, dropout=0.03)
    shapes = [quick, replace(quick, depth=4), replace(quick, depth=4, distillation=1)]
    shapes += [replace(quick, mixing=0.25), replace(quick, depth=6, pair_share=0, mixing=0.25)]
    shapes += [replace(quick, depth=4, bits=2 if len(task.labels) <= 12 else 1, pair_share=0.7)]
    folded = [replace(shape, pair_share=0, encoder_share=0) for shape in shapes[:3]]
    return [*(folded if task.needs_encoder else ()), *shapes]
