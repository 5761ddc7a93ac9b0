"""Agreement on the BI-RADS or TI-RADS category, where reports give one."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from curdnet_cli.scoring.bootstrap import Scores, Statistic, ratio
from curdnet_cli.text.characters import fold

SUSPICIOUS_FROM = 4
_ROMAN = {"i": 1, "ii": 2, "iii": 3, "iv": 4, "v": 5, "vi": 6}
_GRADE = r"(?:tr[- ]?)?(?:[0-6]|vi|iv|v|i{1,3})(?: ?[abc](?![a-z]| [a-z]{2})|[abc])?"
_STATED = re.compile(
    r"(?:(?P<scale>[bt]i)[-–— ]?rads(?:[-–—\s:=()®]|us|category|cat\.?|assessment|score|level"
    r"|final|is|of|分[类级]|评估|为){0,8}|(?<![a-z])(?=tr[- ]?[1-5]))"
    rf"(?P<low>{_GRADE})(?:[类级]?[-~/]+(?P<high>{_GRADE}))?(?![a-z\d]|\.\d)"
)


class Category(NamedTuple):
    number: int
    letter: str
    """The a, b or c of category 4, or nothing."""
    scale: str

    def __str__(self) -> str:
        return f"{self.scale} {self.number}{self.letter}"


def read_category(report: str) -> Category | None:
    """The highest category that the report states, since that one decides what happens next."""
    found = []
    for match in _STATED.finditer(unicodedata.normalize("NFKC", fold(report)).lower()):
        for grade in filter(None, match.group("low", "high")):
            grade = grade.removeprefix("tr").strip("- ")
            number = grade.rstrip("abc ")
            letter, scale = grade.removeprefix(number).strip(), (match["scale"] or "ti").upper()
            found.append(Category(_ROMAN.get(number) or int(number), letter, f"{scale}-RADS"))
    return max(found, default=None)


def category_statistic(
    said: Sequence[Category | None], true: Sequence[Category | None]
) -> Statistic:
    """Drafts are marked only where the reference has a category and they name one too."""
    classes = sorted({(found.scale, found.number) for found in (*said, *true) if found})
    rows = np.zeros((len(true), 6 + 2 * len(classes)))
    for row, ours, theirs in zip(rows, said, true, strict=True):
        row[0] = theirs is not None
        if ours and theirs:
            places = [classes.index((found.scale, found.number)) for found in (ours, theirs)]
            suspicious = theirs.number >= SUSPICIOUS_FROM
            too_low = suspicious and ours.number < SUSPICIOUS_FROM
            row[1:6] = 1, places[0] == places[1], ours == theirs, suspicious, too_low
            row[6 + places[0]] = row[6 + len(classes) + places[1]] = 1

    def score(sums: np.ndarray) -> Scores:
        given, named, same, exact, suspicious, too_low = sums[:, :6].T
        ours, theirs = np.split(sums[:, 6:], 2, axis=1)
        by_chance = (ours * theirs).sum(axis=1)
        return {
            "category_named": ratio(named, given),
            "category_accuracy": ratio(same, named),
            "category_exact": ratio(exact, named),
            "category_kappa": ratio(same * named - by_chance, named**2 - by_chance),
            "category_too_low": ratio(too_low, suspicious),
        }

    return Statistic(rows, score)
