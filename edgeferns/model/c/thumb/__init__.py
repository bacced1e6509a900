"""The ferns in Cortex-M0 instructions. The header holds them, and the cost model counts them.

With eight usable registers, compilers spill all the time and take a third more.
"""

from edgeferns.model.c.thumb.looped import ThumbLoop
from edgeferns.model.c.thumb.unrolled import ThumbUnrolled

__all__ = ["ThumbLoop", "ThumbUnrolled"]
