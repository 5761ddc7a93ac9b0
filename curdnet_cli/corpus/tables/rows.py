"""A table's rows by role, with the rows of one case brought together."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from curdnet_cli.corpus.entries import Place, Problem, Source, some
from curdnet_cli.corpus.splits import canonical_split
from curdnet_cli.corpus.tables.columns import Columns, describe_columns, find_columns, header_score
from curdnet_cli.corpus.tables.locations import first_stem
from curdnet_cli.corpus.tables.sheets import Sheet
from curdnet_cli.corpus.tables.table_files import read_sheets
from curdnet_cli.errors import CurdnetError, Notice
from curdnet_cli.text.organs import KNOWN_ORGANS, canonical_organ

_NO_VALUE = re.compile(
    r"(?i:null|n/a|nan|none|unknown|#(?:n/a|ref!|value!|name\?))|NA|<NA>|\\N|[-—/?]{1,2}|无|未知|\[]"
)
_SHARED_FIELDS = ("report", "organ", "patient", "split", "accession")


@dataclass
class Row:
    place: Place
    id: str
    fields: dict[str, str]
    image_cells: list[tuple[str, str]]  # each with the folder that it is in


def read_rows(
    path: Path, chosen: Mapping[str, str], has_tree: bool, reported: bool, source: Source
) -> list[Row]:
    sheets = read_sheets(path, chosen)
    source.problems += [problem for sheet in sheets for problem in sheet.problems]
    sheets = [sheet for sheet in sheets if sheet.header]
    tables, failures = [], []
    for sheet in sorted(sheets, key=lambda sheet: header_score(sheet.header, chosen) < 2):
        try:
            tables.append((sheet, _usable_columns(sheet, chosen, has_tree, reported)))
        except CurdnetError as error:
            failures.append((sheet, error))
    if failures and not tables:
        raise failures[0][1]
    for sheet, cause in failures:
        source.notices.append(Notice("sheet_ignored", f"Passed over sheet '{sheet.name}'. {cause}"))
    rows = []
    for sheet, columns in tables:
        for role, positions in columns.items():
            names = [*source.columns.get(role, ()), *(sheet.header[at] for at in positions)]
            source.columns[role] = list(dict.fromkeys(names))
        # A workbook may have a sheet for each organ or split.
        organ = canonical_organ(sheet.name)
        implied = {
            "organ": organ if organ in KNOWN_ORGANS and "organ" not in chosen else "",
            "split": (canonical_split(sheet.name) or "") if len(tables) > 1 else "",
        }
        rows += [_row(place, cells, columns, implied) for place, cells in sheet.rows]
    return rows


def _usable_columns(
    sheet: Sheet, chosen: Mapping[str, str], has_tree: bool, reported: bool
) -> Columns:
    columns = find_columns(sheet.header, chosen, reported)
    if has_tree and "accession" in chosen and "image" not in chosen:
        columns = {role: at for role, at in columns.items() if role not in ("image", "folder")}
    if columns.keys() & {"image", "folder"} or (has_tree and columns.keys() & {"id", "accession"}):
        return columns
    raise CurdnetError(
        "No column reads as the images. Name it with --column image=NAME. Or join the table to a "
        "tree of DICOM files with --images DIR and, if need be, --column accession=NAME. "
        + describe_columns(sheet.header)
    )


def _row(place: Place, cells: Sequence[str], columns: Columns, implied: Mapping[str, str]) -> Row:
    def values(role: str) -> list[str]:
        found = (cells[at] for at in columns.get(role, ()))
        return [cell for cell in found if cell and (role == "id" or not _NO_VALUE.fullmatch(cell))]

    fields = {
        role: next(iter(values(role)), "") or implied.get(role, "") for role in _SHARED_FIELDS
    }
    fields["report"] = "\n".join(values("report"))
    fields["organ"] = canonical_organ(fields["organ"])
    fields["split"] = canonical_split(fields["split"]) or fields["split"]
    patient = " ".join(unicodedata.normalize("NFKC", fields["patient"]).casefold().split())
    fields["patient"] = patient.lstrip("0") or patient[:1]  # a spreadsheet may drop zeros
    if "image" in columns:
        image_cells = [(cell, "/".join(values("folder"))) for cell in values("image")]
    else:
        image_cells = [(cell, "") for cell in values("folder")]
    name = "-".join(values("id")) or fields["accession"]
    if image_cells and not columns.keys() & {"id", "accession"}:
        # The first image names the case, since a row number would change as the table grows.
        name = first_stem(*image_cells[0])
    return Row(place, name, fields, image_cells)


def merge_rows(rows: Sequence[Row], source: Source) -> list[Row]:
    """Rows of one id are one case, and so is a row with nothing but an image and the row above."""
    cases: dict[str, Row] = {}
    merged: list[Row] = []
    continued = []
    above = None
    for row in rows:
        follows = above is not None and above.place == replace(row.place, row=row.place.row - 1)
        only_images = row.image_cells and not any(map(row.fields.get, ("report", "patient")))
        if above and follows and above.id and not row.id and only_images:  # merged cells
            row.id = above.id
            continued.append(row.place)
        above = row
        case = cases.setdefault(row.id, row) if row.id else row
        if case is row:
            merged.append(row)
            continue
        differing = [
            role
            for role, value in row.fields.items()
            if value and case.fields[role] not in ("", value)
        ]
        if differing:
            message = f"has the same id as {{}}, but another {' and '.join(differing)}."
            source.problems.append(Problem(row.place, row.id, message.format(case.place)))
            source.problems.append(Problem(case.place, row.id, message.format(row.place)))
        else:
            case.fields = {role: value or row.fields[role] for role, value in case.fields.items()}
            case.image_cells += row.image_cells
    if continued:
        message = f"Rows with an image and no id were added to the case above: {some(continued)}."
        source.notices.append(Notice("continued_rows", message))
    return merged
