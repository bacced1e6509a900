"""The integer model that every trainer ends in and every emitter starts from."""

from edgeferns.model.encoder import Borders, CategoryMap, Encoder, Linear
from edgeferns.model.ferns import Exit, Group, Layer
from edgeferns.model.head import AnomalyHead, ClassHead, Head, ValueHead
from edgeferns.model.inputs import Inputs
from edgeferns.model.model import Model, Source, load
from edgeferns.model.sparse import SparseGroup
from edgeferns.model.window import Window

__all__ = [
    "AnomalyHead",
    "Borders",
    "CategoryMap",
    "ClassHead",
    "Encoder",
    "Exit",
    "Group",
    "Head",
    "Inputs",
    "Layer",
    "Linear",
    "Model",
    "Source",
    "SparseGroup",
    "ValueHead",
    "Window",
    "load",
]
