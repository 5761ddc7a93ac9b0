"""A table's file as a header and rows of text, whatever its format."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice

from curdnet_cli.corpus.entries import Place, Problem
from curdnet_cli.corpus.tables.columns import header_score
from curdnet_cli.errors import CurdnetError

MAX_TABLE_BYTES = 128 * 1024**2
MAX_ROWS = 500_000
MAX_COLUMNS = 1_000
MAX_CELLS = 10_000_000
MAX_NESTING = 20
HEADER_WITHIN_ROWS = 50


@dataclass
class Sheet:
    name: str
    """A workbook's name for the sheet."""
    header: list[str]
    rows: list[tuple[Place, list[str]]]
    """No row is shorter than the header."""
    problems: list[Problem] = field(default_factory=list)
    encoding: str | None = None
    """Of a file that is text."""


def check_size(rows: int, columns: int, cells: int) -> None:
    for noun, count, limit in (
        ("rows", rows, MAX_ROWS),
        ("columns", columns, MAX_COLUMNS),
        ("cells", cells, MAX_CELLS),
    ):
        if count > limit:
            raise CurdnetError(
                f"It has more {noun} than the limit of {limit:,}. Leave out those not needed."
            )


def header_rank(cells: Sequence[str], chosen: Mapping[str, str]) -> tuple[int, int]:
    """Higher for a likelier header. Width decides only if hardly any name is known."""
    score = header_score(cells, chosen)
    return score, sum(map(bool, cells)) if score < 2 else 0


def sheet_from_grid(
    name: str, grid: Iterable[list[str]], chosen: Mapping[str, str], part: str = ""
) -> Sheet:
    """Find the header under any title. Rows keep the numbers that a spreadsheet shows."""
    rows = [(Place(number, part), cells) for number, cells in enumerate(grid, 1) if any(cells)]
    if not rows:
        return Sheet(name, [], [])
    ranks = [header_rank(cells, chosen) for _, cells in islice(rows, HEADER_WITHIN_ROWS)]
    start = ranks.index(max(ranks))
    header = _trimmed(rows[start][1])
    body = [
        (place, cells + [""] * (len(header) - len(cells)))
        for place, cells in ((place, _trimmed(cells)) for place, cells in rows[start + 1 :])
        if cells != header  # printed pages and joined exports repeat it
    ]
    return Sheet(name, header, body)


def _trimmed(cells: list[str]) -> list[str]:
    end = len(cells)
    while end and not cells[end - 1]:
        end -= 1
    return cells[:end]
