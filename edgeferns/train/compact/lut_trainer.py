"""Training to a budget of LUTs. A node's cost depends on what it learns, so ferns are trimmed."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from numbers import Integral

import numpy as np

from edgeferns.errors import require
from edgeferns.model import Encoder, Group, Layer, Model
from edgeferns.model.c.layout import SIGNS, Node, Shape
from edgeferns.model.cost import model_cost
from edgeferns.model.head import columns_for
from edgeferns.model.logic.lut_cost import MAX_LUTS, family_named, model_luts
from edgeferns.model.prune import without_unused_channels
from edgeferns.train.compact import budget
from edgeferns.train.compact.ensemble import Ensemble
from edgeferns.train.compact.lut_encoder import coarse_encoder
from edgeferns.train.compact.recipe import Recipe
from edgeferns.train.compact.trainer import Plan, Trainer
from edgeferns.train.compact.validation import Calibration
from edgeferns.train.task import Task

_SPARE_FERNS = 1.15  # trained ferns share more nodes than random ones, so more may fit
# By so much, the node that training picks may be dearer than the one that was priced.
_SPARE_LUTS, _SPARE_BYTES = 60, 400


@dataclass(frozen=True)
class Limits:
    luts: int
    family: str
    flash: int | None = None

    def __post_init__(self) -> None:
        whole = isinstance(self.luts, Integral) and not isinstance(self.luts, bool)
        require(
            whole and 1 <= self.luts <= MAX_LUTS,
            f"the LUT budget is {self.luts!r}; it takes a whole number from 1 to {MAX_LUTS:,}",
        )
        family_named(self.family)

    def load(self, model: Model, luts: int) -> float:
        """The share of the tighter limit that the model takes."""
        in_flash = 0 if self.flash is None else model_cost(model).flash / self.flash
        return max(in_flash, model_luts(model, self.family) / luts)

    def most_ferns(self, model_of: Callable[[int], Model], ferns: int, luts: int) -> int:
        """Later ferns cost no more than earlier ones, so scaling down hardly overshoots."""
        while ferns > 1 and (load := self.load(model_of(ferns), luts)) > 1:
            ferns = max(int(ferns / load), 1)
        return ferns

    def require_room(self, task: Task) -> int:
        """The smallest budget of LUTs that works."""
        trainer = LutTrainer(self, task, 0, 0)
        model = trainer.mock_up(trainer.encoder(8), (Node.SINGLE,), 1, 1)
        luts = model_luts(model, self.family) + _SPARE_LUTS
        flash = model_cost(model).flash + _SPARE_BYTES
        require(
            self.luts >= luts,
            f"a budget of {self.luts} LUTs is too small; the smallest that works is {luts}",
        )
        require(
            self.flash is None or self.flash >= flash,
            f"a flash budget of {self.flash} bytes is too small beside LUTs; it takes {flash}",
        )
        return luts


class LutTrainer(Trainer):
    def __init__(
        self,
        limits: Limits,
        task: Task,
        seed: int,
        teacher_size: int,
        validation: Task | None = None,
    ) -> None:
        super().__init__(task, seed, teacher_size, validation)
        self._limits = limits
        self.encoder = lru_cache(lambda bits: coarse_encoder(task, self._proposed(), bits))
        self._count = lru_cache(None)(self._count_ferns)

    def plan(self, recipe: Recipe) -> Plan:
        # A deeper table takes several LUTs a bit, and how many is for the tool to decide.
        recipe = replace(
            recipe, depth=min(recipe.depth, family_named(self._limits.family).lut_inputs)
        )
        encoder = self.encoder(recipe.resolution)
        levels = recipe.levels if len(encoder.linear) > 1 else (Node.SINGLE,) * recipe.depth
        count = self._count(recipe.resolution, levels, recipe.bits, recipe.luts)
        if count < 3 and recipe.simpler() != recipe:
            return self.plan(recipe.simpler())
        shape = Shape(levels, recipe.bits, columns_for(self._n_classes), len(encoder.channels))
        count = min(int(count * _SPARE_FERNS) + 1, budget.MAX_FERNS)
        return self._planned(recipe, encoder, shape, count)

    def mock_up(self, encoder: Encoder, levels: tuple[Node, ...], bits: int, ferns: int) -> Model:
        """A model of this shape whose nodes cut at random rows."""
        draws = np.random.default_rng(0).random((ferns, len(levels), 3))
        choices = np.where(np.array(levels)[:, None], len(encoder.linear), len(encoder.channels))
        terms = (draws[:, :, :2] * choices).astype(int)
        signs = np.broadcast_to(SIGNS[list(levels)], terms.shape)
        codes = encoder.encode(self.task.X[:: -(-len(self.task.X) // 256)])
        values = codes[terms, (draws[:, :, 2:] * codes.shape[1]).astype(int)]
        thresholds = (signs * values).sum(axis=2)
        kinds = np.array(levels)
        thresholds = np.where(kinds == Node.SUM, thresholds | 1, abs(thresholds))
        columns = columns_for(self._n_classes)
        tables = np.zeros((ferns, 2 ** len(levels), columns))
        bias = np.full(columns, -ferns if columns == 1 else 1)
        layer = Layer((Group(terms, signs, thresholds, tables, bits),), bias)
        head = self.objective.head(layer, 1 / layer.reach, Calibration())
        return without_unused_channels(Model(self.task.inputs, encoder, layer, head))

    def _count_ferns(self, resolution: int, levels: tuple[Node, ...], bits: int, luts: int) -> int:
        most = min(luts // (bits * columns_for(self._n_classes)), budget.MAX_FERNS)
        model_of = partial(self.mock_up, self.encoder(resolution), levels, bits)
        return self._limits.most_ferns(model_of, most, luts)

    def _ferns_that_fit(self, ensemble: Ensemble, plan: Plan, calibration: Calibration) -> int:
        def model_of(ferns: int) -> Model:
            return self._model(ensemble.first(ferns), plan, calibration)

        return self._limits.most_ferns(model_of, ensemble.n_grown, plan.luts)

    def _layer(self, ensemble: Ensemble, bits: int) -> tuple[Layer, float]:
        """With no bias finer than the tables and none below zero, the scores are narrowest."""
        layer, unit = ensemble.to_layer(bits, 0)
        bias = layer.bias - layer.bias.min() * (len(layer.bias) > 1)
        return replace(layer, bias=bias), unit
