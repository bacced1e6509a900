"""The C back end: one self-contained header, and an example that tests it."""

import re
from typing import Any

import numpy as np

from edgeferns.emit.c_layer import layer_parts, render_layer
from edgeferns.emit.c_stack import STACK_PARTS, render_stack
from edgeferns.emit.c_text import Enumerator, check_name, enumerators
from edgeferns.emit.c_window import render_window, window_parts
from edgeferns.emit.templates import render
from edgeferns.errors import require
from edgeferns.files import RESOURCES
from edgeferns.model import Model
from edgeferns.model.cost import model_cost, spell_bytes
from edgeferns.model.probes import probe_samples

_MOST_BYTES = 2**27  # a compiler needs about 40 times as much memory
_SELF_TEST_BYTES = 4096  # of stored vectors, so that the test fits on a board beside the model
_ONLY_FOR_BLOBS = (
    r"(?s) && !defined\(FERNS_FROM_BLOB\)"
    r"|#if defined\(FERNS_FROM_BLOB\)\n.*?(?:#else\n(.*?)#endif\n|#endif\n\n)"
)


def render_c(model: Model, name: str) -> dict[str, str]:
    check_name(name)
    return {f"{name}.h": render_header(model, name), f"{name}_example.c": _example(model, name)}


def render_header(model: Model, name: str) -> str:
    cost = model_cost(model)
    flash = cost.flash
    require(
        flash <= _MOST_BYTES,
        f"the model takes {spell_bytes(flash)}, and a header at most {spell_bytes(_MOST_BYTES)}",
    )
    if model.window:
        parts, layer = window_parts(model), render_window(model, _common(model, name))
    elif model.stack:
        parts, layer = STACK_PARTS, render_stack(model, _common(model, name))
    else:
        parts = layer_parts(model)
        layer = render_layer(model, _own(name), f"{name}_scores", f"{name}_input_t")
    return render(
        "c/model.h",
        **declarations(model, name),
        flash=flash,
        ram=cost.ram,
        label_size=max((len(str(label).encode()) for label in model.labels), default=0) + 1,
        kernel=[_kernel_source(part, _own(name)) for part in (*parts, "head")],
        layer=layer,
    )


def _common(model: Model, name: str) -> dict[str, Any]:
    floats = model.inputs.dtype == "float32"
    prefixes = {"name": name, "NAME": name.upper(), "own": _own(name), "OWN": _own(name).upper()}
    return {"model": model, "floats": floats, **prefixes}


def _own(name: str) -> str:
    """The prefix of internal symbols, which leaves `name_anything` to the user."""
    return f"{name}_fern"


def declarations(model: Model, name: str) -> dict[str, Any]:
    """What c/declarations.h needs: the input type and the enumerations."""
    prefix, dtype, taken = name.upper(), model.inputs.dtype, set[str]()
    classes = enumerators(f"{prefix}_CLASS", map(str, model.labels), taken)
    features = enumerators(f"{prefix}_FEATURE", model.feature_names, taken)
    categories: list[tuple[Enumerator, list[Enumerator]]] = []
    for column, values in sorted(model.inputs.categories.items()):
        feature = features[column]
        stem = f"{prefix}_{feature.identifier.removeprefix(f'{prefix}_FEATURE_')}_IS"
        categories.append((feature, enumerators(stem, (*values, "missing"), taken)))
    return _common(model, name) | {
        "input_type": "float" if dtype == "float32" else f"{dtype}_t",
        "classes": classes,
        "features": features,
        "categories": categories,
        "used": model.used_columns,
    }


def _kernel_source(part: str, prefix: str) -> str:
    """A file of firmware/ under the model's prefix, so that models can share a program."""
    source = (RESOURCES / "firmware" / f"ferns_{part}.h").read_text(encoding="utf-8")
    source = re.sub(r'#include (".*"|<stdint.h>)\n\n?', "", source)
    source = re.sub(_ONLY_FOR_BLOBS, lambda match: match[1] or "", source)
    return re.sub(r"\b(?:(ferns)|FERNS)(?=_)", lambda m: prefix if m[1] else prefix.upper(), source)


def _example(model: Model, name: str) -> str:
    sample_bytes = model.inputs.size * np.dtype(model.inputs.dtype).itemsize
    count = _SELF_TEST_BYTES // (sample_bytes + 4 * model.head.n_scores)
    samples = probe_samples(model, min(max(count, 2), 64))
    stored = samples.view(np.uint32) if samples.dtype.kind == "f" else samples
    return render(
        "c/example.c",
        **_common(model, name),
        sample_type=f"{stored.dtype.name}_t",
        samples=stored.tolist(),
        expected=model.scores_of_converted(samples).tolist(),
    )
