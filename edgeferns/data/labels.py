"""The target column as class labels."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from edgeferns.data.table import Columns
from edgeferns.errors import require


def read_labels(
    table: Columns, column: int, known: Sequence[Any] = ()
) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """The labels of the rows that have one, and which rows those are.

    `known` are a model's labels, whose spelling and type the result follows.
    """
    texts = table.text(column)
    _, is_text = table.try_numbers(column)
    present = np.asarray(pd.notna(texts))
    require(present.any(), f"the target column {table.names[column]!r} is empty")
    spellings = pd.unique(texts[present]).tolist()
    if known:
        numeric = not isinstance(known[0], str)
    else:
        # "true", "007" and "10kg" have values, but as labels they are names.
        plain = all(
            re.fullmatch(r"[-+]?(?!0\d)[\d., ']+(e[-+]?\d+)?", text, re.I) for text in spellings
        )
        numeric = plain and not is_text.any()
    if numeric:
        numbers = table.numbers(column)[present]
        whole = (numbers % 1 == 0).all() and np.abs(numbers).max() < 2**63
        return numbers.astype(np.int64) if whole else numbers, present
    return unify_case(texts[present], known), present


def labels_like(texts: Sequence[str], known: Sequence[Any]) -> list[Any]:
    """Labels that the user has typed, with the type and spelling of a model's."""
    texts = [text.strip() for text in texts]
    if not known or isinstance(known[0], str):
        whole = not known and all(re.fullmatch(r"0|-?[1-9]\d{0,17}", text) for text in texts)
        return list(map(int, texts) if whole else unify_case(np.array(texts, object), known))
    numbers = pd.to_numeric(texts, errors="coerce")
    require(np.isfinite(numbers).all(), "the model's labels are numbers, and so must these be")
    return list(numbers.tolist())


def unify_case(texts: NDArray[np.object_], known: Sequence[str] = ()) -> NDArray[np.object_]:
    """Spell "Walk" and "walk" as the known or commonest of them. "a" and "A" stay two."""
    rows, distinct = pd.factorize(texts)
    counts = dict(zip(distinct, np.bincount(rows[rows >= 0]).tolist(), strict=True))
    usual = {text.casefold(): text for text in sorted(counts, key=lambda t: (counts[t], t))}
    usual |= {text.casefold(): text for text in known}
    exact = set(known)
    spellings = [t if len(t) <= 2 or t in exact else usual[t.casefold()] for t in counts]
    return np.array([*spellings, None], object)[rows]
