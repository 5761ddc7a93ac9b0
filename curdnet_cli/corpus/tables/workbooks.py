"""Excel workbooks, with each cell as the text that Excel shows."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from typing import Any

import openpyxl
import xlrd

from curdnet_cli.corpus.tables.sheets import MAX_TABLE_BYTES, Sheet, check_size, sheet_from_grid
from curdnet_cli.errors import CurdnetError
from curdnet_cli.storage.spreadsheet import cell_text

XLSX_START, XLS_START = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
MAX_UNPACKED_BYTES = 2 * MAX_TABLE_BYTES
_EXACT_DIGITS = 15
_ESCAPE = re.compile("_x(000[9AD])_")

_Cells = Iterable[tuple[Any, str | None]]  # a row's values, with their number formats


def read_workbook(data: bytes, chosen: Mapping[str, str]) -> list[Sheet]:
    """The visible sheets. A DataFrame would drop the number formats that hold leading zeros."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # about styles and extensions
            sheets = _xlsx_sheets(data) if data.startswith(XLSX_START) else _xls_sheets(data)
            return [
                sheet_from_grid(name, _grid(rows), chosen, f"sheet '{name}'")
                for name, rows in sheets
            ]
    except CurdnetError:
        raise
    except Exception as error:  # both libraries raise all sorts on a damaged file
        raise CurdnetError(
            f"It cannot be read as an Excel workbook ({error}). It may be damaged or have a "
            "password. Save it again as .xlsx or CSV."
        ) from error


def _xlsx_sheets(data: bytes) -> Iterator[tuple[str, Iterable[_Cells]]]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if not any(name.startswith("xl/") for name in archive.namelist()):
            raise CurdnetError(
                "It is a ZIP archive, and no Excel workbook. Unpack it, and give the folder or the "
                "table in it. Save a spreadsheet of another program as .xlsx or CSV."
            )
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise CurdnetError(
                f"It unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 20} MiB. "
                "Save the columns that are needed as CSV."
            )
    book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    with closing(book):
        for sheet in book.worksheets:
            if sheet.sheet_state == "visible":
                sheet.reset_dimensions()  # some programs record them wrongly
                yield sheet.title, ([(c.value, c.number_format) for c in r] for r in sheet.rows)


def _xls_sheets(data: bytes) -> Iterator[tuple[str, Iterable[_Cells]]]:
    options = {"formatting_info": True, "ragged_rows": True, "logfile": io.StringIO()}
    with xlrd.open_workbook(file_contents=data, **options) as book:
        formats = [book.format_map.get(style.format_key) for style in book.xf_list]
        masks = [each and each.format_str for each in formats]
        for sheet in book.sheets():
            if not sheet.visibility:
                yield sheet.name, ([(c.value, masks[c.xf_index]) for c in row] for row in sheet)


def _grid(rows: Iterable[_Cells]) -> Iterator[list[str]]:
    filled = seen = 0
    for row in rows:
        cells = [_shown(value, number_format) for value, number_format in row]
        seen += len(cells)
        while cells and not cells[-1]:
            cells.pop()
        filled += bool(cells)
        check_size(filled, len(cells), seen)
        yield cells


def _shown(value: Any, number_format: str | None) -> str:
    if value is None:
        return ""
    if type(value) in (int, float) and value % 1 == 0:
        if abs(value) >= 10**_EXACT_DIGITS:  # Excel has rounded it
            return f"{value:E}"
        zeros = re.match(r"0*(?![0.#,])", number_format or "")
        return str(int(value)).zfill(len(zeros[0]) if zeros else 0)
    return cell_text(_ESCAPE.sub(lambda code: chr(int(code[1], 16)), str(value)))
