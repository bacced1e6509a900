"""The labels and groups that the names of recordings give."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from edgeferns.data.cells import tidy
from edgeferns.errors import require

# A word that counts recordings, people or time, and is no part of a label.
_COUNTER = re.compile(
    r"(subj(ect)?|user|person|participant|session|trial|take|rec(ording)?|exp|sample|rep|day|[spu])"
    r"[ _-]?\d+|\d+(T\d+)?Z?",
    re.IGNORECASE,
)
_WORD = re.compile(rf"(?:{_COUNTER.pattern})(?![^\W_])|[^\W_]+", re.IGNORECASE)
_PATTERN_PARTS = {"{label}": "(?P<label>[^/]+?)", "{group}": "(?P<group>[^/]+?)", "*": "[^/]*"}


def fields_by_pattern(files: Sequence[Path], pattern: str, field: str) -> list[str] | None:
    """What stands for {field} in each name, or None if the pattern has no such field."""
    fields = re.findall(r"\{.*?\}", pattern)
    require(
        fields and len(set(fields)) == len(fields) and set(fields) <= set(_PATTERN_PARTS),
        f"the pattern {pattern!r} needs one {{label}}, one {{group}} or both, and * for the rest",
    )
    parts = re.split(r"(\{.*?\}|\*)", pattern)
    expression = "".join(_PATTERN_PARTS.get(part, re.escape(part)) for part in parts)
    matches = [re.fullmatch(rf"(.*/)?{expression}(\.\w+)?", file.as_posix()) for file in files]
    for file, match in zip(files, matches, strict=True):
        require(match, f"{file}: the name does not fit the pattern {pattern!r}")
    return [tidy(match[field]) for match in matches if match] if f"{{{field}}}" in fields else None


def guess_labels(files: Sequence[Path], known: Sequence[Any] = ()) -> list[str] | None:
    """The label of each file: from its folder, or else from its name without the counters.

    `known` are a model's labels, which tell the right reading even where all files have one.
    """
    readings = [reading for reading in _readings(files) if all(reading)]
    if known:
        wanted = {str(label).casefold() for label in known}
        hits = [sum(label.casefold() in wanted for label in reading) for reading in readings]
        return readings[hits.index(max(hits))] if any(hits) else None
    varied = (reading for reading in readings if len({label.casefold() for label in reading}) > 1)
    return next(varied, readings[0] if readings else None)


def _readings(files: Sequence[Path]) -> list[list[str]]:
    """The ways to read the names, the likeliest first."""
    depth = min(len(file.parts) for file in files) - 1
    folders = [[tidy(file.parts[-2 - up]) for file in files] for up in range(depth)]
    counted = [all(_COUNTER.fullmatch(n) and not n.isdecimal() for n in names) for names in folders]
    stems = [tidy(file.name.split(".")[0]) for file in files]
    bare = list(map(_without_counters, stems))
    # Where no counter stands apart, as in walk1 and walk2, it is the digits at the end.
    glued = [re.sub(r"\d+$", "", stem) for stem in stems if bare == stems]
    return [
        *(names for names, is_counter in zip(folders, counted, strict=True) if not is_counter),
        *([glued] if glued else []),
        bare,
        [re.split(r"[\W_]", stem)[0] for stem in stems],
        stems,
    ]


def _without_counters(stem: str) -> str:
    """From the first word that is no counter to the last one."""
    found = [word for word in _WORD.finditer(stem) if not _COUNTER.fullmatch(word[0])]
    return stem[found[0].start() : found[-1].end()] if found else ""
