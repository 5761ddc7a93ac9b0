"""The lesions in a scanner's structured report. highdicom is imported on first use.

TID 1500's measurement groups, TID 4206's breast findings and the makers' own breast and thyroid
templates share one plan: lengths stand in a group, under codes that say what and where it is.
So the content tree is walked, and no template is told apart. No text is kept.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from curdnet_cli.errors import CurdnetError
from curdnet_cli.imaging import dicom

if TYPE_CHECKING:
    from highdicom.sr import ContentItem
    from pydicom import Dataset

MAX_REPORT_BYTES = 4 * 1024**2

_VALUE_TYPES = ("CONTAINER", "CODE", "NUM", "TEXT", "IMAGE", "SCOORD")
_MILLIMETRES = {"mm": 1, "cm": 10}
_LESION = re.compile(r"mass|nodule|lesion|cyst|tumou?r|neoplasm|carcinoma|adenoma|结节|肿块|囊肿")
_ORGANS = {
    "other": re.compile(r"lymph|axill|parathyroid|kidney|renal|gallbladder|spleen|pancrea|淋巴|腋"),
    "mammary": re.compile(r"breast|mamma|乳"),
    "thyroid": re.compile(r"thyroid|甲状腺"),
    "liver": re.compile(r"liver|hepatic|肝"),
}
_SIDES = {"left": re.compile(r"\b(left|lt)\b|左"), "right": re.compile(r"\b(right|rt)\b|右")}
_DIMENSION = re.compile(
    r"\b(length|width|height|thickness|depth|diameter|distance|(?:\w+ )?axis|ap|[lwhd])(?: ?\d)?$"
)
_NO_DIMENSION = re.compile(r"\b(from|to|skin|nipple|wall|duct|margin)\b")
_CLOCK = re.compile(r"\b(1[0-2]|[1-9]) ?o.?clock")


@dataclass(frozen=True)
class Reference:
    """The image that a length was measured on."""

    uid: str
    point: tuple[float, float] | None = None
    """The middle of the measured line."""


@dataclass(frozen=True)
class ReportedLesion:
    organ: str | None = None
    side: str | None = None
    position: str | None = None
    size_mm: tuple[float, ...] | None = None
    references: tuple[Reference, ...] = ()


@dataclass(frozen=True)
class _Context:
    """What the codes above and beside a length say of it."""

    lesion: ReportedLesion = ReportedLesion()
    is_lesion: bool = False
    name: str = ""
    """Tells one lesion's lengths from another's in the same group."""


def read_structured_report(path: Path) -> list[ReportedLesion]:
    """What is measured but is no lesion, such as a thyroid lobe, is left out."""
    from highdicom.sr import ContentSequence

    try:
        if path.stat().st_size > MAX_REPORT_BYTES:
            raise ValueError
        with dicom.open_header(path, ["ContentSequence"]) as (header, _):
            items: Any = ContentSequence.from_sequence(_with_values(header), copy=False)
        return list(_lesions(list(items), _Context()))
    except Exception as error:  # its message may quote the report, so it is not shown
        raise CurdnetError(
            f"The structured report {path.name} is damaged or larger than "
            f"{MAX_REPORT_BYTES >> 20} MiB, so no side or size was taken from it."
        ) from error


def _with_values(parent: "Dataset") -> list["Dataset"]:
    """Only the items that are needed, since highdicom stops at several that are legal."""
    from highdicom.sr import CodedConcept

    kept = []
    for item in parent.get("ContentSequence") or []:
        kind = item.get("ValueType")
        if kind in _VALUE_TYPES and (kind != "NUM" or item.get("MeasuredValueSequence")):
            if not item.get("ConceptNameCodeSequence"):
                item.ConceptNameCodeSequence = [CodedConcept("0", "99CURDNET", "Unnamed")]
            if "ContentSequence" in item:
                item.ContentSequence = _with_values(item)
            kept.append(item)
    return kept


def _lesions(items: list["ContentItem"], inherited: _Context) -> Iterator[ReportedLesion]:
    lengths = [item for item in items if item.ValueType == "NUM"]
    groups = [item for item in items if _is_group(item, bool(lengths))]
    taken = set(map(id, lengths + groups))
    context = _described(inherited, [item for item in items if id(item) not in taken])
    by_lesion: dict[tuple[Any, ...], list[tuple[_Context, ContentItem]]] = defaultdict(list)
    for item in lengths:
        own = _described(_named(context, _meaning(item.name)), _children(item))
        if own.is_lesion and _dimension(item):
            by_lesion[own.name, own.lesion.side, own.lesion.organ].append((own, item))
    for measured in by_lesion.values():
        references = dict.fromkeys(r for own, _ in measured for r in own.lesion.references)
        size = _size([item for _, item in measured])
        yield replace(measured[0][0].lesion, size_mm=size, references=tuple(references))
    for group in groups:
        words = _meaning(group.name if group.ValueType == "CONTAINER" else group.value)
        yield from _lesions(_children(group), _named(context, words))
    is_placed = context.lesion.side or context.lesion.position
    if context.is_lesion and is_placed and not (by_lesion or groups):
        yield context.lesion


def _is_group(item: "ContentItem", beside_lengths: bool) -> bool:
    """TID 4206 hangs a finding's properties under its code, and TID 1500 puts them beside it."""
    children = _children(item)
    if item.ValueType == "CODE" and _meaning(item.name) == "finding" and children:
        return not beside_lengths or any(child.ValueType == "NUM" for child in children)
    return bool(item.ValueType == "CONTAINER")


