import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image
from pydicom.sr.codedict import codes

from curdnet_cli.drafting.readings import read_exam
from curdnet_cli.finder.lesion import Evidence, Lesion
from curdnet_cli.finder.marks import find_marks
from curdnet_cli.imaging.exam import gather_exam
from curdnet_cli.imaging.images import read_frame
from tests.dicom_files import report_item as item
from tests.dicom_files import scaled_region, write_dicom, write_dicom_report
from tests.screens import Screen

SCT = codes.SCT
SCALED = {"SequenceOfUltrasoundRegions": [scaled_region((102, 77, 434, 326), 0.1)]}


def diamond(left, top, right, bottom):
    x, y = (left + right) / 2, (top + bottom) / 2
    return (left, y), (x, top), (right, y), (x, bottom)


def crosses(lesions):
    return {(x.image, 0): find_marks(read_frame(Path(x.image), 0)).crosses for x in lesions}


def read(folder, screen, boxes, organ="mammary", side=None, mask=None, **tags):
    """The lesions, the exam's side and the warnings' codes. With tags, the frame is DICOM."""
    path = folder / "IM1"
    if tags:
        write_dicom(path, screen.image, **tags)
    else:
        screen.image.save(path, "PNG")
    lesions = [Lesion(str(path), 0, box, 0.9, outline=diamond(*box)) for box in boxes]
    found = read_exam(gather_exam([folder]), lesions, crosses(lesions), organ, side, mask)
    return found.lesions, found.side, [notice.code for notice in found.notices]


def plain(label="", measured=False):
    screen = Screen(settings=False)
    screen.label(label)
    box = screen.lesion()
    return screen, box, screen.measure(box) if measured else None


def write_report(folder, *lesions, site=SCT.Breast):
    groups = [
        item(
            "Lesion",
            None,
            item(SCT.Laterality, side),
            *([item(SCT.FindingSite, site)] if site else []),
            *map(item, ("Length", "Width", "Height"), cm),
        )
        for side, cm in lesions
    ]
    write_dicom_report(folder / "SR1", ContentSequence=groups)


def test_a_screen_gives_side_position_and_size_and_nothing_of_its_banner(tmp_path):
    screen = Screen()
    screen.banner("MADEUP, R")
    screen.label("LT BREAST 2:00")
    size = screen.measure(box := screen.lesion())
    (lesion,), side, warnings = read(tmp_path, screen, [box])
    assert (lesion.side, lesion.position, lesion.size_mm) == ("left", "2:00", size)
    assert lesion.evidence == [
        Evidence("label", detail, 0) for detail in ("left", "2:00", f"{size[0]:g} × {size[1]:g} mm")
    ]
    assert (side, warnings) == (None, [])  # a label speaks for its own frame only


def test_an_initial_is_no_side_and_a_letter_on_the_scan_is(tmp_path):
    screen, box, _ = plain()
    screen.write("MADEUP", 0.25, 0.12, "white")
    screen.write("R", 0.42, 0.12, "white")
    screen.write("R", 0.05, 0.5, "white")
    assert read(tmp_path, screen, [box])[0][0].side is None
    screen.label("L")
    assert read(tmp_path, screen, [box])[0][0].side == "left"


def test_the_mask_hides_a_label(tmp_path):
    screen, box, _ = plain("RT BREAST", measured=True)
    (lesion,), _, _ = read(tmp_path, screen, [box], mask=(0, 0.68, 1, 1))
    assert (lesion.side, lesion.size_mm) == (None, None)


@pytest.mark.parametrize(
    ("label", "organ", "warnings"),
    [("L-AX", "mammary", ["armpit_label"]), ("RT BREAST", "thyroid", []), ("RT", "liver", [])],
)
def test_a_label_of_something_else_gives_no_side(tmp_path, label, organ, warnings):
    screen, box, _ = plain(label)
    (lesion,), _, found = read(tmp_path, screen, [box], organ)
    assert (lesion.side, found) == (None, warnings)


def test_of_two_sides_a_lesion_takes_the_one_in_its_half(tmp_path):
    screen = Screen(settings=False)
    screen.label("RT")
    screen.label("LT", 0.7)
    boxes = [screen.lesion(x, 0.1) for x in (0.3, 0.52, 0.75)]
    lesions, _, warnings = read(tmp_path, screen, boxes, "thyroid")
    assert ([x.side for x in lesions], warnings) == (["right", None, "left"], ["two_sides"])


