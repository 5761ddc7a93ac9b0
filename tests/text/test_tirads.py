import json

import pytest

from curdnet_cli.errors import CurdnetError
from curdnet_cli.text.tirads import POINTS, score_tirads, tirads_table


def nodule(words):
    *single, foci = words.split()
    return dict(zip(POINTS, [*single, foci.split("+")], strict=True))


@pytest.mark.parametrize(
    ("words", "size", "points", "level", "reaches"),
    [
        ("spongiform hypoechoic taller_than_wide irregular punctate", [40], 0, "TR1", "neither"),
        ("mixed isoechoic wider_than_tall smooth comet_tail", [40], 2, "TR2", "neither"),
        ("solid hyperechoic wider_than_tall ill_defined none", [14.9], 3, "TR3", "neither"),
        ("solid isoechoic wider_than_tall smooth none", [9, 15], 3, "TR3", "follow_up"),
        ("solid isoechoic wider_than_tall smooth none", [25], 3, "TR3", "biopsy"),
        ("solid hypoechoic wider_than_tall smooth none", [10], 4, "TR4", "follow_up"),
        ("solid hypoechoic wider_than_tall lobulated none", [15], 6, "TR4", "biopsy"),
        (
            "solid hypoechoic wider_than_tall smooth rim+macrocalcification",
            [5],
            7,
            "TR5",
            "follow_up",
        ),
        (
            "solid very_hypoechoic taller_than_wide extrathyroidal punctate",
            [10],
            14,
            "TR5",
            "biopsy",
        ),
        ("solid hypoechoic taller_than_wide smooth none", None, 7, "TR5", None),
    ],
)
def test_points_level_and_threshold(words, size, points, level, reaches):
    result = score_tirads(nodule(words), size)
    assert (result.points, result.level.name, result.size_reaches) == (points, level, reaches)
    assert result.scale == json.loads(json.dumps(tirads_table()))["scale"] == "ACR TI-RADS (2017)"


def test_there_is_no_level_until_every_needed_feature_is_confirmed():
    assert score_tirads({"composition": "solid", "echogenicity": "hypoechoic"}) is None
    assert score_tirads({"composition": "cystic"}).level.name == "TR1"


@pytest.mark.parametrize(
    "confirmed",
    [
        {"colour": "red"},
        {"margin": "fuzzy"},
        {"margin": ["smooth", "irregular"]},
        nodule("solid anechoic wider_than_tall smooth none"),
    ],
)
def test_what_the_scale_cannot_score_is_refused(confirmed):
    with pytest.raises(CurdnetError):
        score_tirads(confirmed)
