"""Fern layers for PyTorch, and their lowering to an integer model."""

from importlib.util import find_spec

if not find_spec("torch"):
    raise ModuleNotFoundError(
        "edgeferns.nn needs PyTorch: pip install '.[nn]' in the checkout, or pip install torch",
        name="torch",
    )

from edgeferns.nn.layers import FernConv1d, FernConv2d, FernLinear
from edgeferns.nn.lower import to_model
from edgeferns.nn.training import training_steps

__all__ = ["FernConv1d", "FernConv2d", "FernLinear", "to_model", "training_steps"]