def test_one_label_does_not_reach_the_other_view(tmp_path):
    screen = Screen(settings=False)
    screen.image.paste(Image.new("RGB", (4, 384)), (266, 0))
    screen.label("RT")
    boxes = [screen.lesion(x, 0.1) for x in (0.3, 0.75)]
    assert [x.side for x in read(tmp_path, screen, boxes, "thyroid")[0]] == ["right", None]


@pytest.mark.parametrize(
    ("clinician", "tags", "side", "exam_side", "warnings"),
    [
        ("right", {"Laterality": "R"}, "right", "right", []),
        (None, {"ImageLaterality": "R"}, "right", "right", []),
        ("both", {}, "right", "both", []),
        ("left", {}, None, None, ["side_conflict"]),
        (None, {"ImageLaterality": "L"}, None, None, ["side_conflict"]),
    ],
)
def test_sides_that_disagree_leave_a_blank(tmp_path, clinician, tags, side, exam_side, warnings):
    screen, box, _ = plain("RT BREAST", measured=True)
    (lesion,), *rest = read(tmp_path, screen, [box], side=clinician, **tags)
    assert (lesion.side, *rest) == (side, exam_side, warnings)


def test_a_size_is_only_for_the_lesion_that_its_calipers_span(tmp_path):
    screen, (left, top, right, bottom), size = plain("RT BREAST", measured=True)
    boxes = [(left, top, right, bottom), (110, 250, 150, 280)]
    assert [x.size_mm for x in read(tmp_path, screen, boxes)[0]] == [size, None]
    for box in ((left + 35, top + 15, right - 35, bottom - 15), (105, 80, 430, 320)):
        assert read(tmp_path, screen, [box])[0][0].size_mm is None


@pytest.mark.parametrize(
    "readouts", [["D=10.2 mm"], ["D=10.2 mm", "D=1.5 mm"], ["D=10.2 mm", "D=6.2 mm", "D=7.0 mm"]]
)
def test_readouts_that_do_not_fit_the_calipers_are_no_size(tmp_path, readouts):
    screen, box, _ = plain()
    screen.calipers(box)
    for words in readouts:
        screen.readout(words)
    assert read(tmp_path, screen, [box])[0][0].size_mm is None


def test_pixel_spacing_gives_an_estimate_and_with_calipers_a_size(tmp_path):
    screen, box, _ = plain()
    expected = pytest.approx(((box[2] - box[0]) / 10, (box[3] - box[1]) / 10), abs=0.11)
    (lesion,), _, _ = read(tmp_path, screen, [box], **SCALED)
    assert (lesion.size_mm, lesion.estimate_mm) == (None, expected)
    screen.calipers(box)
    (lesion,), _, _ = read(tmp_path, screen, [box], PixelSpacing=[0.1, 0.1])
    assert (lesion.size_mm, lesion.evidence[0].kind) == (expected, "tag")


def test_a_readout_outside_the_regions_is_read_and_checked_by_the_spacing(tmp_path):
    screen, box, size = plain("RT BREAST", measured=True)
    assert read(tmp_path, screen, [box], **SCALED)[0][0].size_mm == size
    (lesion,), _, warnings = read(tmp_path, screen, [box], PixelSpacing=[0.2, 0.2])
    assert (lesion.size_mm, warnings) == (None, ["size_conflict"])


def test_the_structured_report_is_tied_to_a_lesion_only_beyond_doubt(tmp_path):
    screen, box, (length, width) = plain("RT BREAST", measured=True)
    same = (SCT.Right, (round(length / 10, 2), 0.9, round(width / 10, 2)))
    other = (SCT.Right, (2.0, 1.5))
    for reported, side, size, warnings in (
        ([same], "right", (length, 9, width), []),
        ([other, same], "right", (length, 9, width), ["unmatched_measurement"]),
        ([other], "right", None, ["size_conflict"]),
        ([(SCT.Left, (2.0,))], None, (length, width), ["side_conflict"]),
        ([other, (SCT.Right, (3.0,))], "right", (length, width), ["unmatched_measurement"]),
    ):
        write_report(tmp_path, *reported)
        (lesion,), _, found = read(tmp_path, screen, [box])
        assert (lesion.side, lesion.size_mm, found) == (side, size, warnings)


