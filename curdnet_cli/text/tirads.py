"""ACR TI-RADS (2017): points, level and size thresholds.

C-TIRADS and the older scale of 2 to 5 count differently, so every result names its scale.
"""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal

from curdnet_cli.errors import CurdnetError

SCALE = "ACR TI-RADS (2017)"
POINTS = {
    "composition": {"cystic": 0, "spongiform": 0, "mixed": 1, "solid": 2},
    "echogenicity": {
        "anechoic": 0,
        "hyperechoic": 1,
        "isoechoic": 1,
        "hypoechoic": 2,
        "very_hypoechoic": 3,
    },
    "shape": {"wider_than_tall": 0, "taller_than_wide": 3},
    "margin": {"smooth": 0, "ill_defined": 0, "lobulated": 2, "irregular": 2, "extrathyroidal": 3},
    "echogenic_foci": {
        "none": 0,
        "comet_tail": 0,
        "macrocalcification": 1,
        "rim": 2,
        "punctate": 3,
    },
}
SUMMED = "echogenic_foci"
"""The one feature of which a nodule can have several values, whose points are added."""
NOTHING_ADDED = ("cystic", "spongiform")
"""Compositions that score 0, whatever the other features are."""


@dataclass(frozen=True)
class Level:
    name: str
    from_points: int
    follow_up_from_mm: int | None = None
    biopsy_from_mm: int | None = None


# The scale has no level for 1 point: a nodule with a solid part scores 2 or more.
LEVELS = (
    Level("TR1", 0),
    Level("TR2", 2),
    Level("TR3", 3, 15, 25),
    Level("TR4", 4, 10, 15),
    Level("TR5", 7, 5, 10),
)


@dataclass(frozen=True)
class TiRads:
    points: int
    level: Level
    size_reaches: Literal["biopsy", "follow_up", "neither"] | None
    """The higher threshold that the nodule reaches, or None if its size is not known."""
    scale: str = SCALE


def score_tirads(
    confirmed: Mapping[str, str | Collection[str]], size_mm: Collection[float] | None = None
) -> TiRads | None:
    """Add up the descriptors that a clinician confirmed. None until every needed one is given."""
    chosen = {
        feature: {values} if isinstance(values, str) else set(values)
        for feature, values in confirmed.items()
    }
    for feature, values in chosen.items():
        if feature not in POINTS:
            raise CurdnetError(f"{SCALE} has no '{feature}'. Choose from {', '.join(POINTS)}.")
        if not values <= POINTS[feature].keys() or (len(values) > 1 and feature != SUMMED):
            raise CurdnetError(
                f"{', '.join(sorted(values))} is no {feature} in {SCALE}. "
                f"Choose from {', '.join(POINTS[feature])}."
            )
    if not chosen.get("composition", set()).isdisjoint(NOTHING_ADDED):
        points = 0
    elif not all(chosen.get(feature) for feature in POINTS):
        return None
    elif "anechoic" in chosen["echogenicity"]:
        raise CurdnetError("Only a cystic nodule is anechoic. Give the solid part's echogenicity.")
    else:
        points = sum(POINTS[feature][value] for feature in POINTS for value in chosen[feature])
    level = [level for level in LEVELS if points >= level.from_points][-1]
    if not size_mm:
        return TiRads(points, level, None)
    if level.biopsy_from_mm and max(size_mm) >= level.biopsy_from_mm:
        return TiRads(points, level, "biopsy")
    if level.follow_up_from_mm and max(size_mm) >= level.follow_up_from_mm:
        return TiRads(points, level, "follow_up")
    return TiRads(points, level, "neither")


def tirads_table() -> dict[str, Any]:
    """The whole scale as JSON, for a page that shows its choices."""
    return {
        "scale": SCALE,
        "points": POINTS,
        "summed": SUMMED,
        "nothing_added": list(NOTHING_ADDED),
        "levels": [asdict(level) for level in LEVELS],
    }
