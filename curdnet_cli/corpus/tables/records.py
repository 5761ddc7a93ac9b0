"""JSON and JSON Lines tables, R2Gen's `annotation.json` among them."""

import io
import json
from collections.abc import Iterator
from typing import Any

from curdnet_cli.corpus.entries import Place, Problem
from curdnet_cli.corpus.splits import canonical_split
from curdnet_cli.corpus.tables.columns import plain_name
from curdnet_cli.corpus.tables.sheets import MAX_NESTING, Sheet, check_size
from curdnet_cli.errors import CurdnetError
from curdnet_cli.storage.spreadsheet import tidy

_TOO_DEEP = f"It is nested deeper than the limit of {MAX_NESTING} levels."


def read_records(text: str, by_lines: bool) -> Sheet:
    sheet = Sheet("", [], [])
    positions: dict[str, int] = {}
    try:
        for place, record in _records(text, by_lines, sheet.problems):
            if not isinstance(record, dict):
                sheet.problems.append(Problem(place, "", "is not a JSON object."))
                continue
            cells: dict[int, str] = {}
            for key, value in _flattened(record, "", 1):
                at = positions.setdefault(plain_name(key), len(positions))
                if at == len(sheet.header):
                    sheet.header.append(key.strip())
                cells[at] = cells.get(at) or value
            check_size(len(sheet.rows) + 1, len(positions), len(sheet.rows) * len(positions))
            if any(cells.values()):
                sheet.rows.append((place, [cells.get(at, "") for at in range(len(positions))]))
    except RecursionError:
        raise CurdnetError(_TOO_DEEP) from None
    for _, row in sheet.rows:
        row += [""] * (len(sheet.header) - len(row))
    return sheet


def _records(text: str, by_lines: bool, problems: list[Problem]) -> Iterator[tuple[Place, Any]]:
    # Before any value is built. Half of the commas are allowed for as text.
    check_size(0, 0, text.count("{") + text.count("[") + text.count(",") // 2)
    try:
        document = _DECODER.decode(text)
    except json.JSONDecodeError as error:
        if not by_lines and error.msg != "Extra data":
            raise CurdnetError(f"It is not valid JSON: {error}.") from error
    else:
        yield from _document_records(document)
        return
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        check_size(number, 0, 0)
        try:
            if line.strip():
                yield Place(number, unit="line"), _DECODER.decode(line.strip())
        except json.JSONDecodeError as error:
            message = f"is not valid JSON: {error.msg} at column {error.colno}."
            problems.append(Problem(Place(number, unit="line"), "", message))


def _document_records(document: Any) -> Iterator[tuple[Place, Any]]:
    """Of a list, lists under split names, a list under any other name, or records under ids."""
    if not isinstance(document, dict):
        parts = {"": document if isinstance(document, list) else [document]}
    elif splits := [k for k, v in document.items() if canonical_split(k) and isinstance(v, list)]:
        names = [key for key, value in document.items() if key in splits or _are_records(value)]
        parts = {name: [_with("split", name, each) for each in document[name]] for name in names}
    elif lists := {key: value for key, value in document.items() if _are_records(value)}:
        parts = lists
    elif _are_records(list(document.values())):
        parts = {"": [_with("id", key, record) for key, record in document.items()]}
    else:
        parts = {"": [document]}
    check_size(sum(map(len, parts.values())), 0, 0)
    for name, records in parts.items():
        for number, record in enumerate(records, 1):
            yield Place(number, name, "record"), record


def _are_records(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(item, dict) for item in value)


def _with(key: str, value: str, record: Any) -> Any:
    return record | {key: record.get(key) or value} if isinstance(record, dict) else record


def _flattened(record: dict[str, Any], prefix: str, depth: int) -> Iterator[tuple[str, str]]:
    for key, value in record.items():
        if isinstance(value, dict) and depth < MAX_NESTING:
            yield from _flattened(value, f"{prefix}{key}.", depth + 1)
        else:
            yield prefix + key, _text(value, depth)


def _text(value: Any, depth: int) -> str:
    """A list becomes a line for each item, as a list in a spreadsheet's cell is."""
    if not isinstance(value, list | dict):
        return "" if value is None else tidy(str(value))
    if depth >= MAX_NESTING:
        raise CurdnetError(_TOO_DEEP)
    items = value.values() if isinstance(value, dict) else value
    return "\n".join(filter(None, (_text(item, depth + 1) for item in items)))


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record: dict[str, Any] = {}
    for key, value in pairs:
        if record.setdefault(key, value) != value:
            raise CurdnetError(f"An object in it has two values for {key!r}. Keep one.")
    return record


# Numbers stay as they are written, except that pandas writes the id 7 as 7.0.
_DECODER = json.JSONDecoder(
    object_pairs_hook=_object,
    parse_int=str,
    parse_float=lambda number: number.removesuffix(".0"),
    parse_constant=lambda _: None,
    strict=False,
)
