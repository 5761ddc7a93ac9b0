"""Opens a table in whichever format it was saved."""

import re
from collections.abc import Mapping
from pathlib import Path

import chardet

from curdnet_cli.corpus.tables.delimited import read_delimited
from curdnet_cli.corpus.tables.records import read_records
from curdnet_cli.corpus.tables.sheets import MAX_TABLE_BYTES, Sheet
from curdnet_cli.corpus.tables.workbooks import XLS_START, XLSX_START, read_workbook
from curdnet_cli.errors import CurdnetError

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".json", ".jsonl")
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("gb18030", "big5hkscs", "cp932", "cp949", "cp1251", "cp1252"),
)
# Exports hold stray control characters, for which chardet would take a short table as binary.
_CONTROLS_AS_SPACES = bytes.maketrans(bytes(range(1, 32)), b" " * 31)
_PACKED = (b"\x1f\x8b", b"7z\xbc\xaf", b"Rar!\x1a", b"\xfd7zXZ")
_MARKUP = re.compile(
    r"\s*(?:<[?!]|<(?:html|meta|head|body|style|table|div|workbook)\b|MIME-Version:)", re.IGNORECASE
)


def read_sheets(path: Path, chosen: Mapping[str, str], encoding: str | None = None) -> list[Sheet]:
    """Content decides the format, since reporting systems save text under names such as `.xls`."""
    if not path.is_file():
        raise CurdnetError("It is not a file." if path.exists() else "It does not exist.")
    with path.open("rb") as file:
        start = file.read(8)
    too_large = path.stat().st_size > MAX_TABLE_BYTES
    if start.startswith(_PACKED) or (too_large and path.suffix.lower() == ".zip"):
        raise CurdnetError("It is an archive. Unpack it, and give the folder or the table in it.")
    if too_large:
        raise CurdnetError(
            f"It takes {path.stat().st_size:,} bytes, and the limit is {MAX_TABLE_BYTES >> 20} "
            "MiB. Leave out the columns that are not needed."
        )
    data = path.read_bytes()
    if data.startswith((XLSX_START, XLS_START)):
        return read_workbook(data, chosen)
    encoding = encoding or _detect(data)
    text = decode(data, encoding)
    if not text.strip(" \t\r\n,;|，"):
        raise CurdnetError("It is empty.")
    if _MARKUP.match(text):
        raise CurdnetError(
            "It is a web page or XML, whatever its name says. Open it in Excel, and use Save As "
            "to save it as an Excel workbook (.xlsx) or as CSV."
        )
    suffix = path.suffix.lower()
    if suffix in (".json", ".jsonl", ".ndjson") or re.match(r'\s*(?:\[\s*)?\{\s*"', text):
        sheet = read_records(text, by_lines=suffix != ".json" and text.lstrip()[0] != "[")
    else:
        sheet = read_delimited(text, chosen)
    sheet.encoding = encoding
    return [sheet]


def decode(data: bytes, encoding: str | None = None) -> str:
    encoding = encoding or _detect(data)
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except LookupError:
        raise CurdnetError(
            f"There is no encoding '{encoding}'. Give --encoding a name such as utf-8, gb18030, "
            "big5, shift_jis, cp949 or cp1251."
        ) from None
    except UnicodeError as error:
        raise CurdnetError(
            f"It is no text in {encoding} ({error}). Name its encoding with --encoding, or save "
            "it again as UTF-8."
        ) from None


def _detect(data: bytes) -> str:
    """Bytes that fit no encoding are called UTF-8, so that decoding says where they fail."""
    found = chardet.detect(
        data.translate(_CONTROLS_AS_SPACES),
        max_bytes=MAX_TABLE_BYTES,
        include_encodings=_ENCODINGS,
        compat_names=False,
        no_match_encoding="utf-8",
    )
    return found["encoding"] or "utf-8"
