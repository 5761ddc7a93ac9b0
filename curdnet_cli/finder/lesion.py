"""A lesion on an image, and where each fact about it comes from. Light to import."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from curdnet_cli.imaging.calipers import Cross

Crosses = Mapping[tuple[str, int], Sequence["Cross"]]
"""The calipers on each frame that the finder has seen, by its file and its index."""

EvidenceKind = Literal[
    "box", "label", "tag", "structured_report", "clinician", "model", "usual_wording"
]


@dataclass(frozen=True)
class Evidence:
    """Where a statement comes from."""

    kind: EvidenceKind
    detail: str = ""
    lesion: int | None = None
    """An index into the draft's lesions."""


@dataclass(frozen=True)
class Descriptor:
    value: str
    probability: float


@dataclass(frozen=True)
class Lesion:
    image: str
    """The file, as the caller named it."""
    frame: int
    box: tuple[int, int, int, int]
    """Left, top, right and bottom, in the pixels of the upright image."""
    probability: float
    side: str | None = None
    size_mm: tuple[float, ...] | None = None
    estimate_mm: tuple[float, ...] | None = None
    """The outline's two axes. It is offered to the reader, and never filled in."""
    position: str | None = None
    """The clock position."""
    descriptors: dict[str, Descriptor] = field(default_factory=dict)
    """Only values that were right 85 times in 100 on a left-out set."""
    choices: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """Each descriptor's values, likeliest first."""
    calipers: bool = False
    evidence: list[Evidence] = field(default_factory=list)
    """Where the side, the position and the size come from."""
    outline: tuple[tuple[float, float], ...] = ()
    """The x and y of each corner, in the same pixels as the box."""
    number: int | None = None
    """Entries that show the same lesion share it. A candidate that is only asked about has none."""


def describe(lesion: Lesion) -> str:
    """One line for a person to read."""
    place = lesion.image + (f", frame {lesion.frame}" if lesion.frame else "")
    size = lesion.size_mm and " × ".join(f"{length:g}" for length in lesion.size_mm) + " mm"
    facts = [f"box {list(lesion.box)}", f"probability {lesion.probability:.2f}", lesion.side, size]
    return f"{place}: {', '.join(fact for fact in facts if fact)}"
