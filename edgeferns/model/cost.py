"""What a model costs on a Cortex-M0+, known without a compiler.

Data and assembly are counted exactly. The figures for C are the tightest bounds that held for
random models under arm-none-eabi-gcc and clang at -Os, and the tests hold them against both.
"""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from numbers import Integral
from typing import Any, NamedTuple

from edgeferns.errors import EdgefernsError, require
from edgeferns.model.c.layout import Node, Shape
from edgeferns.model.c.packing import Constant, pack_encoder
from edgeferns.model.c.stack_packing import pack_stages
from edgeferns.model.c.thumb import ThumbLoop, ThumbUnrolled
from edgeferns.model.c.unrolled import Unrolled
from edgeferns.model.c.window_cost import window_cost
from edgeferns.model.encoder import Encoder
from edgeferns.model.model import Model
from edgeferns.model.sparse import SparseGroup

MAX_FLASH = 16 * 2**20

_MARGIN = 40  # bytes, for the caller's own code and for other versions of the compilers
_ENCODER_CODE = {"linear": (70, 156), "borders": (115, 146), "maps": (68, 109)}  # integer, float
_ENCODER_FRAME = 40
_UNROLLED_HEAD = 200  # bytes
_CALL_INSTRUCTIONS = 8  # of predict, around the unrolled code
_SWEEP_CODE, _SWEEP_FRAMES = 300, 76  # for each layer of a network


@dataclass(frozen=True)
class Cost:
    flash: int = 0
    instructions: float = 0  # for one prediction
    ram: int = 0  # stack, beside the input

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(
            self.flash + other.flash, self.instructions + other.instructions, self.ram + other.ram
        )


_LEAD = Cost(flash=64, ram=16)  # ferns_lead, which all exits share


def parse_bytes(size: str | int, what: str = "flash budget") -> int:
    """Read a size such as 8192, "8k", "8 KiB" or "0.5M". A k is always 1,024 bytes."""
    match = re.fullmatch(r"\s*(\d+|\d*\.\d+)\s*(?:([km])i?)?(?:b|bytes)?\s*", str(size).lower())
    if not match or not isinstance(size, str | Integral):
        raise EdgefernsError(f"the {what} {size!r} is no size; write it like 8k or 8192")
    count = int(float(match[1]) * {None: 1, "k": 2**10, "m": 2**20}[match[2]])
    require(count <= MAX_FLASH, f"the {what} {size} is over the limit of 16M")
    return count


