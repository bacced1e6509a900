"""The part of a model that goes on learning, and the state that it needs to."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from edgeferns.errors import require
from edgeferns.model.ferns import Group, Layer, freeze

MAX_LEARNER_DEPTH = 8
MOST_BIAS = 2**28
ZERO = 128  # the entry that stands for nothing learned
UNSEEN = -(2**26)  # the bias of a class that has had no sample
TRAINED = 2**16 - 1  # the level of a class that was not learned by counting


@dataclass(frozen=True, eq=False)
class Learner:
    """Unlike a layer, it has a column for each class even if there are only two."""

    group: Group
    bias: NDArray[np.int32]  # of the whole model
    levels: NDArray[np.uint16]  # in 256ths: the entry of a leaf that every counted sample reached
    credits: NDArray[np.int16]  # samples counted, less those that went to the margin rule
    stream: NDArray[np.uint8]  # the dither, the length of the current run, and its class

    def __post_init__(self) -> None:
        for name, kind in (("bias", "i4"), ("levels", "u2"), ("credits", "i2"), ("stream", "u1")):
            freeze(self, name, kind)
        group = self.group
        require(
            not group.sparse and group.bits == 8 and group.depth <= MAX_LEARNER_DEPTH,
            "a learner needs shallow ferns with dense 8-bit tables",
        )
        require(
            self.bias.shape == self.levels.shape == self.credits.shape == (group.columns,)
            and self.stream.shape == (3,)
            and np.abs(self.bias, dtype=np.int64).max() <= MOST_BIAS,
            "the learner's state does not match its tables",
        )

    def layer(self, frozen: tuple[Group, ...]) -> Layer:
        group, bias = self.group, self.bias
        if group.columns == 2:
            group = replace(group, tables=np.diff(group.tables.astype(np.int32)) + 255, bits=16)
            bias = np.diff(bias) - (255 * group.n_ferns << group.shift)
        return Layer((*frozen, group), bias)

    def is_part_of(self, layer: Layer) -> bool:
        own = self.layer(())
        ours, theirs = vars(own.groups[0]), vars(layer.groups[-1])
        names = ("terms", "signs", "thresholds", "tables", "bits", "shift")
        return np.array_equal(own.bias, layer.bias) and all(
            np.array_equal(ours[name], theirs[name]) for name in names
        )
