import pytest
from hypothesis import given
from hypothesis import strategies as st

from curdnet_cli.room.signing import UNFILLED

BLANKS = ["_2DS_", "_3DS_", "_SCM_", "_SMM_", "_Loc_", "_LocR_", "_NUM_", "_Side_", "_Category_"]


@given(
    st.sampled_from(BLANKS),
    st.integers(1, 10),
    st.booleans(),
    st.sampled_from(["", "12", "1.2cm"]),
    st.sampled_from(["A cyst of {} lies deep.", "大小约{}，边界清。", "{}"]),
)
def test_a_blank_that_is_partly_typed_over_is_still_unfilled(blank, kept, start, typed, sentence):
    broken = blank[:kept] + typed if start else typed + blank[-kept:]
    assert UNFILLED.search(sentence.format(broken))


@pytest.mark.parametrize(
    "text",
    ["Deep to the SCM.", "3D views.", "See PACS_LINK and US_2026_17.", "Signature: ________"],
)
def test_ordinary_text_is_no_blank(text):
    assert not UNFILLED.search(text)


def test_signing_warns_of_what_came_from_another_patients_report(api, scans):
    report = "A cyst of 13 x 7 mm. Discussed with Dr. Quillfeather."
    other = api.sign(api.draft(scans[1]), report, exam_id="E1")
    case = api.draft(scans[0])

    def warned(report, **fields):
        answer = api.post(f"/api/cases/{case['id']}/check", json={"report": report} | fields)
        warnings = answer.raise_for_status().json()["warnings"]
        return [(one["code"], one["exam_id"], one["words"]) for one in warnings]

    copied = "A mass of 13 x 7 mm, as Quillfeather says."
    assert warned(copied, seen=[other["id"]]) == [("borrowed", "E1", ["13 x 7 mm", "Quillfeather"])]
    assert warned("A cyst of 91 x 83 mm.", seen=[other["id"]]) == []
    box = {"organ": "liver", "boxes": [{"image": 0, "box": [1, 1, 9, 9]}]}
    assert warned("The liver has no focal lesion.", **box) == [("box_without_lesion", None, [])]
    assert warned("The liver has a hypoechoic mass.", **box) == []


def test_a_past_case_lends_nothing_of_its_patient(api, scans):
    report = "HISTORY: Mastectomy in 2019.\nFINDINGS: The left breast has a mass of 13 x 7 mm."
    api.sign(api.draft(scans[0]), report)
    sentences = api.results("past-cases", limit=1)[0]["sentences"]
    assert [s["masked"] for s in sentences] == ["", "The _Side_ breast has a mass of _2DS_."]
