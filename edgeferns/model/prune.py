"""Dropping the parts of an encoder that no node reads."""

from dataclasses import replace

import numpy as np

from edgeferns.model.cost import model_cost
from edgeferns.model.encoder import Borders, Encoder
from edgeferns.model.encoder_fit import with_borders
from edgeferns.model.model import Model


def without_unused_channels(model: Model) -> Model:
    """A model with the same scores, and no more flash."""
    if not model.encoder.channels:
        return model
    groups = model.layer.groups
    used = np.unique(np.concatenate([group.terms.ravel() for group in groups]))
    renumbered = tuple(
        replace(g, terms=np.searchsorted(used, g.terms).astype(np.uint16)) for g in groups
    )
    encoder = Encoder.of([model.encoder.channels[code] for code in used], model.encoder.folded)
    pruned = replace(model, encoder=encoder, layer=replace(model.layer, groups=renumbered))
    # A gap in the columns can cost a table of them, which is more than a few channels save.
    return min(pruned, model, key=lambda candidate: model_cost(candidate).flash)


def without_unused_borders(model: Model) -> Model:
    """A model with the same scores, which keeps the borders that its single nodes ask about.

    A channel that takes part in a sum keeps all: there the codes' size matters too.
    """
    if not model.encoder.borders or len(model.layer.groups) > 1:
        return model
    (group,) = model.layer.groups
    single = (group.signs[:, :, 0] == 1) & ~group.signs[:, :, 1:].any(axis=2)
    summed = set(group.terms[~single][group.signs[~single] != 0].tolist())
    channels, thresholds = list(model.encoder.channels), group.thresholds.copy()
    for code, channel in enumerate(channels):
        if (
            isinstance(channel, Borders)
            and code not in summed
            and channel.missing <= len(channel.borders)
        ):
            asking = single & (group.terms[:, :, 0] == code)
            asked = thresholds[asking]
            kept = np.unique(asked[(asked >= 0) & (asked < len(channel.borders))]).tolist() or [0]
            thresholds[asking] = np.where(asked < 0, -1, np.searchsorted(kept, asked))
            channels[code] = with_borders(channel, kept)
    layer = replace(model.layer, groups=(replace(group, thresholds=thresholds),))
    return replace(model, encoder=Encoder.of(channels, model.encoder.folded), layer=layer)
