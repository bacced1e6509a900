"""The settings that validation chooses, where the search starts, and the moves that it tries."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from edgeferns.model.c.layout import Node
from edgeferns.model.cost import Cost
from edgeferns.train.compact.budget import allowance

_LADDERS: dict[str, tuple[float, ...]] = {
    "depth": (1, 2, 3, 4, 5, 6, 7, 8),
    "bits": (1, 2, 4, 8),
    "pair_share": (0, 0.35, 0.7, 1),
    "sums": (0, 1, 2),
    "dropout": (0, 0.03, 0.12, 0.25, 0.4, 0.55, 0.7),
    "distillation": (0, 0.7, 1),
    "mixing": (0, 0.25),
    "pull": (0, 0.3),
    "sweeps": (0, 2, 4),
    "encoder_share": (0, 0.06, 0.12, 0.25),
    "resolution": (1, 2, 3, 4, 6, 8),
}


@dataclass(frozen=True)
class Recipe:
    flash: int  # bytes to fill; beside `luts`, only a limit, and 0 for none
    depth: int = 4
    bits: int = 2
    pair_share: float = 0.7  # of a fern's nodes read two features
    sums: int = 0  # of those pairs are added; the others are subtracted
    dropout: float = 0.25  # the share of ferns that a row does not see in training
    distillation: float = 0  # how far the teacher's probabilities stand in for the labels
    sweeps: int = 2  # times that every fern is grown again
    encoder_share: float = 0.12  # of the flash may go to the encoder's tables; 0 folds it away
    luts: int = 0  # to fill, if the model is for an FPGA
    resolution: int = 8  # on an FPGA, the bits of a feature that the nodes read
    mixing: float = 0  # the share of a row's answers that training takes from a row like it
    pull: float = 0  # on table entries, towards the values that they can take
    forest: bool = False  # whether the teacher of values is a forest of deep trees
    instructions: int | None = None  # for one prediction, if not the flash's usual allowance

    @property
    def limit(self) -> Cost:
        return self.limit_for(1)

    def limit_for(self, columns: int) -> Cost:
        usual = allowance(self.flash, columns)
        return replace(usual, instructions=self.instructions or usual.instructions)

    @property
    def size(self) -> int:
        return self.luts or self.flash

    def resized(self, size: int) -> "Recipe":
        return replace(self, luts=size) if self.luts else replace(self, flash=size)

    @property
    def levels(self) -> tuple[Node, ...]:
        pairs = round(self.pair_share * self.depth)
        sums = min(self.sums, pairs)
        singles = self.depth - pairs
        return (Node.SINGLE,) * singles + (Node.DIFFERENCE,) * (pairs - sums) + (Node.SUM,) * sums

    def simpler(self) -> "Recipe":
        """A step towards the smallest model of all: one node on one feature."""
        share = 0.06 if self.depth > 1 else 1e-9
        depth, bits = max(1, self.depth - 1), max(1, self.bits // 2)
        return replace(self, depth=depth, bits=bits, pair_share=0, encoder_share=share)

    def step(self, setting: str, rungs: int) -> "Recipe":
        """The recipe with one setting moved along its ladder, as far as that goes."""
        ladder = _LADDERS[setting]
        rung = min(max(ladder.index(getattr(self, setting)) + rungs, 0), len(ladder) - 1)
        change: dict[str, Any] = {setting: ladder[rung]}
        return replace(self, **change)


Move = Callable[[Recipe], Recipe]

MOVES: tuple[Move, ...] = tuple(
    partial(Recipe.step, setting=setting, rungs=rungs) for setting in _LADDERS for rungs in (-1, 1)
)


def starting_points(size: Recipe, n_classes: int, wide: bool, grouped: bool) -> list[Recipe]:
    """Clean labels are best learned directly, in few bits; noisy ones through the teacher.

    A `wide` input has more features than an encoder is sure to have room for. Rows of new
    people or recordings, as in `grouped` data, differ more than new rows do.
    """
    few = n_classes <= 3
    direct = replace(size, bits=2 if n_classes <= 12 else 1)
    taught = replace(size, depth=4 + few, bits=4 if few else 2, dropout=0.03, distillation=1)
    tight = replace(direct, depth=4 if few else 3, bits=2 if few else 1, dropout=0.03)
    folded = [replace(recipe, pair_share=0, encoder_share=0) for recipe in (direct, taught)]
    return [
        *(folded if wide else ()),
        direct,
        tight,
        replace(tight, dropout=0, mixing=0.25, pull=0.3),
        *([replace(direct, dropout=0.55)] if grouped else ()),
        taught,
        replace(taught, depth=3, pair_share=0, sweeps=0),
    ]


def value_starting_points(size: Recipe, wide: bool, small: bool) -> list[Recipe]:
    """Values need finer tables than classes do, and less noise in training.

    A forest is quick to grow only on a `small` table, and only there does it teach better.
    """
    direct = replace(size, depth=5, bits=4, pair_share=0.35, dropout=0, sweeps=0)
    taught = replace(direct, distillation=1)
    return [
        *([replace(taught, pair_share=0, encoder_share=0)] if wide else ()),
        direct,
        replace(direct, bits=8, pair_share=0),
        replace(direct, depth=6, dropout=0.03),
        taught,
        *([replace(taught, depth=6, forest=True)] if small else ()),
        replace(taught, depth=3, pair_share=0),
    ]


def lut_starting_points(size: Recipe, n_classes: int, lut_inputs: int) -> list[Recipe]:
    """A fern as deep as a LUT is wide, whose nodes each take one LUT if they can."""
    few = n_classes <= 3
    direct = replace(size, depth=lut_inputs, bits=2 if few else 1, pair_share=0, dropout=0.03)
    direct = replace(direct, resolution=lut_inputs)
    return [
        direct,
        replace(direct, distillation=1),
        replace(direct, pair_share=0.7, resolution=3),
        replace(direct, pair_share=0.35, resolution=6),
        replace(direct, resolution=1 if n_classes > 3 else 3),
    ]
