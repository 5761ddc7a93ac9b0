"""What a model returns."""

from dataclasses import dataclass

from curdnet_cli.errors import Notice


@dataclass(frozen=True)
class Sentence:
    text: str
    confidence: float
    """From 0 to 1. Lower means more errors."""
    doubtful: bool


@dataclass(frozen=True)
class FindingToCheck:
    """A finding that the images make likely and the draft leaves out."""

    finding: str
    probability: float


@dataclass(frozen=True)
class Draft:
    report: str
    organ: str
    warnings: list[Notice]
    sentences: list[Sentence]
    """Joined with nothing between them, their texts are the report."""
    to_check: list[FindingToCheck]