def spell_bytes(count: float) -> str:
    units = ("bytes", "KiB", "MiB", "GiB", "TiB")
    power = min(max(int(count).bit_length() - 1, 0) // 10, len(units) - 1)
    return f"{count / 1024**power:,.4g} {units[power]}"


def model_cost(model: Model) -> Cost:
    """The cost of the header's predict, scores, best and confidence, with all that they read."""
    if model.stack:
        return _network_cost(model)
    if model.window:
        features = Cost(*window_cost(model.window, model.inputs.dtype))
        return features + model_cost(model.without_window)
    return encoder_cost(model.encoder, model.inputs.dtype) + _ferns_cost(model)


def mean_instructions(model: Model) -> int:
    """The most that a prediction takes on average, for samples like the training rows."""
    worst, counted = model_cost(model).instructions, model.layer.mean_instructions
    saved = _ferns_cost(model.without_window).instructions - counted if counted else 0
    return math.ceil(worst - max(saved, 0))


class Route(NamedTuple):
    """The instructions of a layer with exits, without its encoder."""

    stops: Sequence[float]  # for a sample that stops after each group, beside its checks
    check: Callable[[Any], Any]  # of one check, for each row of sums; the most for None


def route(model: Model) -> Route:
    """The last group counts as checked too."""
    if model.layer.unrolled:
        return _unrolled_route(model, ThumbUnrolled(Unrolled(model)))
    groups = [(Shape.of(group, model), group.n_ferns) for group in model.layer.groups]
    stops = [layer_cost(groups[:count], 4).instructions for count in range(1, len(groups) + 1)]
    return Route(stops, lambda _: _check_cost(len(model.layer.bias)).instructions)


def _unrolled_route(model: Model, code: ThumbUnrolled) -> Route:
    around = code.ending_instructions() + _CALL_INSTRUCTIONS + 12 * bool(model.encoder.channels)
    return Route(
        list(accumulate(code.stage_instructions(), initial=around))[1:], code.check_instructions
    )


def _ferns_cost(model: Model) -> Cost:
    layer, columns = model.layer, len(model.layer.bias)
    if layer.unrolled:
        code = ThumbUnrolled(Unrolled(model))
        stops, check = _unrolled_route(model, code)
        worst = stops[-1] + len(stops) * check(None)
        flash = code.flash + _UNROLLED_HEAD + 40 * bool(model.encoder.channels) + _MARGIN
        return Cost(flash, worst, code.stack + 32 + 5 * max(columns, 2))
    groups = [(Shape.of(group, model), group.n_ferns) for group in layer.groups]
    cost = layer_cost(groups, Constant("bias", layer.bias.tolist(), signed=True).size)
    if layer.exits:
        cost = sum((_check_cost(columns) for _ in layer.exits), cost + _LEAD)
    for group, (shape, _) in zip(layer.groups, groups, strict=True):
        if isinstance(group, SparseGroup):
            steps = sum(size.bit_length() for size in group.sizes.tolist())  # of the bisections
            cost += Cost(4 * shape.sparse_words(group.sizes), 26 * steps)
    return cost


def _check_cost(columns: int) -> Cost:
    return Cost(44, 20 + 20 * columns)


def _network_cost(model: Model) -> Cost:
    """Each layer calls the one before, so all their frames are on the stack at once."""
    columns, layers = model.head.n_columns, pack_stages(model)
    cost = Cost(120 + _MARGIN + 4 * columns, 230 + 8 * columns, 60 + 4 * max(columns, 2))
    for layer in layers:
        stage, loop = layer.stage, layer.loop
        ferns = group_cost(layer.shape, layer.ferns) + Cost(ram=4 * layer.lane_words + 40)
        if loop:
            tables = layer.ferns * layer.shape.fern_bytes
            ferns = Cost(loop.flash + 32 + tables, loop.instructions, loop.stack)
        encoder = encoder_cost(layer.encoder, layer.dtype)
        data = sum(constant.flash_bytes for constant in layer.constants.values())
        data += (stage.group.n_ferns - layer.ferns) * layer.shape.fern_bytes
        sums = 0 if layer is layers[-1] else 4 * layer.live_cells * stage.group.columns
        cost += Cost(
            _SWEEP_CODE + ferns.flash + encoder.flash + data,
            int(stage.sweep.areas.sum()) * (20 + ferns.instructions)
            + stage.height * stage.width * (40 + encoder.instructions + 12 * layer.channels),
            _SWEEP_FRAMES + stage.window_bytes + sums + ferns.ram,
        )
    return cost


def encoder_cost(encoder: Encoder, dtype: str) -> Cost:
    packed = pack_encoder(encoder, dtype)
    if not packed:
        return Cost()
    floats = dtype == "float32"
    data = sum(c.flash_bytes for kind in packed.values() for c in kind.values() if c)
    code = sum(_ENCODER_CODE[kind][floats] for kind in packed)
    instructions = (
        16
        + len(encoder.linear) * (24 + 27 * floats)
        + sum(30 + 16 * floats + 13 * len(c.borders).bit_length() for c in encoder.borders)
        + len(encoder.categories) * (22 + 17 * floats)
    )
    return Cost(data + code, instructions, _ENCODER_FRAME + len(encoder.channels))


def layer_cost(groups: Sequence[tuple[Shape, int]], bias_size: int) -> Cost:
    """The cost of these (shape, number of ferns) without any sparse tables, and of the head."""
    columns = groups[0][0].columns
    bias = -(-bias_size * columns // 4) * 4
    if all(ThumbLoop.suits(shape) for shape, _ in groups):
        loops = [ThumbLoop(shape, ferns) for shape, ferns in groups]
        data = sum(ferns * shape.fern_bytes for shape, ferns in groups)
        code = sum(loop.flash + 32 for loop in loops) + 152 + 20 * (columns > 2)
        return Cost(
            code + data + bias + _MARGIN,
            sum(loop.instructions + 10 for loop in loops) + 36 + 20 * columns,
            max(loop.stack for loop in loops) + 40 + 4 * max(columns, 2),
        )
    lanes = 4 * max(shape.lane_words for shape, _ in groups)
    spills = 56 * (len(groups) > 1 or groups[0][0].terms > 0 or groups[0][0].sparse)
    head = Cost(
        flash=156 + 15 * (columns > 2) + bias + _MARGIN,
        instructions=230 + 8 * columns,
        ram=76 + 4 * max(columns, 2) + lanes + spills,
    )
    return sum((group_cost(shape, ferns) for shape, ferns in groups), head)


def group_cost(shape: Shape, ferns: int) -> Cost:
    if shape.sparse:
        steps = 50 + shape.depth * (30 + 70 * shape.terms) + 26 * shape.columns
        return Cost(360 + ferns * shape.fern_bytes, ferns * steps)
    depth, words, tail = shape.depth, shape.words, shape.tail
    pairs = 0 if shape.terms else shape.operands - depth
    raw, raw_words = shape.raw_size > 0, shape.raw_size == 4
    nibbles = shape.lane_bits == 4
    # Beyond a load's reach, an offset takes instructions of its own.
    far_words, far_bytes = shape.rows * words > 32, shape.stride - shape.rows * tail > 20

    code = 40 + 88 * nibbles + 33 * (ferns > shape.batch) + 13 * shape.wide + 47 * far_bytes
    code += depth * (17 + 55 * bool(shape.terms) + 7 * raw + 24 * raw_words) + 3 * pairs
    code += 60 * bool(words) + min(words, 8) * (15 + 3 * far_words) + 40 * (words > 8) + 14 * tail

    each = 7.6 + shape.wide * (0.7 + 0.5 * pairs)
    each += depth * (5.2 + 70 * shape.terms + 4.3 * raw + 9.4 * raw_words)
    each += 2.8 * pairs + 1.4 * shape.levels.count(Node.SUM)
    each += 1.1 * bool(words) + 9.2 * words + 8 * max(words - 8, 0) + 10.5 * bool(tail) + 2.1 * tail
    each += nibbles * 5 * shape.lane_words / shape.batch
    emptying = -(-ferns // (255 if nibbles else shape.batch)) * (13 + 18 * shape.columns)
    return Cost(code + ferns * shape.fern_bytes, ferns * each + emptying)
