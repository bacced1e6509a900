"""A network's layer as the C code reads it. The emitter writes this; the cost model counts."""

from dataclasses import replace

import numpy as np

from edgeferns.model.c.layout import Shape
from edgeferns.model.c.packing import Constant, pack_over_codes
from edgeferns.model.c.thumb import ThumbLoop
from edgeferns.model.encoder import Encoder
from edgeferns.model.model import Model
from edgeferns.model.stack import Stage


class PackedStage:
    """C keeps a window of whole rows, margins included, with each pixel's channels together."""

    def __init__(self, stage: Stage, raw_type: str | None) -> None:
        """`raw_type` is the input's, for the first layer. The others encode sums."""
        sweep = stage.sweep
        self.stage, self.channels = stage, len(sweep.pads)
        plane = stage.height * stage.width if raw_type else 1  # between a pixel's channels
        self.encoder = Encoder.of(replace(c, column=c.column * plane) for c in stage.encoder.linear)
        self.dtype = raw_type or "int32"
        self.ferns = stage.group.n_ferns // stage.shares
        self.left = sweep.margins(1, stage.width)[0] * self.channels
        self.padded = any(sweep.margins(0, stage.height) + sweep.margins(1, stage.width))
        # Cells of one row of positions are done one by one. Taller ones need their sums together.
        self.live_cells = len(sweep.columns) if np.diff(sweep.rows).max() > 1 else 1

        # Nodes read offsets into the window, from the top left corner of their position.
        channel, down, across = sweep.taps.T
        offsets = (
            (down - sweep.top) * stage.row_bytes + across * self.channels + self.left + channel
        )
        group = replace(stage.group, terms=offsets[stage.group.terms])
        self.shape = Shape.over_codes(group, int(offsets.max()) + 1)
        # A compiler that does not fold a cell's group would see nine words in use, and warn.
        self.lane_words = max(self.shape.lane_words, 9 * (stage.shares > 1))
        suited = ThumbLoop.suits(self.shape)
        self.loop = ThumbLoop(self.shape, self.ferns, group.shift) if suited else None
        self.arrays = pack_over_codes(group, self.shape)

        tops = sweep.rows.ravel() * sweep.stride[0] + sweep.top
        lefts = sweep.columns.ravel() * sweep.stride[1] * self.channels
        constants = [
            Constant("tops", tops.tolist(), signed=True),
            Constant("lefts", lefts.tolist()),
        ]
        if self.padded:
            constants.append(Constant("pads", sweep.pads.tolist()))
        for field, values in self.arrays.items() if stage.shares > 1 else ():
            constants.append(
                Constant(f"first_{field}", range(0, len(values), len(values) // stage.shares))
            )
        self.constants = {constant.name: constant for constant in constants}


def pack_stages(model: Model) -> list[PackedStage]:
    first, *others = model.stages
    return [PackedStage(first, model.inputs.dtype), *(PackedStage(stage, None) for stage in others)]