def _described(context: _Context, items: Iterable["ContentItem"]) -> _Context:
    for item in items:
        name = _meaning(item.name)
        if item.ValueType == "CODE" and re.search("finding|site|lateral|clock|procedure", name):
            value = _meaning(item.value)
            context = _named(context, value)
            # A breast has no length of its own, so what is measured in one is a lesion.
            if name == "finding site" and re.search("breast", value):
                context = replace(context, is_lesion=True)
            elif name == "finding" and re.search(r"\b(no|normal|duct|implant|skin)\b", value):
                context = replace(context, is_lesion=False)
        elif item.ValueType == "TEXT" and "identifier" in name:
            context = replace(_named(context, item.value.casefold()), name=item.value)
        elif item.ValueType in ("IMAGE", "SCOORD"):
            references = (*context.lesion.references, *_references(item))
            context = replace(context, lesion=replace(context.lesion, references=references))
        if item.ValueType == "CODE":
            context = _described(context, _children(item))
    return context


def _named(context: _Context, words: str) -> _Context:
    """The context, with what a name such as `right lobe of thyroid` or `mass 2 length` adds."""
    lesion = context.lesion
    organ = next((organ for organ, pattern in _ORGANS.items() if pattern.search(words)), None)
    if organ and lesion.organ != "other":
        lesion = replace(lesion, organ=organ)
    sides = [side for side, pattern in _SIDES.items() if pattern.search(words)]
    if sides or re.search("bilateral|both|isthmus", words):
        lesion = replace(lesion, side=sides[0] if len(sides) == 1 else None)
    if hour := _CLOCK.search(words):
        lesion = replace(lesion, position=f"{hour[1]}:00")
    number = re.search(rf"(?:{_LESION.pattern}) ?#?(\d+)", words)
    is_lesion = context.is_lesion or bool(_LESION.search(words))
    return _Context(lesion, is_lesion, number[1] if number else context.name)


def _references(item: "ContentItem") -> Iterator[Reference]:
    if item.ValueType == "IMAGE":
        yield Reference(item.referenced_sop_instance_uid)
        return
    x, y = item.value.mean(axis=0).tolist()
    for image in _children(item):
        if image.ValueType == "IMAGE":
            yield Reference(image.referenced_sop_instance_uid, (x, y))


def _dimension(item: "ContentItem") -> str | None:
    name = _meaning(item.name)
    found = _DIMENSION.search(name)
    is_length = item.unit.value in _MILLIMETRES and item.value > 0
    return found[0] if found and is_length and not _NO_DIMENSION.search(name) else None


def _size(items: list["ContentItem"]) -> tuple[float, ...] | None:
    """None where a length was taken several times and the report does not say which counts."""
    by_name = defaultdict(list)
    for item in items:
        by_name[_dimension(item)].append(item)
    if "height" in by_name or len(by_name) == 1:  # then a depth is how far below the skin it lies
        by_name.pop("depth", None)
    size = []
    for name, repeats in by_name.items():
        chosen = [
            item
            for item in repeats
            if any(_meaning(c.name) in ("derivation", "selection status") for c in _children(item))
        ]
        values = [round(i.value * _MILLIMETRES[i.unit.value], 2) for i in chosen or repeats]
        if name not in ("diameter", "distance"):  # these two name each of several axes
            values = list(set(values))
            if len(values) > 1:
                return None
        size += values
    return tuple(size) if 0 < len(size) <= 3 else None


def _children(item: "ContentItem") -> list["ContentItem"]:
    return list(item.get("ContentSequence") or [])


def _meaning(concept: Any) -> str:
    """In the standard's English where the code is known, since scanners translate meanings."""
    return (_standard_meanings().get(concept.value) or str(concept.meaning)).casefold()


@cache
def _standard_meanings() -> dict[str, str]:
    from pydicom.sr.codedict import codes
    from pydicom.sr.coding import snomed_mapping

    snomed = (
        "Laterality Left Right Bilateral FindingSite Breast LeftBreast RightBreast Thyroid "
        "LeftLobeOfThyroid RightLobeOfThyroid ThyroidNodule Liver Mass Nodule Lesion Cyst Length "
        "Width Diameter LongAxis ShortAxis"
    )
    dcm = "Finding Height Derivation Identifier TrackingIdentifier ClockfaceOrRegion"
    known = [getattr(codes.SCT, name) for name in snomed.split()]
    known += [getattr(codes.DCM, name) for name in dcm.split()]
    meanings = {code.value: code.meaning for code in known}
    # Most scanners still write SNOMED's retired identifiers.
    retired = snomed_mapping["SCT"]
    return meanings | {
        retired[value]: words for value, words in meanings.items() if value in retired
    }
