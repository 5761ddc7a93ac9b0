from contextlib import ExitStack

import numpy as np
import pytest
from PIL import Image

from curdnet_cli.imaging.images import MAX_IMAGES_PER_CASE, read_frames
from curdnet_cli.room.model_queue import MAX_QUEUE
from tests.dicom_files import write_dicom, write_dicom_report
from tests.served_room import pixels, refusal


def test_the_draft_is_the_one_that_python_gives(api, drafter, scans):
    expected = drafter.draft(drafter.examine(scans[0]))
    case = api.draft(scans[0])
    assert (case["report"], case["organ"]) == (expected.report, expected.organ)
    assert (case["version"], case["signer"], case["model_id"]) == (0, None, drafter.id)
    assert api.results("cases") == []
    assert api.draft(scans[0], organ="Breast")["organ"] == "mammary"


def test_a_picture_that_is_no_scan_is_warned_of(api, tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (200, 200, 3), np.uint8)
    Image.fromarray(noise).save(tmp_path / "noise.png")
    warnings = api.draft([tmp_path / "noise.png"])["draft"]["warnings"]
    assert "unfamiliar_image" in [warning["code"] for warning in warnings]


def test_dicom_gives_the_ids_and_every_chosen_frame(api, scans, tmp_path):
    frames = [read_frames(images[0])[0].resize((96, 96)) for images in scans[:3]]
    loop = write_dicom(tmp_path / "IM0001", frames, PatientID="P1", AccessionNumber="A17")
    case = api.draft([write_dicom_report(tmp_path / "SR0001", PatientID="P1"), loop])
    assert case["images"] == ["IM0001"]
    assert (case["exam_id"], case["patient"]) == ("A17", "P1")
    shown = [pixels(api.get(frame["url"])) for frame in api.results(f"cases/{case['id']}/frames")]
    assert np.array_equal(shown, [np.asarray(frame) for frame in read_frames(loop)])
    assert api.get(f"/api/cases/{case['id']}/originals/0").content == loop.read_bytes()

    other = write_dicom(tmp_path / "IM0002", frames[0], PatientID="P2", AccessionNumber="A17")
    assert refusal(api.upload([loop, other])) == (422, "two_patients")


def test_bad_uploads_are_refused_and_leave_nothing(api, scans, tmp_path):
    notes = tmp_path / "我的 notes.png"
    notes.write_text("No picture.")
    response = api.upload([scans[0][0], notes])
    assert refusal(response) == (422, "cannot_draft")
    assert response.json()["error"]["message"].startswith("我的 notes.png is not a PNG")
    assert refusal(api.upload(scans[0], organ="elbow")) == (422, "cannot_draft")
    assert refusal(api.upload(scans[0], decode="guess")) == (422, "cannot_draft")
    assert refusal(api.post("/api/cases")) == (422, "no_images")
    assert refusal(api.upload([notes] * (MAX_IMAGES_PER_CASE + 1))) == (413, "too_many_images")
    assert list((tmp_path / "archive").rglob("*.png")) == []


def test_a_full_queue_refuses_and_recovers(api, scans):
    with ExitStack() as waiting:
        for _ in range(MAX_QUEUE):
            waiting.enter_context(api.app.state.room.queue.place())
        response = api.upload(scans[0])
        assert (refusal(response), response.headers["retry-after"]) == ((503, "busy"), "2")
    assert api.upload(scans[0]).status_code == 201


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"report": "A cyst of _2DS_.", "signer": "Signer"}, "unfilled_placeholder"),
        ({"report": "Normal.", "signer": "  "}, "name_needed"),
        ({"report": " \n", "signer": "Signer"}, "empty_report"),
        ({"report": "x" * 20_001}, "bad_request"),
        ({"report": "Normal.", "singer": "Signer"}, "bad_request"),
    ],
)
def test_what_cannot_be_saved(api, scans, fields, code):
    assert refusal(api.save(api.draft(scans[0]), **fields)) == (422, code)
    assert api.results("cases") == []


def test_versions_conflicts_and_deletion(api, scans):
    drafted = api.draft(scans[0])
    first = api.save(drafted, report="A cyst of _2DS_.", exam_id="E1").json()
    signed = api.sign(first, "A cyst of 4 x 3 mm.")
    assert [(v["report"], v["signer"]) for v in signed["versions"]] == [
        ("A cyst of _2DS_.", None),
        ("A cyst of 4 x 3 mm.", "Signer"),
    ]
    assert signed["draft"] == drafted["draft"]

    late = api.save(first, report="No cyst.")
    assert (refusal(late), late.json()["error"]["case"]) == ((409, "conflict"), signed)
    assert refusal(api.remove(first, by="Other")) == (409, "conflict")
    assert refusal(api.remove(signed)) == (422, "name_needed")

    image = f"/api/cases/{signed['id']}/images/0"
    assert api.get(image).status_code == 200
    assert api.remove(signed, by="Other", reason="Duplicate").status_code == 204
    assert refusal(api.get(image)) == refusal(api.save(signed, report="")) == (404, "not_found")
    assert api.results("cases") == []
    [logged] = api.results("deletions")
    assert (logged["exam_id"], logged["deleted_by"], logged["was_signed"]) == ("E1", "Other", True)


def test_a_full_disk_refuses_the_save_and_loses_nothing(api, scans):
    case = api.sign(api.draft(scans[0]), "Normal.")
    database = api.app.state.room.archive.database
    database.rows("PRAGMA max_page_count = 1")  # as many as it has now
    assert refusal(api.save(case, report="Longer. " * 2000)) == (507, "storage")
    assert api.get(f"/api/cases/{case['id']}").json() == case
    database.rows("PRAGMA max_page_count = 100000")
    assert api.save(case, report="Longer. " * 2000).json()["version"] == 2