@pytest.mark.parametrize(
    ("site", "part", "size", "warnings"),
    [
        (SCT.Breast, "", (10,), []),
        (None, "BREAST", (10,), []),
        (None, "", None, ["unmatched_measurement"]),
        *((site, "BREAST", None, []) for site in (SCT.Ovary, "Parotid", "肾脏", "Niere", "Νεφρός")),
    ],
)
def test_only_a_site_in_this_organ_gives_a_side_and_a_size(tmp_path, site, part, size, warnings):
    screen, box, _ = plain()
    write_report(tmp_path, (SCT.Left, (1.0,)), site=site)
    (lesion,), _, found = read(tmp_path, screen, [box], BodyPartExamined=part)
    assert (lesion.side, lesion.size_mm, found) == (size and "left", size, warnings)


def test_a_readout_of_the_first_measurement_is_no_conflict_with_the_second(tmp_path):
    screen, box, (length, width) = plain("RT BREAST", measured=True)
    first = round(length / 10, 2), round(width / 10, 2)
    write_report(tmp_path, (SCT.Right, first), (SCT.Right, (1.1, first[1])))
    (lesion,), _, warnings = read(tmp_path, screen, [box])
    assert (lesion.size_mm, warnings) == ((11, width), [])


def test_a_reported_lesion_that_the_draft_lacks_is_warned_of(tmp_path):
    write_report(tmp_path, (SCT.Left, (1.2,)))
    assert read(tmp_path, plain()[0], []) == ([], None, ["unmatched_measurement"])


def frames(folder, *labels):
    lesions = []
    for place, label in enumerate(labels):
        screen, box, _ = plain(label)
        screen.image.save(folder / f"{place}.png")
        lesions.append(Lesion(str(folder / f"{place}.png"), 0, box, 0.9, number=place))
    return gather_exam([folder]), lesions, crosses(lesions)


@pytest.mark.parametrize(
    ("labels", "shown"),
    [
        (["LT BREAST", "L-AX"], {"left", "lymph_node"}),
        (["LT BREAST", "RT BREAST", "L-AX"], {"left", "right"}),
    ],
)
def test_labels_tell_which_regions_were_scanned(tmp_path, labels, shown):
    assert set(read_exam(frames(tmp_path, *labels)[0], [], {}, "mammary").shown) == shown


def test_a_place_ties_views_that_do_not_look_alike(tmp_path):
    exam = frames(tmp_path, "LT BREAST 2:00", "LT BREAST 2:00 RAD", "RT BREAST 2:00")
    assert [x.number for x in read_exam(*exam, "mammary").lesions] == [1, 1, 2]


def test_a_lobes_lengths_are_the_organs_and_no_lesions(tmp_path):
    lobe = item("Left Lobe", None, *map(item, ("Length", "Width", "Height"), (4.5, 1.5, 1.4)))
    vein = item("Right jugular vein", None, item("Width", 0.9))
    gland = item("Thyroid", None, lobe, vein, item("Isthmus Thickness", 0.3))
    write_dicom_report(tmp_path / "SR1", ContentSequence=[gland])
    found = read_exam(*frames(tmp_path, ""), "thyroid")
    assert found.measurements == {"left_lobe": (45, 15, 14), "isthmus": (3,)}
    assert found.lesions[0].size_mm is None


def test_an_exam_with_no_lesion_loads_no_reader(tmp_path):
    path = write_dicom(tmp_path / "IM1", plain()[0].image, Laterality="L")
    code = (
        "import sys; from curdnet_cli.drafting.readings import read_exam;"
        "from curdnet_cli.imaging.exam import gather_exam;"
        "print(read_exam(gather_exam(sys.argv[1:]), [], {}, 'mammary').side, *sys.modules)"
    )
    side, *modules = subprocess.check_output([sys.executable, "-c", code, path], text=True).split()
    assert side == "left"
    assert not {"rapidocr", "onnxruntime", "highdicom"} & set(modules)
