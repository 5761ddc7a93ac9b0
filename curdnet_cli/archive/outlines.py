"""What a signed version says about where its lesions are."""

import json
import sqlite3

from curdnet_cli.archive.store import Archive
from curdnet_cli.errors import CurdnetError
from curdnet_cli.text.findings import read_findings
from curdnet_cli.text.language import detect_language

_DIFFUSE = {"diffuse_change", "fatty_liver", "postoperative"}


def findings_if_readable(report: str, organ: str) -> set[str] | None:
    try:
        return read_findings(report, organ)
    except CurdnetError:
        return None


def states_no_lesion(report: str, organ: str) -> bool:
    """Whether a report has no focal finding. Of a report that cannot be read, nothing is sure."""
    findings = findings_if_readable(report, organ)
    return detect_language([report]) != "other" and findings is not None and findings <= _DIFFUSE


def outlined_frames(
    archive: Archive, signed: sqlite3.Row
) -> dict[tuple[int, int], list[list[int]]]:
    """The confirmed boxes of each (image, frame). A frame with an empty list is normal.

    A frame with no box may still show a lesion that nobody marked. So frames are normal only
    where the report states no lesion: each image's first, and those whose boxes were rejected.
    """
    if signed["boxes"] is None:
        return {}
    frames: dict[tuple[int, int], list[list[int]]] = {}
    for box in json.loads(signed["boxes"]):
        frames.setdefault((box["image"], box["frame"]), []).append(box["box"])
    if frames or not states_no_lesion(signed["report"], signed["organ"]):
        return frames
    case = archive.case(signed["case_id"])
    rejected = [(one["image_number"], one["frame"]) for one in case["draft"].get("lesions", ())]
    firsts = [(image, 0) for image in range(len(case["images"]))][: signed["images_read"]]
    return {place: [] for place in sorted({*firsts, *rejected})}
