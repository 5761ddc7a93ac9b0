"""What a DICOM image's header says about its side and its scale."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from curdnet_cli.imaging import dicom
from curdnet_cli.imaging.images import naming_damage

_SIDES = {"L": "left", "LEFT": "left", "R": "right", "RIGHT": "right"}
_LATERALITY = ("ImageLaterality", "Laterality")


@dataclass(frozen=True)
class ImageTags:
    uid: str | None = None
    sides: frozenset[str] = frozenset()
    """Two if the image's laterality and its series' disagree."""
    regions: tuple[dicom.Region, ...] = ()
    pixel_spacing_mm: tuple[float, float] | None = None

    def spacing_at(self, x: float, y: float) -> tuple[float, float] | None:
        """A pixel's width and height in millimetres. Each view of a frame has its own."""
        scaled = [region for region in self.regions if region.spacing_mm]
        if not scaled:
            return self.pixel_spacing_mm
        spacings = {region.spacing_mm for region in scaled if region.holds(x, y)}
        return spacings.pop() if len(spacings) == 1 else None

    @property
    def seam(self) -> float | None:
        """The x between two views that lie side by side."""
        boxes = [region.box for region in self.regions if region.spacing_mm]
        gaps = ((a[2] + b[0]) / 2 for a in boxes for b in boxes if a[0] < b[0] >= a[2] - 2)
        return next(gaps, None)


def read_tags(path: Path) -> ImageTags:
    """Empty for a file that is no DICOM."""
    if dicom.identify(path) is None:
        return ImageTags()
    tags = ["SOPInstanceUID", *_LATERALITY, dicom.REGIONS, "Rows", "Columns", "PixelSpacing"]
    with naming_damage(path), dicom.open_header(path, tags) as (header, _):
        stated = (dicom.text(header, keyword).upper() for keyword in _LATERALITY)
        regions = dicom.regions(header)
        # Pixel Spacing gives the rows' first. Converters write 1 by 1 when they do not know it.
        spacing = [float(value or 0) for value in np.ravel(header.get("PixelSpacing") or [])]
        is_known = len(spacing) == 2 and all(0 < value < 1 for value in spacing)
        is_stale = bool(header.get(dicom.REGIONS)) and not regions
        return ImageTags(
            dicom.text(header, "SOPInstanceUID") or None,
            frozenset(_SIDES[value] for value in stated if value in _SIDES),
            tuple(regions),
            (spacing[1], spacing[0]) if is_known and not is_stale else None,
        )
