import pytest
from hypothesis import given
from hypothesis import strategies as st

from curdnet_cli.archive.outcomes import fills_only_blanks
from tests.served_room import stored_case

NORMAL, NODULE = "No nodule is seen.", "There is a nodule in the {} lobe, measuring {}."
LEFT, BLANK = NODULE.format("left", "_2DS_"), NODULE.format("_Side_", "_2DS_")
BOTH = "There are nodules in both lobes."


def test_each_signed_case_counts_by_what_became_of_its_draft(api):
    sided = {"sentences": [{"text": BLANK, "by_side": {"both": BOTH}}]}
    strange = {"warnings": [{"code": "unfamiliar_image"}]}
    cases = [
        (BLANK, {}, NODULE.format("right", "1.2 x 0.8 cm"), {"unchanged"}),
        (BLANK, sided, BOTH, {"unchanged"}),
        (NORMAL, strange, f" {NORMAL}\n", {"unchanged", "unfamiliar"}),
        (NORMAL, {}, "The gland is normal.", {"edited"}),
        (NORMAL, {}, NODULE.format("left", "9 mm"), {"edited", "added"}),
        (LEFT, {}, BOTH, {"edited", "added"}),
        (LEFT, {}, NORMAL, {"edited", "removed"}),
        (LEFT, {}, NODULE.format("right", "9 mm"), {"edited", "moved"}),
        (BLANK, {}, "The right lobe has a nodule.", {"edited"}),
        ("", {}, NORMAL, {"no_draft"}),
    ]
    archive, expected = api.app.state.room.archive, {}
    for draft, more, report, outcomes in cases:
        draft = {"organ": "thyroid", "report": draft} | more
        case_id = stored_case(archive, [("a.png", b"pixels")], draft, exam_date="2026-03-14")
        signed = api.sign(archive.case(case_id), report)
        for outcome in {"signed", *outcomes}:
            expected.setdefault(outcome, set()).add(case_id)
    api.save(archive.case(stored_case(archive, [("a.png", b"pixels")])), report="Not signed.")
    [row] = api.results("outcomes")
    assert row["counts"] == {outcome: len(ids) for outcome, ids in expected.items()}
    for outcome, ids in expected.items():
        behind = api.results("outcomes/cases", month="2026-03", organ="thyroid", outcome=outcome)
        assert {case["id"] for case in behind} == ids

    api.sign(signed, NORMAL, organ="liver")
    counted = [(row["organ"], row["counts"]["signed"]) for row in api.results("outcomes")]
    assert counted == [("liver", 1), ("thyroid", len(cases) - 1)]


@given(st.lists(st.text("0123456789 x×cm左", max_size=12), min_size=3, max_size=3))
def test_whatever_fills_the_blanks_is_no_change(values):
    assert fills_only_blanks("A _2DS_, b _Loc_。_SMM_ c", "A {}, b {}。{} c".format(*values))


@pytest.mark.parametrize(
    "report", ["Of 9 mm. A cyst.", "Of 9 mm", "Not of 9 mm.", f"Of {'9' * 41}."]
)
def test_more_than_a_blanks_filling_is_a_change(report):
    assert not fills_only_blanks("Of _SMM_.", report)
