"""`FernClassifier`: the scikit-learn face of compact ferns."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from edgeferns.model.cost import parse_bytes
from edgeferns.train.base import ModelClassifier, seed_from
from edgeferns.train.compact.lut_trainer import Limits
from edgeferns.train.compact.search import fit_logic, fit_model
from edgeferns.train.task import Progress


class FernClassifier(ModelClassifier):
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
        progress: Progress | None = None,
    ) -> Self:
        """Choose the settings and train. `progress(stage, share_done)` is called along the way.

        `groups` names each row's subject or recording. Validation holds a group out whole.
        """
        flash = parse_bytes("8k" if self.flash is None else self.flash)
        if self.luts is None:
            fit = partial(fit_model, flash=flash)
        else:
            limits = Limits(self.luts, self.family, None if self.flash is None else flash)
            fit = partial(fit_logic, limits=limits)
        task = self._task(X, y, sample_weight, groups)
        task = replace(task, time_ordered=bool(self.time_ordered)).without_repeats()
        seed = seed_from(self.random_state)
        with threadpool_limits(1):
            self.model_, self.recipe_, judgement = fit(
                task, seed=seed, n_jobs=self.n_jobs, progress=progress or (lambda *_: None)
            )
        self.validation_accuracy_ = judgement.accuracy
        return self
