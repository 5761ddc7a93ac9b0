"""Opens a table in whichever format it was saved."""

import re
from collections.abc import Mapping
from pathlib import Path

from charset_normalizer import from_bytes

from curdnet_cli.corpus.tables.delimited import read_delimited
from curdnet_cli.corpus.tables.records import read_records
from curdnet_cli.corpus.tables.sheets import MAX_TABLE_BYTES, Sheet
from curdnet_cli.corpus.tables.workbooks import XLS_START, XLSX_START, read_workbook
from curdnet_cli.errors import CurdnetError

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "gb18030", "cp1252"]


def read_sheets(path: Path, chosen: Mapping[str, str]) -> list[Sheet]:
    """Content decides the format, since reporting systems save text under names such as `.xls`."""
    if not path.is_file():
        raise CurdnetError("It is not a file." if path.exists() else "It does not exist.")
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise CurdnetError(
            f"It takes {path.stat().st_size:,} bytes, and the limit is {MAX_TABLE_BYTES >> 20} "
            "MiB. Leave out the columns that are not needed."
        )
    data = path.read_bytes()
    if data.startswith((XLSX_START, XLS_START)):
        return read_workbook(data, chosen)
    text = decode(data)
    if not text.strip(" \t\r\n,;|，"):
        raise CurdnetError("It is empty.")
    if re.match(r"\s*<(?:\?xml|!doctype|html|meta|head|style|table)", text, re.IGNORECASE):
        raise CurdnetError("It is a web page or XML. Open it in Excel, and save it as .xlsx.")
    suffix = path.suffix.lower()
    if suffix in (".json", ".jsonl", ".ndjson") or re.match(r'\s*(?:\[\s*)?\{\s*"', text):
        return [read_records(text, by_lines=suffix != ".json" and text.lstrip()[0] != "[")]
    return [read_delimited(text, chosen)]


def decode(data: bytes) -> str:
    """Valid UTF-8 wins, since `1.2×0.8` in it is also valid, and wrong, as GB18030."""
    matches = from_bytes(data, cp_isolation=_ENCODINGS, threshold=1, preemptive_behaviour=False)
    texts = [match for match in matches if "\0" not in str(match)[:20]]
    if not texts:
        raise CurdnetError(
            "It is no text in UTF-8, UTF-16, GB18030 or Windows-1252. Save it again as UTF-8."
        )
    return str(min(texts, key=lambda match: "utf_8" not in match.could_be_from_charset))
