"""A board's samples as a CSV file, and the lines of numbers that a sketch prints."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from edgeferns.errors import require
from edgeferns.files import write_atomically

_TARGET = "label"
_NUMBER = r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan|inf)"
# A value may have a name before it, as for Arduino's serial plotter.
_FIELD = re.compile(rf"(?:([^\W\d][\w.-]*)[:=])?({_NUMBER})", re.IGNORECASE)


def numbers_in(line: str) -> list[str]:
    """The line's values as they are written, or nothing if it holds anything else."""
    matches = list(map(_FIELD.fullmatch, _fields(line)))
    return [match[2] for match in matches if match] if all(matches) else []


def printed_table(lines: Sequence[str]) -> tuple[list[str], list[list[str]]]:
    """The names, if a line gives them, and the rows that have the usual number of values."""
    rows = list(map(numbers_in, lines))
    width = max(Counter(len(row) for row in rows if row).most_common(1), default=(0, 0))[0]
    first = next((index for index, row in enumerate(rows) if row and len(row) == width), 0)
    beside = [re.sub("[:=].*", "", field) for field in _fields(lines[first])] if width else []
    above = _fields(lines[first - 1]) if first else []
    usable = (n for n in (beside, above) if len(set(n)) == width and not any(map(numbers_in, n)))
    return next(usable, []), [row for row in rows if row and len(row) == width]


def check_recording(path: Path) -> list[str]:
    """The features of the recording that is there already, if any."""
    if not path.exists() or not path.stat().st_size:
        return []
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        header = next(csv.reader([file.readline(2**16)]))
    require(
        len(header) > 1 and header[-1].strip().lower() == _TARGET,
        f"{path} is not a recording, with commas and a last column {_TARGET!r}; give another -o",
    )
    return header[:-1]


def add_recording(
    path: Path, names: Sequence[str], rows: Sequence[Sequence[str]], label: str
) -> Path:
    """Append the rows. If the file has other columns, they go to a new one, and are not lost."""
    width, stem, number = len(rows[0]), path.stem, 1
    while (known := check_recording(path)) and (len(known) != width or (names and known != names)):
        number += 1
        path = path.with_stem(f"{stem}-{number}")
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    if not known:
        writer.writerow([*(names or (f"x{index}" for index in range(width))), _TARGET])
    writer.writerows([*row, label] for row in rows)
    before = path.read_bytes().rstrip(b"\r\n") + b"\n" if known else b""
    write_atomically(path, before + text.getvalue().encode())
    return path


def _fields(line: str) -> list[str]:
    return re.findall(r"[^\s,;]+", re.sub(r"\s*([:=])\s*", r"\1", line))
