"""DDTI as it is distributed: `12.xml` holds the polygons of `12_1.jpg`, `12_2.jpg` and so on."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from curdnet_cli.corpus.entries import Place, Problem, counted, some
from curdnet_cli.corpus.outlines.entries import OutlinedSet, Polygon, ScanEntry, read_descriptors
from curdnet_cli.errors import Notice

MAX_XML_BYTES = 1024**2


def read_ddti(folder: Path, records: Sequence[Path], pictures: Sequence[Path]) -> OutlinedSet:
    """Every patient has a nodule, so a picture with no polygon is left out, not called normal."""
    found = OutlinedSet(folder, folder.name)
    unused = {path.stem: path for path in pictures}
    for record in records:
        where = record.relative_to(folder).as_posix()
        try:
            if record.stat().st_size > MAX_XML_BYTES:
                raise ValueError(f"it is larger than the limit of {MAX_XML_BYTES >> 20} MiB")
            case = ElementTree.parse(record).getroot()
        except (ElementTree.ParseError, LookupError, OSError, ValueError) as error:
            found.problems.append(Problem(Place(0, where, ""), "", f"cannot be read ({error})."))
            continue
        descriptors = read_descriptors((child.tag, child.text or "") for child in case)
        scans: dict[str, ScanEntry] = {}
        for number, mark in enumerate(case.iter("mark"), 1):
            if not (drawing := (mark.findtext("svg") or "").strip()):
                continue
            name = f"{record.stem}_{(mark.findtext('image') or '').strip()}"
            if name not in scans:
                image = unused.pop(name, record.parent / f"{name}.jpg")
                place = Place(number, where, "mark")
                scans[name] = ScanEntry(place, name, image, "thyroid", record.stem)
                scans[name].descriptors = descriptors
            try:
                scans[name].polygons += _polygons(drawing)
            except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
                found.refuse(scans[name], "its polygons are cut short or damaged.")
        found.entries += scans.values()
    if unused:
        message = f"Left out {counted(len(unused), 'picture')} with no polygon: {some([*unused])}."
        found.notices.append(Notice("not_outlined", message))
    return found


def _polygons(drawing: str) -> list[Polygon]:
    polygons = [
        tuple((float(point["x"]), float(point["y"])) for point in shape["points"])
        for shape in json.loads(drawing)
    ]
    drawn = [polygon for polygon in polygons if len(polygon) > 2]  # a stray click leaves a point
    if not drawn or not all(math.isfinite(x + y) for polygon in drawn for x, y in polygon):
        raise ValueError("no polygon")
    return drawn
