"""What is checked of every outlined scan: its picture, its outlines and its boxes."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from curdnet_cli.corpus.cases import OutlinedScan, PixelBox
from curdnet_cli.corpus.checks import Picture, inspect_pictures
from curdnet_cli.corpus.entries import printable
from curdnet_cli.corpus.outlines.entries import OutlinedSet, ScanEntry, is_normal
from curdnet_cli.corpus.outlines.masks import read_outline
from curdnet_cli.corpus.tables.patients import is_nobody
from curdnet_cli.corpus.tables.rows import patient_key
from curdnet_cli.errors import CurdnetError
from curdnet_cli.imaging.dicom import identify
from curdnet_cli.progress import Progress
from curdnet_cli.storage.files import file_digest

_SPECK = 2e-4  # of the picture's area: a slip of the brush, unless nothing else is outlined
_OVERHANG = 0.02  # of the picture's side: how far a box may be dragged past the edge


@dataclass(frozen=True)
class CheckedScan:
    """A scan that can be used, before it has a split."""

    scan: OutlinedScan
    given_split: str | None
    patient: str
    """As the source spells it. It is compared, and never stored."""
    picture: Picture


def check_scans(
    sets: Sequence[OutlinedSet], default_organ: str | None, progress: Progress
) -> list[CheckedScan]:
    """The scans that pass. What is wrong with the others joins their set's `problems`."""
    entries = [(found, entry) for found in sets for entry in found.entries]
    paths = [entry.image for _, entry in entries]
    pictures, errors = inspect_pictures(paths, progress, "Checking outlined scans", thumbnails=True)
    refused = {(found.name, problem.place) for found in sets for problem in found.problems}
    checked = []
    for found, entry in progress.track(entries, len(entries), "Checking outlines"):
        if entry.image in errors:
            found.refuse(entry, errors[entry.image])
        elif (found.name, entry.place) not in refused:
            try:
                checked.append(_check(found.name, entry, entry.organ or default_organ, pictures))
            except (CurdnetError, OSError) as error:
                found.refuse(entry, str(error))
    return checked


def _check(
    source: str, entry: ScanEntry, organ: str | None, pictures: Mapping[Path, Picture]
) -> CheckedScan:
    picture, name = pictures[entry.image], f"{source}/{entry.name}"
    for text in (name, *map(str, (entry.image, *entry.outlines))):
        if printable(text) != text:
            raise CurdnetError(f"the name of {text} is not UTF-8. Rename it, as convmv does.")
    if picture.is_loop:
        raise CurdnetError(f"{entry.image} is a loop. Save the frame that is outlined as a still.")
    if not organ:
        raise CurdnetError("has no organ. List the scans in a table with an organ column.")
    boxes = [box for path in entry.outlines for box in _outline_boxes(path, picture.size)]
    extents = [(*np.min(corners, 0), *np.max(corners, 0) + 1) for corners in entry.polygons]
    given = [_pixel_box(box, picture.size) for box in (*entry.boxes, *extents)]
    if given and entry.outlines and not boxes:
        raise CurdnetError("has a box, but its outline is all black.")
    boxes = boxes or given
    diagnosis = entry.descriptors.get("diagnosis")
    if (is_normal(entry) and boxes) or (diagnosis in ("benign", "malignant") and not boxes):
        raise CurdnetError(f"is called {diagnosis}, but {'a' if boxes else 'no'} lesion is marked.")
    scan = OutlinedScan(
        id=name,
        source=source,
        organ=organ,
        split="",
        image=str(entry.image),
        image_digest=picture.file_digest,
        boxes=tuple(dict.fromkeys(boxes)),
        outlines=tuple(map(str, entry.outlines)),
        descriptors=entry.descriptors,
        polygons=tuple(entry.polygons),
        outline_digests=tuple(map(file_digest, entry.outlines)),
    )
    identity = identify(entry.image)
    patient = entry.patient or patient_key(identity.patient if identity else "")
    return CheckedScan(scan, entry.split, "" if is_nobody(patient) else patient, picture)


def _outline_boxes(path: Path, size: tuple[int, int]) -> Iterator[PixelBox]:
    """A box for each patch of the outline, the largest first."""
    mask = read_outline(path)
    if mask.shape[::-1] != size:
        raise CurdnetError(
            f"the outline {path} is {mask.shape[1]}x{mask.shape[0]} pixels, and its image is "
            f"{size[0]}x{size[1]}. Export both at one size."
        )
    if mask[0].all() and mask[-1].all() and mask[:, 0].all() and mask[:, -1].all():
        raise CurdnetError(f"the outline {path} is white all round. It must be white on lesions.")
    patches = cv2.connectedComponentsWithStats(mask.view(np.uint8))[2][1:].tolist()
    for rank, (left, top, width, height, area) in enumerate(sorted(patches, key=lambda p: -p[4])):
        if rank == 0 or area >= _SPECK * mask.size:
            yield left, top, left + width, top + height


def _pixel_box(box: Sequence[float], size: tuple[int, int]) -> PixelBox:
    shown, (width, height) = f"({', '.join(f'{corner:g}' for corner in box)})", size
    if not (box[0] < box[2] and box[1] < box[3]) or max(box) <= 1:
        raise CurdnetError(f"its box {shown} is not left, top, right and bottom, in pixels.")
    left, top = max(0, math.floor(box[0])), max(0, math.floor(box[1]))
    right, bottom = min(width, math.ceil(box[2])), min(height, math.ceil(box[3]))
    overhang = max(-box[0] / width, -box[1] / height, box[2] / width - 1, box[3] / height - 1)
    if overhang > _OVERHANG or left >= right or top >= bottom:
        raise CurdnetError(f"its box {shown} lies outside its image of {width}x{height} pixels.")
    return left, top, right, bottom
