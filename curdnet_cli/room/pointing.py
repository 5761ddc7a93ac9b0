"""From a reader's click on an image to an entry of the list."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from curdnet_cli.archive.refusal import Refusal
from curdnet_cli.imaging.exam import gather_exam
from curdnet_cli.imaging.images import read_frame
from curdnet_cli.room.pictures import frame_size
from curdnet_cli.wording.exam_list import ListedLesion

if TYPE_CHECKING:
    from curdnet_cli.drafting.drafter import Drafter


def lesion_at(
    drafter: "Drafter", path: Path, name: str, frame: int, point: tuple[float, float], organ: str
) -> ListedLesion:
    """Only this image speaks for it, since the exam's other measurements may be another's."""
    # These load torch, which `serve` puts off until its options have been checked.
    from curdnet_cli.drafting.listing import listed_lesion
    from curdnet_cli.drafting.readings import read_exam
    from curdnet_cli.finder.search import outline_at

    if not (drafter.finder and drafter.finder.knows(organ)):
        raise Refusal("cannot_outline", "This model outlines nothing in this organ. Draw it.")
    width, height = frame_size(path, frame)
    if not (0 <= point[0] < width and 0 <= point[1] < height):
        raise Refusal("bad_box", f"The point {list(point)} does not lie within the image.")
    picture = read_frame(path, frame, drafter.mask_box)
    found = outline_at(drafter.finder, (str(path), frame, picture), point, organ)
    files = gather_exam([path])
    read = read_exam(files, found.lesions, found.crosses, organ, None, drafter.mask_box)
    return listed_lesion(1, [replace(view, image=name) for view in read.lesions], organ)
