"""CSV, TSV and Excel's Unicode text."""

import csv
import io
from collections.abc import Mapping
from itertools import islice

from curdnet_cli.corpus.entries import Problem
from curdnet_cli.corpus.tables.sheets import (
    HEADER_WITHIN_ROWS,
    MAX_TABLE_BYTES,
    Sheet,
    check_size,
    header_rank,
    sheet_from_grid,
)
from curdnet_cli.errors import CurdnetError
from curdnet_cli.storage.spreadsheet import cell_text

_SEPARATORS = ",\t;|，"


def read_delimited(text: str, chosen: Mapping[str, str]) -> Sheet:
    import pandas as pd  # it is slow to import, and the benchmark has no table

    csv.field_size_limit(MAX_TABLE_BYTES)  # an overlong report is a problem of its row alone
    separator = max(_SEPARATORS, key=lambda each: _best_header(text[:200_000], each, chosen))
    text = text.rstrip(f"{separator}\r\n")  # Excel may save a million empty rows
    check_size(0, 0, text.count(separator) // 2)  # before any row is built; text holds some
    # Spaces may follow a separator, but Python's reader would then skip empty tab-separated cells.
    padded = separator != "\t"
    frame = pd.read_csv(
        io.StringIO(text, newline=""),
        sep=separator,
        names=range(_width(text, separator, padded)),
        dtype=object,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=padded,
        engine="python",  # the C engine takes no full-width comma
    )
    grid = (
        [cell_text(cell) if isinstance(cell, str) else "" for cell in row]
        for row in frame.itertuples(index=False, name=None)
    )
    sheet = sheet_from_grid("", grid, chosen)
    for place, cells in sheet.rows:
        if len(cells) > len(sheet.header):
            message = (
                f"has {len(cells)} cells, and the header has {len(sheet.header)}. Put text that "
                f"holds {separator!r} in double quotes, and give every column a name."
            )
            sheet.problems.append(Problem(place, "", message))
    return sheet


def _best_header(start: str, separator: str, chosen: Mapping[str, str]) -> tuple[int, int]:
    rows = csv.reader(io.StringIO(start, newline=""), delimiter=separator, skipinitialspace=True)
    ranks = (header_rank(row, chosen) for row in islice(filter(any, rows), HEADER_WITHIN_ROWS))
    return max(ranks, default=(0, 0))


def _width(text: str, separator: str, padded: bool) -> int:
    """The widest row. A stray quote is refused, since it would swallow the rows after it."""
    lines = io.StringIO(text, newline="")
    rows, width = 0, 1
    try:
        for cells in csv.reader(lines, delimiter=separator, skipinitialspace=padded, strict=True):
            rows, width = rows + 1, max(width, len(cells))
            check_size(rows, width, rows * width)
    except csv.Error as error:
        raise CurdnetError(
            f"Row {rows + 1} has a double quote that is not closed at the end of its cell "
            f'({error}). Close it, and write a quote inside a quoted cell as "".'
        ) from error
    return width
