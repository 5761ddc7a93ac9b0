"""Gives lesions the side, position and size that an exam already states.

Each source makes claims about a lesion. Claims that agree are filled in with their evidence, and
claims that disagree leave a blank and a warning.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from curdnet_cli.errors import CurdnetError, Notice
from curdnet_cli.finder.lesion import Crosses, Evidence, EvidenceKind, Lesion
from curdnet_cli.imaging.body_parts import parts_named
from curdnet_cli.imaging.calipers import Cross, PixelBox, is_measured
from curdnet_cli.imaging.exam import ExamFiles
from curdnet_cli.imaging.images import Box, read_frame
from curdnet_cli.imaging.label_words import Label
from curdnet_cli.imaging.labels import FrameLabels, read_labels
from curdnet_cli.imaging.measurements import Size, across, axes, caliper_lines, fit_lines, lengths
from curdnet_cli.imaging.structured_reports import (
    ReportedLesion,
    merge_repeats,
    read_organ_lengths,
    read_structured_report,
)
from curdnet_cli.imaging.tags import ImageTags, read_tags
from curdnet_cli.text.features import features_of
from curdnet_cli.text.organs import SIDES
from curdnet_cli.wording.merging import joined_size

_SOURCES = {
    "clinician": "the clinician",
    "tag": "the DICOM header",
    "label": "the text on the frame",
    "structured_report": "the structured report",
}


@dataclass(frozen=True)
class ExamReading:
    lesions: list[Lesion]
    side: str | None
    """The clinician's, or the one that every image's header gives."""
    notices: list[Notice]
    asked: list[Lesion] = field(default_factory=list)
    shown: Mapping[str, EvidenceKind] = field(default_factory=dict)
    """How it is known that frames show `left`, `right`, or their armpits: `lymph_node`."""
    measurements: dict[str, Size] = field(default_factory=dict)
    """Of the organ itself."""


@dataclass
class _Reading:
    """A lesion, and what each source says of it. The source to be preferred comes first."""

    lesion: Lesion
    tags: ImageTags
    sides: list[tuple[EvidenceKind, str]] = field(default_factory=list)
    positions: list[tuple[EvidenceKind, str]] = field(default_factory=list)
    sizes: list[tuple[EvidenceKind, Size]] = field(default_factory=list)
    reported_mm: Size = ()
    """Every length in the structured report. A frame may show one that was taken again."""
    notices: list[Notice] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)
    is_either_side: bool = False
    """Its frame shows both sides, so no other source can say which it is on."""

    @property
    def centre(self) -> tuple[float, float]:
        left, top, right, bottom = self.lesion.box
        return (left + right) / 2, (top + bottom) / 2

    @property
    def estimate_mm(self) -> Size | None:
        spacing = self.tags.spacing_at(*self.centre)
        if spacing is None or not self.lesion.outline:
            return None
        return tuple(round(mm, 1) for mm in axes(self.lesion.outline, spacing))

    @property
    def place(self) -> str:
        frame = f", frame {self.lesion.frame}" if self.lesion.frame else ""
        return Path(self.lesion.image).name + frame


def read_exam(
    files: ExamFiles,
    lesions: Sequence[Lesion],
    crosses: Crosses,
    organ: str,
    clinician_side: str | None = None,
    mask: Box | None = None,
    asked: Sequence[Lesion] = (),
) -> ExamReading:
    """A label speaks for its own frame only, since the other side is often labelled on another."""
    tags = {
        path: read_tags(path)
        for path in {*files.images, *(Path(x.image) for x in (*lesions, *asked))}
    }
    if organ == "liver":  # laterality is for paired organs, and names no lobe
        tags = {path: replace(found, sides=frozenset()) for path, found in tags.items()}
    readings = _read_frames(lesions, crosses, tags, organ, clinician_side, mask)
    measurements: dict[str, Size] = {}
    notices = _read_reports(files, readings, organ, measurements)

    settled = _numbered([_settle(reading, i, notices) for i, reading in enumerate(readings)])
    doubted = _read_frames(asked, crosses, tags, organ, clinician_side, mask)
    stated = {found.sides for found in tags.values()}
    tagged = set(stated.pop()) if len(stated) == 1 else set()
    side = clinician_side or (next(iter(tagged)) if len(tagged) == 1 else None)
    if not lesions and side in ("left", "right") and tagged - {side}:
        claims: list[tuple[EvidenceKind, str]] = [("clinician", side)]
        claims += [("tag", other) for other in sorted(tagged - {side})]
        notices.append(_conflict("side", "the exam", claims))
        side = None
    if any(r.is_either_side or len({claim for _, claim in r.sides}) > 1 for r in readings):
        side = None
    shown: dict[str, EvidenceKind] = {}
    if organ == "mammary" and side not in SIDES:
        shown = _regions_shown(files, [*readings, *doubted], mask)
        shown |= {
            one: "tag" for found in tags.values() if len(found.sides) == 1 for one in found.sides
        }
        shown |= dict.fromkeys(SIDES if side == "both" else (), "clinician")
    candidates = [_settle(reading, None, []) for reading in doubted]
    return ExamReading(settled, side, [*dict.fromkeys(notices)], candidates, shown, measurements)


def _read_frames(
    lesions: Sequence[Lesion],
    crosses: Crosses,
    tags: Mapping[Path, ImageTags],
    organ: str,
    clinician_side: str | None,
    mask: Box | None,
) -> list[_Reading]:
    readings = [_Reading(lesion, tags[Path(lesion.image)]) for lesion in lesions]
    by_frame = defaultdict(list)
    for reading in readings:
        by_frame[reading.lesion.image, reading.lesion.frame].append(reading)
        if clinician_side in ("left", "right"):
            reading.sides.append(("clinician", clinician_side))
        reading.sides += [("tag", side) for side in sorted(reading.tags.sides)]
    for place, own in by_frame.items():
        _read_frame(own, crosses[place], organ, mask)
    return readings


def _regions_shown(
    files: ExamFiles, readings: Sequence[_Reading], mask: Box | None
) -> dict[str, EvidenceKind]:
    """The breasts and armpits that labels name. Each breast that is shown needs its own armpit."""
    labels = [label for reading in readings for label in reading.labels]
    unread = [p for p in files.images if all(str(p) != r.lesion.image for r in readings)]
    # Reading is slow. The sides are scanned in turn and the armpits last, so four frames tell,
    # and one with no label stands for all.
    places = dict.fromkeys((0, len(unread) - 1, len(unread) - 2, len(unread) // 2))
    for path in [unread[i] for i in places if 0 <= i < len(unread)]:
        if readings and not labels:
            break
        screen = read_labels(read_frame(path, 0, mask, whole=True))
        if not (labels := labels + [label for label, _ in screen.labels]):
            break
    breasts = {x.side for x in labels if x.side and x.site in (None, "mammary")}
    armpits = {x.side for x in labels if x.site == "armpit"}
    return dict.fromkeys([*breasts, *["lymph_node"] * (set() < breasts <= armpits)], "label")


def _read_frame(
    readings: list[_Reading], found: Sequence[Cross], organ: str, mask: Box | None
) -> None:
    """Add what is typed and measured on the one frame that these lesions are on."""
    first = readings[0]
    frame = read_frame(Path(first.lesion.image), first.lesion.frame, mask, whole=True)
    screen = read_labels(frame, is_measured(found))
    if first.tags.seam is not None:
        screen = replace(screen, middle=first.tags.seam, has_two_views=True)
    crosses = [
        cross for cross in found if not any(_holds(box, (cross.x, cross.y)) for box in screen.words)
    ]
    measured = [(r, lines) for r in readings if (lines := caliper_lines(crosses, r.lesion.box))]
    for reading in readings:
        _add_labels(reading, screen, organ)
    if len(measured) != 1 or screen.readouts_mm is None:
        return
    reading, lines = measured[0]
    spacing = reading.tags.spacing_at(*reading.centre)
    if len(readings) == len(lines) == 1 and len(screen.readouts_mm) == 2:
        # The second pair of crosses is often too faint to find. Its read-out must fit the lesion.
        lines = [*lines, across(lines[0], reading.lesion.box)]
    if not screen.readouts_mm and spacing and len(crosses) == 2 * len(lines):
        reading.sizes.append(("tag", tuple(round(mm, 1) for mm in lengths(lines, spacing))))
    elif fit_lines(screen.readouts_mm, lines, None):
        reading.sizes.append(("label", screen.readouts_mm))
        if spacing and not fit_lines(screen.readouts_mm, lines, spacing):
            reading.sizes.append(("tag", tuple(round(mm, 1) for mm in lengths(lines, spacing))))


def _add_labels(reading: _Reading, screen: FrameLabels, organ: str) -> None:
    left, _, right, _ = reading.lesion.box
    labels = [(label, x) for label, x in screen.labels if _is_about(label, organ)]
    reading.labels = [label for label, _ in labels]
    has_two_sides = len({label.side for label, _ in labels if label.side}) > 1
    if has_two_sides or screen.has_two_views:
        half = -1 if right <= screen.middle else 1 if left >= screen.middle else 0
        # Two sides in one half are a body marker's, or an old label that was left standing.
        labels = [(label, x) for label, x in labels if (x - screen.middle) * half > 0]
    own = [label for label, _ in labels]
    sides = {label.side for label in own if label.side}
    if any(label.site == "armpit" for label in own):
        message = (
            f"{reading.place} is labelled as the armpit, so what was found there may be a lymph "
            "node. The label was not taken as a side."
        )
        reading.notices.append(Notice("armpit_label", message))
    elif any(label.site == "elsewhere" for label in own):
        return
    elif has_two_sides and len(sides) != 1:
        message = f"{reading.place} is labelled both left and right, so the side is left blank."
        reading.notices.append(Notice("two_sides", message))
        reading.is_either_side = True
    else:
        reading.sides += [("label", side) for side in sides]
        if organ == "mammary":
            reading.positions += [("label", label.position) for label in own if label.position]


def _is_about(label: Label, organ: str) -> bool:
    if organ == "liver":  # there, L may stand for the liver, and RT for a kidney
        return label.site == "lobe" or (label.site == "liver" and not label.is_initial)
    others = {"mammary": "armpit", "thyroid": "lobe"}
    return label.site in (None, "elsewhere", organ, others.get(organ))


def _read_reports(
    files: ExamFiles, readings: list[_Reading], organ: str, measurements: dict[str, Size]
) -> list[Notice]:
    notices, measured, own_parts = [], [], parts_named(organ)
    for path in files.structured_reports:
        try:
            measured += [x for x in read_structured_report(path) if x.organ in (None, *own_parts)]
            if features_of(organ).measurements:
                measurements |= read_organ_lengths(path, organ)
        except CurdnetError as error:
            notices.append(Notice("unreadable_report", str(error)))
    reported = merge_repeats(dict.fromkeys(measured))
    # A lesion with no site is of this organ if the exam's tags name no other.
    is_sole = {part for stated in files.body_parts for part in stated.parts} == own_parts != set()
    matches = [_matching(x, reported, readings, bool(x.organ) or is_sole) for x in reported]
    unmatched = []
    for lesion, matched in zip(reported, matches, strict=True):
        own = [r for r in matched if sum(any(r is o for o in m) for m in matches) == 1]
        if not own:
            unmatched.append(lesion)
        for reading in own:
            if lesion.side:
                reading.sides.append(("structured_report", lesion.side))
            if lesion.position and organ == "mammary":
                reading.positions.insert(0, ("structured_report", lesion.position))
            if lesion.size_mm:
                reading.sizes.insert(0, ("structured_report", lesion.size_mm))
                reading.reported_mm = tuple(length.mm for length in lesion.lengths)
    if unmatched:
        listed = "; ".join(
            " ".join(filter(None, (x.side, x.position, _mm(x.size_mm) if x.size_mm else None)))
            or "no size"
            for x in unmatched
        )
        message = (
            "The scanner's structured report has lesions that could not be tied to one in the "
            f"draft ({listed}). Check them against the images."
        )
        notices.append(Notice("unmatched_measurement", message))
    return notices


def _matching(
    lesion: ReportedLesion,
    reported: list[ReportedLesion],
    readings: list[_Reading],
    is_of_organ: bool,
) -> list[_Reading]:
    """The views of a reported lesion: by its images, by equal read-outs, or as the only one."""
    uids = {reference.uid for reference in lesion.references}
    on_its_images = [reading for reading in readings if reading.tags.uid in uids]
    if points := [reference for reference in lesion.references if reference.point]:
        return [
            reading
            for reading in on_its_images
            if any(
                reference.uid == reading.tags.uid and _holds(reading.lesion.box, reference.point)
                for reference in points
            )
        ]
    candidates = on_its_images if uids else readings
    size = lesion.size_mm
    taken = tuple(length.mm for length in lesion.lengths)
    equal = [r for r in candidates if size and r.sizes and _is_part(r.sizes[0][1], taken, 0.01)]
    if equal or not (uids or is_of_organ):
        return equal
    if not uids and (len(reported) > 1 or len(readings) > 1):
        if any(other is not lesion and other.side in (None, lesion.side) for other in reported):
            return []
        candidates = [r for r in readings if {side for _, side in r.sides} == {lesion.side}]
    if len(candidates) != 1:
        return []
    estimate = candidates[0].estimate_mm
    is_another = size and estimate and abs(math.log(max(size) / max(*estimate, 0.1))) > math.log(3)
    return [] if is_another else candidates


def _settle(reading: _Reading, index: int | None, notices: list[Notice]) -> Lesion:
    what, evidence = f"the lesion in {reading.place}", list(reading.lesion.evidence)
    side = position = size = None
    is_conflict = len({claim for _, claim in reading.sides}) > 1
    notices += reading.notices
    if is_conflict:
        notices.append(_conflict("side", what, reading.sides))
    elif reading.sides and not reading.is_either_side:
        side = reading.sides[0][1]
        evidence += [Evidence(kind, side, index) for kind, _ in reading.sides]
    if len({claim for _, claim in reading.positions}) > 1:
        notices.append(_conflict("position", what, reading.positions))
    elif reading.positions and not is_conflict:
        position = reading.positions[0][1]
        evidence += [Evidence(kind, position, index) for kind in dict(reading.positions)]
    # A report that gives the other side is of another lesion, and so is its size.
    sizes = [(k, mm) for k, mm in reading.sizes if k != "structured_report" or not is_conflict]
    best = reading.reported_mm if sizes and sizes[0][0] == "structured_report" else None
    if any(
        not _is_part(mm, best or sizes[0][1], 0.15 if k == "tag" else 0.01) for k, mm in sizes[1:]
    ):
        notices.append(_conflict("size", what, [(kind, _mm(mm)) for kind, mm in sizes]))
    elif sizes:
        kind, size = sizes[0]
        source = ", from the calipers and the pixel spacing" if kind == "tag" else ""
        evidence.append(Evidence(kind, _mm(size) + source, index))
    descriptors, spacing = (
        dict(reading.lesion.descriptors),
        reading.tags.spacing_at(*reading.centre),
    )
    if spacing and max(spacing) > 1.05 * min(spacing):  # it was judged in pixels
        descriptors.pop("orientation", None)
    return replace(
        reading.lesion,
        descriptors=descriptors,
        side=side,
        position=position,
        size_mm=size,
        estimate_mm=reading.estimate_mm,
        evidence=evidence,
    )


def _numbered(lesions: Sequence[Lesion]) -> list[Lesion]:
    """Places and sizes overrule the finder, both where they differ and where they are the same."""

    def same(a: Lesion, b: Lesion) -> bool:
        known = (a.side, b.side), (a.position, b.position)
        is_tied = all(x and x == y for x, y in known) or (
            len(a.size_mm or ()) > 1 and a.size_mm == b.size_mm
        )
        is_alike = a.number == b.number or (is_tied and (a.image, a.frame) != (b.image, b.frame))
        return is_alike and not any(x and y and x != y for x, y in known)

    groups: list[list[Lesion]] = []
    numbered = []
    for lesion in lesions:
        fits = (
            n
            for n, group in enumerate(groups)
            if all(same(lesion, view) for view in group)
            and (not lesion.size_mm or joined_size(view.size_mm for view in (*group, lesion)))
        )
        if (place := next(fits, len(groups))) == len(groups):
            groups.append([])
        groups[place].append(lesion)
        numbered.append(replace(lesion, number=place + 1))
    return numbered


def _conflict(topic: str, what: str, claims: Sequence[tuple[EvidenceKind, str]]) -> Notice:
    said = ", and ".join(f"{_SOURCES[kind]} gives {claim}" for kind, claim in claims)
    return Notice(f"{topic}_conflict", f"The {topic} of {what} is left blank: {said}.")


def _is_part(one: Size, other: Size, tolerance: float) -> bool:
    """Whether all of the fewer lengths are among the others. A frame shows two of three."""
    fewer, more = sorted((one, other), key=len)
    return all(
        any(math.isclose(a, b, rel_tol=tolerance, abs_tol=0.11) for b in more) for a in fewer
    )


def _holds(box: PixelBox, point: tuple[float, float] | None) -> bool:
    left, top, right, bottom = box
    return point is not None and left <= point[0] <= right and top <= point[1] <= bottom


def _mm(size: Size) -> str:
    return " × ".join(f"{length:g}" for length in size) + " mm"
