"""CSV files that a spreadsheet opens as text, and the way back from a cell to that text."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from curdnet_cli.storage.files import replacing

_FORMULA_STARTS = tuple("=+-@＝＋－＠")
# Reporting systems keep Excel from dropping leading zeros with ="007" or '007.
_QUOTED_FORMULA = re.compile(r'="([^"]*)"')
_INVISIBLE = " \t\n\r\v\f\xa0\u3000\u200b\ufeff\x1a\0"


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write UTF-8 with the byte order mark that Excel needs. `cell_text` undoes each guard."""
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(map(_guarded, header))
        writer.writerows(map(_guarded, row) for row in rows)


def cell_text(cell: str) -> str:
    """A cell without padding or Windows line ends or, behind a guarding apostrophe, verbatim."""
    if cell.startswith("'") and _needs_guard(cell):
        return cell[1:]
    if quoted := _QUOTED_FORMULA.fullmatch(cell):
        return quoted[1]
    return tidy(cell)


def tidy(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n").strip(_INVISIBLE)


def _guarded(value: object) -> object:
    if value is None or isinstance(value, int | float):
        return value
    text = str(value)
    return f"'{text}" if _needs_guard(text) else text


def _needs_guard(text: str) -> bool:
    core = text.lstrip("'")
    return (
        core.startswith(_FORMULA_STARTS) or tidy(core) != core or (core != text and core.isdigit())
    )
