"""Each draft beside its reference, and the cases that a reader should see first."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from curdnet_cli.scoring.split import Split
from curdnet_cli.scoring.text import Words, common_words, rouge_l_case

MISSED, INVENTED, WRONG_SIDE = "missed lesion", "invented lesion", "wrong side"
CASES_HEADER = (
    *("id", "organ", "rouge_l", "error", "missed_findings", "invented_findings"),
    *("draft", "reference", "images"),
)
_SIDES = {"lesion_left", "lesion_right"}

Marked = list[tuple[str, bool]]
"""A text in runs, each with whether its words are matched in the other text."""


@dataclass(frozen=True)
class ScoredCase:
    id: str
    organ: str
    images: list[str]
    draft: str
    reference: str
    rouge_l: float
    said: set[str]
    true: set[str]

    @property
    def missed(self) -> list[str]:
        return sorted(self.true - self.said)

    @property
    def invented(self) -> list[str]:
        return sorted(self.said - self.true)

    @property
    def both_name_sides(self) -> bool:
        return bool(self.said & _SIDES and self.true & _SIDES)

    @property
    def error(self) -> str:
        """The draft's grave error, if it has one."""
        if ("lesion" in self.true) != ("lesion" in self.said):
            return MISSED if "lesion" in self.true else INVENTED
        return WRONG_SIDE if self.both_name_sides and not self.said & self.true & _SIDES else ""

    def row(self) -> list[object]:
        findings = [" ".join(self.missed), " ".join(self.invented)]
        texts = [self.draft, self.reference, "; ".join(self.images)]
        return [self.id, self.organ, self.rouge_l, self.error, *findings, *texts]


def scored_cases(split: Split, drafts: Mapping[str, Sequence[str]]) -> list[ScoredCase]:
    """Every case, worst first: grave errors, then by ROUGE-L."""
    words, scored = split.reading.words, []
    for organ, texts in drafts.items():
        scorer = split.scorer(organ)
        for case, draft, reference in zip(
            split.organs[organ], texts, scorer.references, strict=True
        ):
            images = [Path(image).name for image in case.images]
            score = rouge_l_case(words(draft), words(reference))
            said, true = scorer.findings([draft, reference])
            scored.append(ScoredCase(case.id, organ, images, draft, reference, score, said, true))
    return sorted(scored, key=lambda case: (not case.error, case.rouge_l, case.id))


def mark(
    draft: str, draft_words: Words, reference: str, reference_words: Words
) -> tuple[Marked, Marked]:
    """Both texts as written, marked by the common subsequence that ROUGE-L counts."""
    pairs = common_words(draft_words, reference_words)
    return (
        _runs(draft, draft_words, {ours for ours, _ in pairs}),
        _runs(reference, reference_words, {theirs for _, theirs in pairs}),
    )


def _runs(text: str, words: Words, matched: set[int]) -> Marked:
    pieces, start = [], 0
    for place, word in enumerate(words):
        # Words are in lower case, and have lost the spaces between them.
        if found := re.compile(re.escape(word), re.IGNORECASE).search(text, start):
            pieces.append((text[start : found.end()], place in matched))
            start = found.end()
    if start < len(text):
        pieces.append((text[start:], False))
    return [
        ("".join(piece for piece, _ in run), hit) for hit, run in groupby(pieces, lambda p: p[1])
    ]
