import pytest

from curdnet_cli.drafting.results import AskedLesion
from curdnet_cli.drafting.settling import settle
from curdnet_cli.finder.lesion import Lesion
from curdnet_cli.finder.search import LesionSearch

HEADS = {"lesion": 0.1, "lesion_left": 0.08, "lesion_right": 0.04, "cystic": 0.07, "node": 0.4}
TESTED = dict.fromkeys(HEADS, 0.3)


def search(probability, likely, near=False):
    lesion = Lesion("a.png", 0, (1, 2, 30, 40), probability)
    return LesionSearch(
        [lesion] * likely, [lesion] * near, probability, not (likely or near), False, {}
    )


def test_the_finder_states_a_lesion_that_the_heads_miss_and_the_heads_say_its_kind():
    settled = settle(HEADS, search(0.9, True), "thyroid", {None}, TESTED)
    assert settled.stated == {"lesion", "cystic"}
    assert settled.probabilities["cystic"] == pytest.approx(0.9 * 0.7)
    assert [item.finding for item in settled.to_check(settled.stated)] == ["node"]


def test_the_heads_cannot_state_a_lesion_that_the_finder_does_not_see():
    sure = HEADS | {"lesion": 0.99, "cystic": 0.99}
    assert settle(sure, search(0.05, False), "thyroid", {None}, TESTED).stated == set()
    near = settle(sure, search(0.2, False, near=True), "thyroid", {None}, TESTED)
    assert near.stated == set() and near.in_doubt
    assert near.to_check(())[0] == AskedLesion("lesion", 0.2, "a.png", 0, (1, 2, 30, 40), ())


def test_a_known_side_settles_the_sided_probabilities():
    probabilities = settle(HEADS, search(0.9, True), "thyroid", {"right"}, {}).probabilities
    assert probabilities["lesion_right"] == 0.9
    assert probabilities["lesion_left"] == pytest.approx(0.9 * (0.8 + 0.4 - 1))


def test_with_no_finder_the_heads_decide():
    assert settle(HEADS | {"lesion": 0.6}, None, "thyroid", {None}, TESTED).stated == {"lesion"}
    assert settle(HEADS, None, "thyroid", {None}, TESTED).stated == set()


def test_a_head_that_was_never_tested_states_nothing():
    sure = HEADS | {"node": 0.99}
    assert settle(sure, search(0.05, False), "thyroid", {None}, TESTED).stated == {"node"}
    assert settle(sure, search(0.05, False), "thyroid", {None}, {}).stated == set()


def test_each_finding_is_listed_from_its_own_limit():
    settled = settle(HEADS, search(0.9, True), "thyroid", {None}, {"cystic": 0.05, "node": 0.45})
    assert [item.finding for item in settled.to_check({"lesion"})] == ["cystic"]
