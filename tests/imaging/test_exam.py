import numpy as np
import pytest
from PIL import Image
from pydicom import uid

from curdnet_cli.errors import CurdnetError
from curdnet_cli.imaging.exam import MixedExamError, gather_exam
from curdnet_cli.imaging.images import read_frames
from curdnet_cli.imaging.in_memory import as_files
from tests.dicom_files import write_dicom, write_dicom_report

GREY = np.random.default_rng(0).integers(1, 256, (21, 34), dtype=np.uint8)
RGB = np.dstack([GREY] * 3)
EXAM = {
    "PatientID": "P1",
    "AccessionNumber": "A1",
    "StudyInstanceUID": "1.2.3",
    "StudyDate": "20260314",
}
CAPTURE = {"SOPClassUID": uid.SecondaryCaptureImageStorage}


def folder_of(folder, *files):
    for number, tags in enumerate(files):
        write_dicom(folder / f"IM{number}", GREY, **tags)
    return [folder]


def names(paths):
    return [path.name for path in paths]


@pytest.mark.parametrize(
    ("first", "second", "code"),
    [
        (EXAM, EXAM | {"PatientID": "P2"}, "two_patients"),
        (EXAM, EXAM | {"PatientID": "P2", "Modality": "MG"}, "two_patients"),
        ({"PatientName": "Madeup^One"}, {"PatientName": "Madeup^Two"}, "two_patients"),
        (EXAM, EXAM | {"StudyInstanceUID": "1.2.4", "StudyDate": "20250101"}, "two_studies"),
        (EXAM, EXAM | {"StudyInstanceUID": "1.2.4", "AccessionNumber": "A2"}, "two_studies"),
        ({"StudyInstanceUID": "1.2.3"}, {"StudyInstanceUID": "1.2.4"}, "two_studies"),
        ({"AccessionNumber": "A1"}, {"AccessionNumber": "A2"}, "two_studies"),
        ({"Modality": "MG"}, {"Modality": "CT"}, "not_ultrasound"),
    ],
)
def test_files_that_are_not_one_ultrasound_exam_are_refused(tmp_path, first, second, code):
    with pytest.raises(MixedExamError) as refusal:
        gather_exam(folder_of(tmp_path, first, second))
    assert refusal.value.code == code


def test_the_names_in_the_headers_are_gathered_and_never_shown(tmp_path):
    people = {"PatientName": "Madeup^One", "OperatorsName": ["Madeup^Two", "Madeup^Six"]}
    exam = gather_exam(folder_of(tmp_path, people, people))
    assert exam.names == ("Madeup^One", "Madeup^Six", "Madeup^Two")
    assert "Madeup" not in repr(exam)


def test_an_exam_that_was_continued_is_one_exam(tmp_path):
    exam = gather_exam(folder_of(tmp_path, EXAM, EXAM | {"StudyInstanceUID": "1.2.4"}))
    assert len(exam.images) == 2
    assert [notice.code for notice in exam.notices] == ["continued_study"]


@pytest.mark.parametrize(
    "other",
    [
        {"Modality": "MG", "StudyInstanceUID": "1.2.9"},
        CAPTURE | {"Modality": "DOC"},
        CAPTURE | {"Modality": "OT", "ConversionType": "WSD"},
        CAPTURE | {"Modality": "US", "ConversionType": "SD"},
    ],
)
def test_a_mammogram_or_a_scanned_form_is_left_out(tmp_path, other):
    exam = gather_exam(folder_of(tmp_path, EXAM | other, EXAM))
    assert (names(exam.images), names(exam.set_aside), exam.study) == (["IM1"], ["IM0"], "1.2.3")
    assert [(n.code, "IM0" in n.message) for n in exam.notices] == [("not_ultrasound", True)]


@pytest.mark.parametrize(
    "files",
    [
        [{"Modality": ""}, {}],
        [CAPTURE | {"Modality": "OT"}, CAPTURE | {"Modality": ""}],
        [EXAM, EXAM | CAPTURE, EXAM | CAPTURE | {"Modality": "OT", "ConversionType": "DV"}],
        [EXAM, {}],
    ],
)
def test_captured_and_de_identified_ultrasound_is_kept(tmp_path, files):
    exam = gather_exam(folder_of(tmp_path, *files))
    assert (len(exam.images), exam.notices) == (len(files), ())


@pytest.mark.parametrize("one_by_one", [True, False])
def test_strays_are_set_aside_and_reports_are_found(tmp_path, one_by_one):
    for name in ("IM2", "im9", "IM10"):
        write_dicom(tmp_path / name, GREY, **EXAM)
    write_dicom_report(tmp_path / "SR1", **EXAM)
    write_dicom_report(tmp_path / "SR2", **EXAM | {"StudyInstanceUID": "1.2.4"})
    for name in ("README.TXT", "letter.pdf", "Thumbs.db", "._a.png", "z-broken.png"):
        (tmp_path / name).write_text("no image")
    exam = gather_exam(sorted(tmp_path.iterdir()) if one_by_one else [tmp_path])
    in_order = ["IM10", "IM2", "im9"] if one_by_one else ["IM2", "im9", "IM10"]
    assert names(exam.images) == [*in_order, "z-broken.png"]
    assert names(exam.structured_reports) == ["SR1"]
    assert (exam.exam_id, exam.patient, exam.exam_date) == ("A1", "P1", "2026-03-14")
    other_study, strays = exam.notices
    assert (other_study.code, strays.code) == ("other_study", "not_images")
    assert set(strays.message.split(": ")[1][:-1].split(", ")) == {"README.TXT", "letter.pdf"}


def test_with_no_image_the_message_says_what_was_given(tmp_path):
    (tmp_path / "notes.txt").write_text("no image")
    report = write_dicom_report(tmp_path / "SR1")
    for given, message in (
        (tmp_path, "holds no PNG"),
        (tmp_path / "notes.txt", "notes.txt is not a PNG"),
        (report, "no image in it"),
    ):
        with pytest.raises(CurdnetError, match=message):
            gather_exam([given])


@pytest.mark.parametrize(
    "picture",
    [Image.fromarray(GREY), GREY, RGB, GREY[..., None], RGB / 255, GREY.astype(int), RGB[None]],
)
def test_a_picture_in_memory_reads_as_its_file_would(picture):
    with as_files(picture) as files:
        (path,) = gather_exam(files).images
        assert np.array_equal(read_frames(path), [RGB])
        assert files[path] == "<image 0>"
    assert not path.parent.exists()


@pytest.mark.parametrize(
    ("picture", "message"),
    [(RGB.transpose(2, 0, 1), "shape"), (GREY - 128.0, "negative"), (b"PNG", "of type bytes")],
)
def test_what_is_no_picture_is_named(picture, message):
    with pytest.raises(CurdnetError, match=f"<image 1> .*{message}"), as_files(["a.png", picture]):
        pass
