"""Which language a data set's reports are in."""

import re
from collections import Counter
from collections.abc import Iterable

from curdnet_cli.text.sentences import PLACEHOLDER

_HAN, _KANA, _WORD = re.compile("[一-鿿]"), re.compile("[ぁ-ヿ]{2}"), re.compile(r"[^\W\d_]+")
# Words of English reports that the other languages in Latin letters do not share.
_ENGLISH = re.compile(
    r"\b(?:the|and|with|without|there|are|of|not|seen|left|right|liver|thyroid|breast|kidney"
    r"|gallbladder|mass|cysts?|size|shape|margins?|unremarkable|study|gland|appears|shows|present|within"
    r"|findings?|\w*echoic)\b",
    re.IGNORECASE,
)


def detect_language(reports: Iterable[str]) -> str:
    """`zh`, `en` or `other`: the language of most reports."""
    votes = Counter(_language(PLACEHOLDER.sub(" ", report)) for report in reports)
    return max(("zh", "en", "other"), key=votes.__getitem__)


def _language(report: str) -> str:
    if _KANA.search(report):
        return "other"
    if len(_HAN.findall(report)) >= max(1, len(_WORD.findall(report))):
        return "zh"
    return "en" if _ENGLISH.search(report) else "other"
