"""The decision for an exam, on made-up scores whose distribution is known."""

from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest

from curdnet_cli.corpus.cases import Case
from curdnet_cli.finder.calibrating import fit_decisions
from curdnet_cli.finder.calibration import Curve, Decision, FinderCalibration, Weights
from curdnet_cli.finder.labels import LabelledExam
from curdnet_cli.finder.measures import MEASURES
from curdnet_cli.finder.scored_exams import ScoredExam
from curdnet_cli.finder.search import decide
from curdnet_cli.finder.sightings import ScoredFrame, Sighting
from curdnet_cli.finder.spots import Spot
from curdnet_cli.imaging.measurements import axes

NAMES = count()


def sighting(tissue, x=0.4, depth=0.3, kind=0, calipers=False):
    outline = np.array([(0, 0), (0.15, 0), (0.15, 0.1), (0, 0.1)]) + np.array([x, depth])
    return Sighting(
        Spot(outline, tissue, calipers),
        (0, 0, 200, 100),
        np.zeros(2),
        np.eye(40)[kind],
        np.zeros(MEASURES),
    )


def frame(*sightings, opinion=0.0):
    return ScoredFrame(
        f"{next(NAMES)}.png", 0, list(sightings), np.zeros(3), opinion, np.zeros(0), 0, ()
    )


def answer(decision, *frames):
    finder = SimpleNamespace(
        calibration=FinderCalibration(own_scanner=decision), describe=lambda *_: ({}, {})
    )
    return decide(finder, frames, "thyroid")


def random_frames(rng, length, mean=-2, opinion=0):
    return [
        frame(
            sighting(rng.normal(mean), depth=rng.uniform(0, 0.8), kind=rng.integers(40)),
            opinion=opinion,
        )
        for _ in range(length)
    ]


def val(rng, opinion=0, gap=3.5):
    case = Case("", "thyroid", "val", (), (), "", "", "thyroid")
    return [
        ScoredExam(
            LabelledExam(case, lesion),
            random_frames(rng, 2, -2 + gap * lesion, opinion * (2 * lesion - 1)),
        )
        for lesion in (False, True) * 250
    ]


def test_long_normal_exams_seldom_get_a_lesion_though_val_has_two_frames_each():
    rng = np.random.default_rng(0)
    decision, _ = fit_decisions(val(rng), rng)
    normal = [answer(decision, *random_frames(rng, 20)) for _ in range(300)]
    assert np.mean([bool(found.lesions) for found in normal]) < 0.12
    assert np.mean([found.clear for found in normal]) > 0.6
    sick = [
        answer(decision, *random_frames(rng, 2, 1.5), *random_frames(rng, 18)) for _ in range(300)
    ]
    assert np.mean([bool(found.lesions) for found in sick]) > 0.85
    chances = np.array([found.probability for found in normal + sick])
    assert chances.mean() == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize(("opinion", "heard"), [(2, True), (-2, False)])
def test_an_opinion_counts_only_where_val_shows_it_to_help(opinion, heard):
    rng = np.random.default_rng(0)
    own, new = fit_decisions(val(rng, opinion, gap=1)[:120], rng)
    assert bool(own.weights.opinion) == heard and new.weights.opinion == 0


def test_an_exam_is_stated_asked_or_clear():
    stated, asked, clear = (answer(Decision(), frame(sighting(score))) for score in (1, -0.5, -2))
    assert (len(stated.lesions), stated.asked, stated.clear) == (1, [], False)
    assert (asked.lesions, len(asked.asked), asked.clear) == ([], 1, False)
    assert (clear.lesions, clear.asked, clear.clear) == ([], [], True)
    assert stated.lesions[0].box == (80, 30, 110, 40) and len(asked.asked[0].outline) == 4


def test_only_the_three_likeliest_candidates_are_asked_about():
    frames = [frame(sighting(-0.1 * place, kind=place)) for place in range(1, 7)]
    asked = answer(Decision(), *frames[::-1]).asked
    assert [candidate.image for candidate in asked] == [one.image for one in frames[:3]]


def test_two_planes_share_a_number_and_two_lesions_do_not():
    planes = frame(sighting(4), sighting(3, x=0.7)), frame(sighting(3.5, x=0.1))
    deeper, unlike = frame(sighting(1.5, depth=0.6)), frame(sighting(1, kind=1))
    assert [x.number for x in answer(Decision(), *planes, deeper, unlike).lesions] == [
        1,
        1,
        2,
        3,
        4,
    ]


def test_calipers_and_a_second_plane_lift_a_faint_lesion():
    decision = Decision(weights=Weights(calipers=1, seen_again=0.5))
    assert not answer(decision, frame(sighting(-0.2)), frame(sighting(-0.2, depth=0.7))).lesions
    assert answer(decision, frame(sighting(-0.2)), frame(sighting(-0.2))).lesions
    assert answer(decision, frame(sighting(-0.2, calipers=True))).lesions


def test_an_opinion_lifts_one_spot_and_cannot_hide_plain_tissue():
    decision = Decision(weights=Weights(opinion=1), other_organs=(Curve(state_from=1),) * 2)
    faint = frame(sighting(-1, x=0.1), sighting(-0.5, x=0.6), opinion=9)
    assert [lesion.box[0] for lesion in answer(decision, faint).lesions] == [120]
    assert answer(decision, frame(sighting(4.5), opinion=-20)).lesions


def test_the_axes_follow_a_tilted_outline_and_the_pixel_spacing():
    turns = np.linspace(0, 2 * np.pi, 72, endpoint=False)
    tilted = np.c_[10 * np.cos(turns), 4 * np.sin(turns)] @ [(0.8, 0.6), (-0.6, 0.8)]
    assert axes(tilted / (0.1, 0.2), (0.1, 0.2)) == pytest.approx((20, 8))


@pytest.mark.parametrize(
    ("distance", "written"), [(1, {"orientation", "margin"}), (9, {"orientation"})]
)
def test_on_a_new_scanner_a_descriptor_of_the_tissue_is_only_a_choice(distance, written):
    described = {"orientation": "parallel", "margin": "circumscribed"}
    finder = SimpleNamespace(
        calibration=FinderCalibration(new_scanner_from=3),
        describe=lambda *_: (described, described),
        distance=lambda *_: distance,
    )
    (lesion,) = decide(finder, [frame(sighting(4))], "thyroid").lesions
    assert (lesion.descriptors.keys(), lesion.choices) == (written, described)
