"""Outlined scans as a source gives them, before they are checked and split."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from curdnet_cli.corpus.entries import Place, Problem, in_order
from curdnet_cli.corpus.tables.columns import plain_name
from curdnet_cli.errors import Notice

# Only these columns are kept, since any other may be about a person. The first spelling wins.
_DESCRIPTORS = {
    "shape": ("shape", "形态"),
    "margin": ("margin", "margins", "边缘"),
    "echogenicity": ("echogenicity", "echopattern", "回声"),
    "composition": ("composition", "成分"),
    "calcification": ("calcification", "calcifications", "echogenicfoci", "钙化"),
    "posterior": ("posterior", "posteriorfeatures", "后方回声"),
    "diagnosis": ("classification", "diagnosis", "class", "诊断"),
    "birads": ("birads",),
    "tirads": ("tirads",),
    "mm_per_pixel": ("mmperpixel",),
}
_NOT_GIVEN = frozenset({"", "not applicable", "not available", "n/a", "na", "null", "nan", "-"})

Polygon = tuple[tuple[float, float], ...]


@dataclass
class ScanEntry:
    place: Place
    name: str
    image: Path
    organ: str = ""
    patient: str = ""
    split: str | None = None
    outlines: list[Path] = field(default_factory=list)
    boxes: list[tuple[float, ...]] = field(default_factory=list)
    polygons: list[Polygon] = field(default_factory=list)
    descriptors: dict[str, str] = field(default_factory=dict)


@dataclass
class OutlinedSet:
    """What a reader found in one table or folder."""

    path: Path
    name: str
    entries: list[ScanEntry] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)

    def refuse(self, entry: ScanEntry, message: str) -> None:
        self.problems.append(Problem(entry.place, entry.name, message))

    def named_problems(self) -> list[Problem]:
        """With the set's name in each place and id, to be listed beside those of other sources."""
        return [
            Problem(
                replace(problem.place, part=f"{self.name} {problem.place.part}".strip()),
                problem.id and f"{self.name}/{problem.id}",
                problem.message,
            )
            for problem in in_order(self.problems)
        ]


def read_descriptors(cells: Iterable[tuple[str, str]]) -> dict[str, str]:
    """From pairs of a column's name and a cell."""
    given = {plain_name(name): " ".join(cell.lower().split()) for name, cell in cells}
    found = {
        descriptor: next((given[name] for name in names if name in given), "")
        for descriptor, names in _DESCRIPTORS.items()
    }
    return {name: value for name, value in found.items() if value not in _NOT_GIVEN}


def is_normal(entry: ScanEntry) -> bool:
    """Whether the source says in words that the scan shows no lesion."""
    return entry.descriptors.get("diagnosis") in ("normal", "正常")
