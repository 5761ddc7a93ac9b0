"""Which cases and outlined scans must share a split: those of one patient or of one frame."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from curdnet_cli.corpus.cases import SPLITS, OutlinedScan
from curdnet_cli.corpus.checks import Picture
from curdnet_cli.corpus.duplicates import near_duplicates
from curdnet_cli.corpus.entries import Entry, counted, some
from curdnet_cli.corpus.splits import connected, deal
from curdnet_cli.errors import Notice
from curdnet_cli.imaging.images import read_frames
from curdnet_cli.progress import Progress
from curdnet_cli.storage.files import digest

if TYPE_CHECKING:
    from curdnet_cli.corpus.outlines.checks import CheckedScan

# A picture that more patients have than this is a logo or a blank screen, and joins nobody.
_MOST_HOLDERS = 10


@dataclass(frozen=True)
class Group:
    cases: list[Entry]
    scans: list["CheckedScan"]


def find_groups(
    entries: Sequence[Entry],
    pictures: Mapping[Path, Picture],
    scans: Sequence["CheckedScan"],
    progress: Progress,
) -> list[Group]:
    """Cases join by identical pixels. Outlined scans also join by near-duplicates."""
    patients = [scan.patient for scan in scans] + [entry.patient for entry in entries]
    holders: dict[Hashable, list[int]] = defaultdict(list)
    frames: dict[bytes, tuple[Path, Picture]] = {}
    shown = [(at, Path(each.scan.image), each.picture) for at, each in enumerate(scans)]
    for at, entry in enumerate(entries, len(scans)):
        shown += [(at, path, pictures[path]) for path in entry.images]
    for at, path, picture in shown:
        holders[picture.pixel_digest].append(at)
        frames.setdefault(picture.pixel_digest, (path, picture))

    most = max(2, min(_MOST_HOLDERS, len(entries) // 2))
    for pixels, held in holders.items():
        if len({patients[at] or at for at in held if at >= len(scans)}) > most:
            holders[pixels] = [at for at in held if at < len(scans)]
    for at, patient in enumerate(patients):
        if patient:
            holders[patient].append(at)

    def same_frames() -> Iterator[list[int]]:
        listed = list(frames.values())  # the scans' pictures come first
        pairs = near_duplicates(
            [picture.thumbnail for _, picture in listed],
            len({scan.picture.pixel_digest for scan in scans}),
            lambda at: read_frames(listed[at][0])[0],
            progress,
        )
        for pair in pairs:
            yield [held for at in pair for held in holders[listed[at][1].pixel_digest]]

    links = [*holders.values(), *(same_frames() if scans else ())]
    return [
        Group(
            [entries[at - len(scans)] for at in group if at >= len(scans)],
            [scans[at] for at in group if at < len(scans)],
        )
        for group in connected(len(patients), links)
    ]


def split_scans(
    groups: Sequence[Group],
    case_splits: Mapping[str, str],
    last: Mapping[str, str],
    resplit: bool,
    seed: int,
) -> tuple[list[OutlinedScan], list[Notice]]:
    """A group's scans follow its cases, or else a given split, the last index, or a draw."""
    placed: list[Group] = []
    fixed: dict[str, str] = {}
    torn, moved = [], []
    for group in (group for group in groups if group.scans):
        ids = [each.scan.id for each in group.scans]
        of_cases = {case_splits[case.id] for case in group.cases}
        if len(of_cases) > 1:
            torn += ids
            continue
        placed.append(group)
        given = {e.scan.id: e.given_split for e in group.scans if e.given_split and not resplit}
        before = {name: last[name] for name in ids if name in last} | given
        # A scan that has been trained on cannot be held out, so train comes first.
        if choices := of_cases or set(given.values()) or set(before.values()):
            split = min(choices, key=SPLITS.index)
            fixed |= dict.fromkeys(ids, split)
            moved += [name for name in before if before[name] != split]

    def stratum(scan: OutlinedScan) -> Hashable:
        return scan.source, scan.organ, bool(scan.boxes)

    splits = deal(({e.scan.id: stratum(e.scan) for e in g.scans} for g in placed), fixed, seed)
    scans = []
    for group in placed:
        first = min((case.id for case in group.cases), default=min(e.scan.id for e in group.scans))
        patient = patient_digest(first)
        scans += [replace(e.scan, split=splits[e.scan.id], patient=patient) for e in group.scans]
    notices = []
    if torn:
        message = (
            f"Left out {counted(len(torn), 'outlined scan')} whose patient or frame is among the "
            f"cases of more than one split: {some(torn)}. --resplit draws new splits."
        )
        notices.append(Notice("outlines_across_splits", message))
    if moved:
        message = (
            f"Moved {counted(len(moved), 'outlined scan')} to the split that has the same patient "
            f"or frame: {some(moved)}."
        )
        notices.append(Notice("outlines_moved", message))
    return sorted(scans, key=lambda scan: scan.id), notices


def patient_digest(first_id: str) -> str:
    """A patient is known by their first case's id.

    A digest of a name or a record number could be reversed by trying them all.
    """
    return digest(["patient", first_id])[:16]
