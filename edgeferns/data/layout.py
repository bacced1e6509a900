"""Finding the table in a text file: its separator, header, first data row and decimal mark."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice

from edgeferns.data import cells
from edgeferns.errors import EdgefernsError, require

_SEPARATORS = ("\t", ";", "|", ",", " ")  # on a tie, a comma is a decimal mark and a space is text
_SAMPLED_RECORDS = 300
_SAMPLED_COLUMNS = 200
_DECORATION = re.compile(r"\s*(```|sep=.\s*$|# |//|[-=|+: ]{3,}$)")
_UNIT = re.compile(r"[(\[].*[)\]]|.{0,5}|.*[/°%].*|units?")


@dataclass(frozen=True)
class TextFormat:
    """What the user says about a file. None leaves it to be worked out."""

    header: bool | None = None
    decimal: str | None = None


@dataclass(frozen=True)
class Record:
    line: int  # counted from 1
    last_line: int
    cells: list[str]


@dataclass(frozen=True)
class Layout:
    separator: str
    decimal: str
    width: int
    header: Record | None
    first_line: int  # of the data
    ends_in_separator: bool


def records(lines: list[str], separator: str, first_line: int = 1) -> Iterator[Record]:
    """The records that hold anything, from that line on."""
    rest = (line.strip(" ") for line in islice(lines, first_line - 1, None))
    reader = csv.reader(rest, delimiter=separator, skipinitialspace=True)
    line = first_line
    try:
        for row in reader:
            last = first_line + reader.line_num - 1
            if any(map(str.strip, row)) and not _DECORATION.match(lines[line - 1]):
                yield Record(line, last, row)
            line = last + 1
    except csv.Error as error:
        cause = "a quote that is never closed, or too long a cell"
        raise EdgefernsError(f"line {line} has {cause} ({error})") from None


def find_layout(lines: list[str], given: TextFormat, known: Collection[str] = ()) -> Layout:
    """`known` are column names to expect, which mark a header beyond doubt."""
    separator, width, everything = _find_separator(lines)
    # Titles are short. A header may be one name short too, as R writes row names.
    full = (len(row.cells) >= width - 1 and _filled(row) > width / 2 for row in everything)
    start = next((index for index, is_full in enumerate(full) if is_full), 0)
    sample = everything[start:]

    n_text = _count_text_rows(sample, width)
    header = None
    if given.header is not False:
        header = _pick_header(sample[:n_text], known)
        if not header and (given.header or _names_columns(sample, known)):
            header, n_text = sample[0], 1
    if header:
        data = sample[n_text:]
    else:  # what looked like a title may be a row with many gaps
        data = [*filter(_has_number, everything[:start]), *sample]
        if given.header is not False:
            header = _header_in_comment(lines, data[0], separator)
    if header and data and all(map(cells.is_missing, data[0].cells)):  # units, all of them "-"
        data = data[1:]
    require(data, "the file has a header but no data rows")
    decimal = given.decimal or _find_decimal(data)
    spare = not any(row.cells[-1].strip() for row in data)
    return Layout(separator, decimal, width, header, data[0].line, spare)


def _find_separator(lines: list[str]) -> tuple[str, int, list[Record]]:
    """The separator under which most records have the same number of cells, and that number."""
    options, failure, top = [], "the file is empty", lines[: 10 * _SAMPLED_RECORDS]
    present = [mark for mark in _SEPARATORS if any(mark in line for line in top)]
    for separator in present if set(present) - {" "} else ("\t", *present):
        try:
            sample = list(islice(records(lines, separator), _SAMPLED_RECORDS))
        except EdgefernsError as error:
            failure = str(error)
            continue
        widths = Counter(len(row.cells) for row in reversed(sample))
        for width, count in widths.most_common(1):
            agreement = count / len(sample) * (width > 1)
            options.append((min(agreement, 0.8), separator, width, sample))
    require(options, failure)
    agreement, separator, width, sample = max(options, key=lambda option: option[0])
    if agreement < 0.5 or (separator == " " and all(map(cells.is_text, sample[-1].cells))):
        return max((option[1:] for option in options if option[1] != " "), key=lambda o: o[1])
    return separator, width, sample


def _filled(row: Record) -> int:
    return sum(bool(cell.strip()) for cell in row.cells)


def _has_number(row: Record) -> bool:
    return any(not cells.is_text(cell) and not cells.is_missing(cell) for cell in row.cells)


def _header_in_comment(lines: list[str], first: Record, separator: str) -> Record | None:
    """The header as numpy.savetxt writes it."""
    above = lines[first.line - 2] if first.line > 1 else ""
    names = next(records([above[1:]], separator), None) if above.startswith("#") else None
    fits = names and len(names.cells) == len(first.cells) and all(map(cells.is_text, names.cells))
    return names if fits else None


def _count_text_rows(sample: list[Record], width: int) -> int:
    """How many rows at the top have text where the rows below have numbers."""
    below = [row.cells for row in sample[len(sample) // 2 :][:40] if len(row.cells) == width]
    columns = sorted({*range(min(width, _SAMPLED_COLUMNS)), width - 1})
    numeric = [
        column
        for column in columns
        if sum(cells.is_text(row[column]) for row in below) < len(below) / 2
        and not all(cells.is_missing(row[column]) for row in below)
    ]
    if len(sample) == 1:
        return int(all(map(cells.is_text, sample[0].cells)))
    for count, row in enumerate(sample):
        spots = [row.cells[c] for c in numeric if c < len(row.cells)]
        filled = [cell for cell in spots if not cells.is_missing(cell)]
        if sum(map(cells.is_text, filled)) <= len(filled) / 2 and (filled or not numeric or count):
            return count
    return len(sample)


def _pick_header(rows: list[Record], known: Collection[str]) -> Record | None:
    """Among rows of text, pass over titles, group names and units."""
    if len(rows) < 2:
        return rows[0] if rows else None
    if (best := max(rows, key=lambda row: _matches(row, known))) and _matches(best, known):
        return best
    distinct = [len({cell.strip() for cell in row.cells} - {""}) for row in rows]
    fullest = [row for row, count in zip(rows, distinct, strict=True) if count == max(distinct)]
    if len(fullest) > 1 and not all(_UNIT.fullmatch(cell.strip()) for cell in fullest[-1].cells):
        raise EdgefernsError(
            f"lines {fullest[0].line} and {fullest[1].line} both look like the header; remove one"
        )
    return fullest[0]


def _matches(row: Record, known: Collection[str]) -> int:
    return len({cell.strip().casefold() for cell in row.cells} & {n.casefold() for n in known})


def _names_columns(sample: list[Record], known: Collection[str]) -> bool:
    """Whether the first row is a header although it has no text above numbers."""
    first = [cell.strip() for cell in sample[0].cells]
    if len(set(first)) < len(first):
        return False
    counting = [str(index) for index in range(len(first))]
    if _matches(sample[0], known) > len(first) / 2 or (len(first) > 3 and first == counting):
        return True
    rest = [row.cells for row in sample[1:] if len(row.cells) == len(first)]
    texts = [column for column, cell in enumerate(first) if cells.is_text(cell)]
    # Each of its words stands alone in its column, where the other rows repeat theirs.
    lone = []
    for column in texts:
        others = Counter(row[column].strip() for row in rest)
        if first[column] in others:
            return False
        is_number = not any(map(cells.is_text, others))
        lone.append(is_number or len(others) <= len(rest) / 3)
    steps = [cells.number(cell, ".") or 0 for cell in first if not cells.is_text(cell)]
    return bool(rest) and any(lone) and steps in (sorted(steps), sorted(steps, reverse=True))


def _find_decimal(data: list[Record]) -> str:
    sampled = ";".join(";".join(row.cells[:_SAMPLED_COLUMNS]) for row in data)
    if not re.search(r",|\.\d{3}\.", sampled):
        return "."
    votes = Counter[str]()
    doubtful = None
    for row in data:
        for cell in row.cells[:_SAMPLED_COLUMNS]:
            if "," in cell or "." in cell:
                marks = [mark for mark in ".," if cells.number(cell, mark) is not None]
                if len(marks) == 1:
                    votes.update(marks)
                elif marks and "," in cell:
                    doubtful = doubtful or f"line {row.line}: {cell.strip()!r}"
    require(
        votes or not doubtful,
        f"{doubtful} could have a decimal comma or a thousands comma; "
        "pass --decimal , or --decimal .",
    )
    return "," if votes[","] > votes["."] else "."
