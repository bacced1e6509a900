"""`FernClassifier` and `FernRegressor`: the scikit-learn face of training to a budget."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import RegressorMixin
from sklearn.utils import check_array
from threadpoolctl import threadpool_limits

from edgeferns.errors import EdgefernsError, require
from edgeferns.model import Model
from edgeferns.model.cost import parse_bytes
from edgeferns.train.base import ModelClassifier, refusing, seed_from
from edgeferns.train.compact.budget import allowance
from edgeferns.train.compact.lut_trainer import Limits
from edgeferns.train.compact.objective import require_float32
from edgeferns.train.compact.search import Fitted, fit_logic, fit_model
from edgeferns.train.speed import fit_speed
from edgeferns.train.task import Progress, Task
from edgeferns.train.windows import fit_windows
from edgeferns.train.windows.choice import usual_instructions
from edgeferns.train.windows.estimator import WindowEstimator

_SPEED_SHARE = 0.25  # of the usual instructions


class BudgetedFerns(WindowEstimator):
    """Hands a task to the method that the budgets call for."""

    flash: str | int | None
    luts: int | None
    family: str
    optimize: str
    instructions: int | None
    hop: int | None
    tune: bool
    time_ordered: bool
    random_state: Any

    def _train(self, task: Task, teacher: Model | None, progress: Progress | None) -> float:
        """Set `model_` and `recipe_`, and return the score on the validation rows."""
        require(
            self.optimize in ("size", "speed"),
            f'optimize is {self.optimize!r}; choose "size" or "speed"',
        )
        _check_teacher(teacher, task)
        flash = parse_bytes("8k" if self.flash is None else self.flash)
        search = {
            "seed": seed_from(self.random_state),
            "n_jobs": self.n_jobs,
            "progress": progress or (lambda *_: None),
            "tune": bool(self.tune),
        }
        with threadpool_limits(1):
            if task.inputs.shape:
                fitted = self._fit_windows(task, flash, search)
            else:
                task = replace(task, time_ordered=bool(self.time_ordered), mentor=teacher)
                fitted = self._fit_table(task.without_repeats(), flash, search)
        self.model_, self.recipe_, judgement = fitted
        return judgement.accuracy

    def _fit_table(self, task: Task, flash: int, search: dict[str, Any]) -> Fitted:
        require(self.hop is None, "hop is for windows: X of shape (windows, time, channels)")
        in_a_hurry = self.optimize == "speed" or self.instructions is not None
        if self.luts is not None:
            require(not in_a_hurry, "give a budget of LUTs, or one of speed or instructions")
            limits = Limits(self.luts, self.family, None if self.flash is None else flash)
            return fit_logic(task, limits, **search)
        if in_a_hurry and task.labels:
            return fit_speed(task, flash, instructions=self._instructions(None), **search)
        instructions = self._instructions(allowance(flash).instructions)
        return fit_model(task, flash, instructions=instructions, **search)

    def _fit_windows(self, task: Task, flash: int, search: dict[str, Any]) -> Fitted:
        require(self.luts is None, "window features have no Verilog core, so they take no luts")
        length = task.inputs.shape[0]
        hop = length if self.hop is None else self._setting("hop", 1, 2**31)
        task = replace(task, time_ordered=True, overlap=(length - 1) // hop)
        instructions = self._instructions(usual_instructions(length, flash))
        return fit_windows(task, flash, self.hop, partial(fit_model, **search), instructions)

    def _instructions(self, usual: float | None) -> int | None:
        """The limit; None leaves it to the method. `usual` is for one that has no early exit."""
        if self.instructions is not None:
            return int(self._setting("instructions", 1, 10**9))
        return int(usual * _SPEED_SHARE) if usual and self.optimize == "speed" else None


class FernClassifier(ModelClassifier, BudgetedFerns):
    """The most accurate fern ensemble that fits a budget of flash or of LUTs.

    Parameters
    ----------
    flash : str or int, optional
        Bytes that code, tables and encoder may take on a Cortex-M0+. A k is 1,024.
        The default is "8k", or no limit if `luts` is given.
    luts : int, optional
        LUTs that the exported Verilog may take, argmax and handshake included.
    family : {"xc7", "ecp5", "ice40", "gowin"}, default="xc7"
        Whose LUTs `luts` counts: xc7's have six inputs, and the others' four.
    optimize : {"size", "speed"}, default="size"
        "size" takes the same time for every sample. "speed" spends the flash on fewer
        instructions, and stops early on easy samples; with windows or values, which have no early
        exit, it takes a quarter of the usual instructions.
    instructions : int, optional
        The mean instructions that a prediction may take on a Cortex-M0+. Implies "speed".
    hop : int, optional
        For X of shape (windows, time, channels): the samples from the start of one window to the
        next. The default is the window's length.
    tune : bool, default=True
        If False, only a few usual settings are tried, on one fold. That is several times faster.
    input_type : {"uint8", "int8", "uint16", "int16", "int32", "float32"}, optional
        The C type of a sample's values. By default it follows the training data.
    categorical_features : list of names, list of positions, or boolean mask, optional
        Numeric columns that hold categories. Text and `category` columns always do.
    class_weight : dict or "balanced", optional
        Multiplies the sample weights.
    time_ordered : bool, default=False
        Whether the rows are a log in time order. Validation then holds out whole stretches.
    n_jobs : int, default=-1
        Threads; -1 means one for each core. The model does not depend on it.
    random_state : int, RandomState or None

    Attributes
    ----------
    model_ : Model
        The integer model. Every prediction comes from it.
    recipe_ : Recipe
        The settings that validation chose.
    validation_accuracy_ : float
        The weighted accuracy of those settings on the held-out rows that chose them.
    """

    def __init__(
        self,
        flash: str | int | None = None,
        *,
        luts: int | None = None,
        family: str = "xc7",
        optimize: str = "size",
        instructions: int | None = None,
        hop: int | None = None,
        tune: bool = True,
        input_type: str | None = None,
        categorical_features: Any = None,
        class_weight: dict[Any, float] | str | None = None,
        time_ordered: bool = False,
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.flash = flash
        self.luts = luts
        self.family = family
        self.optimize = optimize
        self.instructions = instructions
        self.hop = hop
        self.tune = tune
        self.input_type = input_type
        self.categorical_features = categorical_features
        self.class_weight = class_weight
        self.time_ordered = time_ordered
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: NDArray[Any] | None = None,
        *,
        groups: Any = None,
        teacher: Model | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """Choose the settings and train. `progress(stage, share_done)` is called along the way.

        `groups` names each row's subject or recording. Validation holds a group out whole.
        `teacher` is a larger model of the same features and labels, to learn from where that helps.
        """
        task = self._task(X, y, sample_weight, groups)
        self.validation_accuracy_ = self._train(task, teacher, progress)
        return self


class FernRegressor(RegressorMixin, BudgetedFerns):
    """The fern ensemble of the least squared error that fits a budget of flash or of LUTs.

    The parameters are those of `FernClassifier`, less `class_weight`.

    Attributes
    ----------
    model_ : Model
        The integer model. Every prediction comes from it, and is a value that a float32 holds.
    recipe_ : Recipe
        The settings that validation chose.
    validation_r2_ : float
        The weighted R² of those settings on the held-out rows that chose them.
    """

    def __init__(
        self,
        flash: str | int | None = None,
        *,
        luts: int | None = None,
        family: str = "xc7",
        optimize: str = "size",
        instructions: int | None = None,
        hop: int | None = None,
        tune: bool = True,
        input_type: str | None = None,
        categorical_features: Any = None,
        time_ordered: bool = False,
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.flash = flash
        self.luts = luts
        self.family = family
        self.optimize = optimize
        self.instructions = instructions
        self.hop = hop
        self.tune = tune
        self.input_type = input_type
        self.categorical_features = categorical_features
        self.time_ordered = time_ordered
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: NDArray[Any] | None = None,
        *,
        groups: Any = None,
        teacher: Model | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """As `FernClassifier.fit`, for one number a row."""
        X, y = self._checked_pair(X, y, reset=True)
        with refusing():
            y = check_array(y, dtype=np.float64, ensure_2d=False, input_name="y")
        task = self._weighed(self._described(X, y), self._weights(y, sample_weight), groups)
        require_float32(task.y)
        self.validation_r2_ = self._train(task, teacher, progress)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        scores = self._scores(X)
        return self.model_.head.predict(scores)


def _check_teacher(teacher: Model | None, task: Task) -> None:
    if teacher is None:
        return
    require(isinstance(teacher, Model), "teacher takes a Model, such as an estimator's model_")
    require(not task.inputs.shape, "windows cannot be learned from a teacher")
    ours, theirs = task.inputs, teacher.inputs
    renamed = ours.named and theirs.named and ours.names != theirs.names
    require(
        (ours.size, ours.categories) == (theirs.size, theirs.categories) and not renamed,
        "the teacher must take the same features as the data has, in the same order",
    )
    for label in set(teacher.labels) - set(task.labels):
        raise EdgefernsError(f"the data has no row of the class {label!r}")
    kind = "class" if task.labels else "value"
    require(
        teacher.head.kind == kind and set(teacher.labels) == set(task.labels),
        f"the teacher gives {teacher.head}, which the data's target does not match",
    )
