from dataclasses import replace

import pytest

from curdnet_cli.drafting.listing import list_exam
from curdnet_cli.drafting.readings import ExamReading
from curdnet_cli.drafting.settling import settle
from curdnet_cli.finder.lesion import Descriptor, Evidence, Lesion
from curdnet_cli.finder.search import LesionSearch
from tests.wording.test_writer import plain


def view(number, side=None, size=None, **descriptors):
    found = {name: Descriptor(value, 0.9) for name, value in descriptors.items()}
    evidence = [Evidence("label", detail) for detail in (side, size and "a size") if detail]
    lesion = Lesion("a.png", 0, (0, 0, 9, 9), 0.9, side, size, number=number)
    return replace(lesion, descriptors=found, evidence=evidence)


def drafted(organ, lesions=(), heads=(), untested=(), shown=()):
    heads = {"lesion": 0.9, **dict(heads)}
    search = LesionSearch(list(lesions), [], 0.9 if lesions else 0.01, not lesions, False, {})
    tested = dict.fromkeys(heads.keys() - set(untested), 0.3)
    reading = ExamReading(list(lesions), None, [], shown=dict.fromkeys(shown, "label"))
    settled = settle(heads, search, organ, {None}, tested)
    return plain().write(list_exam(plain().new_list(organ, None), reading, settled))


def test_each_nodule_has_one_statement_with_its_own_size_and_descriptors():
    planes = view(1, "left", (12, 8.1), echogenicity="hypoechoic"), view(1, None, (9.4, 8))
    others = view(2, "left", (5, 4)), view(3, "right", (21, 14), calcification="absent"), view(4)
    written = drafted("thyroid", [*planes, *others])
    said = [s.text for s in written.sentences if s.key.startswith("lesion:")]
    assert [text.split("There is ")[1].strip() for text in said] == [
        "a hypoechoic nodule in the left thyroid lobe, measuring 12 x 8.1 x 9.4 mm. _Features_.",
        "a nodule in the left thyroid lobe, measuring 5 x 4 mm. _Features_.",
        "a nodule in the right thyroid lobe, measuring 21 x 14 mm. It has no echogenic foci. "
        "_Features_.",
        "a nodule in the _Side_ thyroid lobe, measuring _2DS_. _Features_.",
    ]
    sources = written.exam_list.lesion_list[0].sources
    kinds = {name: source.kind for name, source in sources.items()}
    assert kinds == {"side": "label", "size_mm": "label", "echogenicity": "model"}


def test_a_descriptor_on_which_two_views_differ_is_a_choice():
    first = replace(view(1, shape="regular"), choices={"shape": ("irregular", "regular")})
    (lesion,) = drafted("mammary", [first, view(1, shape="irregular")]).exam_list.lesion_list
    assert lesion.descriptors["shape"] is None
    assert lesion.choices["shape"][:3] == ("irregular", "oval", "round")


@pytest.mark.parametrize(
    ("count", "chance", "said"), [(1, 0.85, True), (2, 0.85, False), (1, 0.6, False)]
)
def test_a_whole_exams_head_describes_only_an_only_lesion(count, chance, said):
    lesions = [view(number + 1) for number in range(count)]
    assert ("cystic" in drafted("thyroid", lesions, {"cystic": chance}).report) == said


def test_a_finding_that_could_not_be_tested_is_a_choice():
    assert "fatty change" in drafted("liver", heads={"fatty_liver": 0.99}).report
    written = drafted("liver", heads={"fatty_liver": 0.99}, untested=["fatty_liver"])
    blank = next(s for s in written.sentences if s.key == "choice:fatty_liver")
    assert "atty" not in written.report and "fatty change" in blank.accepted


@pytest.mark.parametrize("shown", [(), ("left",), ("left", "right", "lymph_node")])
def test_a_region_is_normal_only_where_frames_show_it(shown):
    text = drafted("mammary", [view(1, "left")], {"lymph_node": 0.01}, shown=shown).report
    for normal in ("No mass is seen in the right breast", "No enlarged axillary"):
        assert (normal in text) == (len(shown) == 3)
