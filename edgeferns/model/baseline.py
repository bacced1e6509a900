"""What a detector keeps, beside its tables, to go on learning what is normal."""

from dataclasses import astuple, dataclass

import numpy as np

from edgeferns.errors import require
from edgeferns.model.encoder import Encoder
from edgeferns.model.ferns import Group, Layer
from edgeferns.model.head import AnomalyHead, Head
from edgeferns.model.learner import MAX_LEARNER_DEPTH, MOST_BIAS

UNSEEN = 255  # the entry of a leaf that no sample has reached
OCTAVE = 16  # an entry falls by this when its leaf's count doubles
CENTRE = 128  # the linear code of a feature's mean
MOST_FERNS = 255
_BITS = (32, 32, 32, 32, 16, 16, 8, 8, 8)


@dataclass(frozen=True)
class Baseline:
    """The layer's first group counts samples. A second one, if any, guards the features' ranges.

    docs/anomalies.md explains the rule that moves these numbers.
    """

    pace: int  # of the clock, for each sample
    level: int  # in 65,536ths: how far the entry of a leaf that every sample reached would fall
    clock: int = 0  # its top bits are the leaf whose turn it is to fade
    due: int = 0  # the part of a false alarm that has fallen due, in 2**-32
    step: int = 1  # by which the threshold moves
    dither: int = 0  # stands in for chance
    quiet: int = 0  # false alarms that fell due since the last real one
    strays: int = 0  # samples that tripped a guard, less those false alarms
    settling: int = 0  # samples that are still to centre the codes

    def __post_init__(self) -> None:
        sized = zip(astuple(self), _BITS, strict=True)
        in_range = all(type(n) is int and 0 <= n < 2**bits for n, bits in sized)
        require(in_range and self.level < UNSEEN << 16, "the detector's state is out of range")

    def validate(self, encoder: Encoder, layer: Layer, head: Head) -> None:
        counts, *guards = layer.groups
        require(
            isinstance(head, AnomalyHead)
            and not (encoder.folded or layer.exits)
            and (counts.sparse, counts.bits, counts.shift) == (False, 8, 0)
            and counts.depth <= MAX_LEARNER_DEPTH
            and counts.n_ferns <= MOST_FERNS
            and len(guards) <= 1
            and all(map(_are_guards, guards))
            and abs(int(layer.bias[0])) <= MOST_BIAS,
            "the detector's state does not match its tables",
        )


def _are_guards(group: Group) -> bool:
    """Each fern compares one code with a low limit, and then with a high one."""
    return (
        (group.sparse, group.bits, group.depth) == (False, 1, 2)
        and (group.signs[:, :, 0] == 1).all()
        and not group.signs[:, :, 1:].any()
        and np.array_equal(group.thresholds, group.thresholds.astype(np.uint8))
        and np.array_equal(group.terms[:, 0, 0], group.terms[:, 1, 0])
    )


def rate_of(head: AnomalyHead) -> int:
    """The share of false alarms as a board holds it, in 2**-32."""
    return max(round(head.false_alarms * 2**32), 1)
