"""Ferns trained for instructions: unrolled where that pays, and in stages with early exits."""

from edgeferns.train.speed.search import fit_speed

__all__ = ["fit_speed"]
