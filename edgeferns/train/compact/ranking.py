"""Which channels and borders are worth their flash, going by the teacher's use of them."""

from typing import Any

import numpy as np

from edgeferns.model import Borders, CategoryMap, Encoder
from edgeferns.model.cost import Cost, encoder_cost
from edgeferns.model.encoder import Channel
from edgeferns.model.encoder_fit import with_borders
from edgeferns.train.compact.teacher import Teacher


class ChannelRanking:
    """The proposed channels, and single borders, in the order of their gain for each byte."""

    def __init__(self, proposed: Encoder, dtype: str, teacher: Teacher) -> None:
        self._channels, self._dtype = proposed.channels, dtype
        merit = teacher.merits(len(self._channels))
        worth: dict[tuple[int, int], float] = {}  # by (channel, border)
        for index, channel in enumerate(self._channels):
            if isinstance(channel, Borders):
                for border in np.flatnonzero(merit[index, : len(channel.borders)]).tolist():
                    worth[index, border] = merit[index, border] / 6
            else:
                size = 4 + len(channel.codes) if isinstance(channel, CategoryMap) else 5
                worth[index, 0] = merit[index].sum() / size
        self._order = sorted(worth, key=lambda item: -worth[item]) or [(0, 0)]

    def best_within(self, room: Cost) -> Encoder:
        """The first item of the ranking, and as many more as there is room for."""
        limit = encoder_cost(self._first(1, 1), self._dtype) + room
        low, high = 1, len(self._order)
        while low < high:
            middle = (low + high + 1) // 2
            cost = encoder_cost(self._first(middle, room.ram), self._dtype)
            fits = cost.flash <= limit.flash and cost.instructions <= limit.instructions
            low, high = (middle, high) if fits else (low, middle - 1)
        return self._first(low, room.ram)

    def _first(self, count: int, n_codes: int) -> Encoder:
        chosen: dict[int, list[Any]] = {}
        for index, border in self._order[:count]:
            if index in chosen or len(chosen) < n_codes:
                chosen.setdefault(index, []).append(border)
        channels: list[Channel] = []
        for index, borders in sorted(chosen.items()):
            channel = self._channels[index]
            channels.append(
                with_borders(channel, borders) if isinstance(channel, Borders) else channel
            )
        return Encoder.of(channels)
