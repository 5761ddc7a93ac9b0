import io
import shutil
import time
import zipfile
from contextlib import ExitStack, closing
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from curdnet_cli.archive.store import Archive, Edit, Upload
from curdnet_cli.imaging.images import MAX_IMAGES_PER_CASE, read_frames
from curdnet_cli.room.model_queue import MAX_QUEUE
from curdnet_cli.run.dataset import read_dataset
from curdnet_cli.run.directory import Run
from curdnet_cli.storage.files import file_digest
from tests.dicom_files import write_dicom, write_dicom_report


def refusal(response):
    return response.status_code, response.json()["error"]["code"]


def pixels(response):
    return np.asarray(Image.open(io.BytesIO(response.raise_for_status().content)))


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


def test_search_follows_the_latest_version(api, scans):
    def found(path="cases", **query):
        return [case["exam_id"] for case in api.results(path, **query)]

    case = api.sign(api.draft(scans[0]), "左肾上极见囊肿一枚。", exam_id="E1")
    api.save(api.draft(scans[1]), report="右肾见囊肿。", exam_id="E2")
    assert found(q="囊肿") == ["E2", "E1"]
    assert (
        found(q="囊肿", offset=1) == found(signed=True) == found("past-cases", q="囊肿") == ["E1"]
    )
    assert found(signed=False) == found(q="e2") == ["E2"]
    api.sign(case, "双肾未见异常。")
    assert found(q="囊肿") == ["E2"]
    past = found("past-cases", limit=6)
    assert past[0] == "E1" and found("past-cases", limit=3, offset=3) == past[3:]


def test_only_signed_cases_turn_up_as_similar(api, drafter, scans):
    def similar(case):
        return api.results(f"cases/{case['id']}/similar", k=3)

    first, again = api.draft(scans[0]), api.draft(scans[0])
    trained = [case.id for case in drafter.similar(drafter.examine(scans[0]), 3)]
    first = api.save(first, report="A cyst.").json()
    assert [case["id"] for case in similar(again)] == trained

    first = api.sign(first, "A cyst of 4 x 3 mm. No stones.")
    best = similar(again)[0]
    assert (best["id"], best["source"]) == (first["id"], "archive")
    assert best["score"] == pytest.approx(1, abs=1e-3)
    assert [s["masked"] for s in best["sentences"]] == ["A cyst of _2DS_. ", "No stones."]
    assert [case["id"] for case in similar(first)] == trained

    api.save(first, report="Under review.")
    assert [case["id"] for case in similar(again)] == trained


def test_signed_cases_are_found_again_after_a_change_of_model(open_api, scans, tmp_path):
    with closing(Archive(tmp_path / "archive")) as archive:
        for images in (scans[0], scans[1]):
            uploads = [Upload(path.name, io.BytesIO(path.read_bytes())) for path in images]
            case_id, stored = archive.receive(uploads)
            draft = {"organ": "liver", "report": "Drafted."}
            archive.add(case_id, stored, exam_id="E1", patient=None, model_id="old", draft=draft)
            archive.store_embedding(case_id, "old", np.ones(3))
            archive.save(case_id, 0, Edit(images[0].name, "liver", "Checked.", "Signer"))
        # The newest case has lost its images, which must not hold up the others.
        shutil.rmtree(archive.image_paths(case_id)[0].parent)
    api = open_api()
    for _ in range(600):
        if not api.get("/api/status").json()["reindexing"]:
            break
        time.sleep(0.05)
    best = api.results(f"cases/{api.draft(scans[0])['id']}/similar")[0]
    assert (best["exam_id"], best["score"]) == (scans[0][0].name, pytest.approx(1, abs=1e-3))


def test_training_images_show_only_beside_their_own_report(open_api, dataset):
    api = open_api()
    [past] = api.results("past-cases", limit=1)
    case = next(case for case in dataset.cases if case.id == past["id"])
    assert np.array_equal(
        pixels(api.get(past["images"][0])), np.asarray(Image.open(case.images[0]).convert("RGB"))
    )
    renumbered = replace(dataset, cases=(replace(case, report="Other.", masked="Other."),))
    for source in (None, renumbered):
        assert open_api(dataset=source).results("past-cases", limit=1) == [past | {"images": []}]


def test_a_bundle_without_reports_compares_with_signed_cases_alone(open_api, drafter, scans):
    api = open_api(drafter=type(drafter)(replace(drafter.bundle, bank=None)))
    case = api.draft(scans[0])
    assert api.results(f"cases/{case['id']}/similar") == api.results("past-cases") == []
    signed = api.sign(api.draft(scans[1]), "Normal.")
    assert [past["id"] for past in api.results(f"cases/{case['id']}/similar")] == [signed["id"]]


def test_a_full_disk_refuses_the_save_and_loses_nothing(api, scans):
    case = api.sign(api.draft(scans[0]), "Normal.")
    database = api.app.state.room.archive.database
    database.rows("PRAGMA max_page_count = 1")  # as many as it has now
    assert refusal(api.save(case, report="Longer. " * 2000)) == (507, "storage")
    assert api.get(f"/api/cases/{case['id']}").json() == case
    database.rows("PRAGMA max_page_count = 100000")
    assert api.save(case, report="Longer. " * 2000).json()["version"] == 2


def test_the_export_is_read_by_index_dataset(api, cli, dataset, tmp_path):
    assert refusal(api.get("/api/export")) == (409, "nothing_to_export")
    expected = {}
    for number, case in enumerate(dataset.cases[:12]):
        images = [tmp_path / f"scan; {at}.png" for at in range(len(case.images))]
        for source, image in zip(case.images, images, strict=True):
            shutil.copy(source, image)
        report = f'=A cyst, "simple", number {number}.\nNo stones.'
        signed = api.sign(api.draft(images), report, organ=case.organ)
        expected[signed["id"]] = (case.organ, report, sorted(map(file_digest, images)))
    api.save(api.draft(images), report="Never signed.")

    folder = tmp_path / "export"
    exported = cli.json("export-archive", folder, "--archive", tmp_path / "archive")
    assert exported["cases"] == 12
    cli("index-dataset", exported["table"], "--run", tmp_path / "run")
    indexed = read_dataset(Run(tmp_path / "run")).cases
    assert {c.id: (c.organ, c.report, sorted(c.image_digests)) for c in indexed} == expected

    with zipfile.ZipFile(io.BytesIO(api.get("/api/export").content)) as zipped:
        assert {name: zipped.read(name) for name in zipped.namelist()} == {
            path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*.*")
        }
    assert "already exists" in cli.error(
        "export-archive", folder, "--archive", tmp_path / "archive"
    )
    assert "no archive" in cli.error("export-archive", tmp_path / "new", "--archive", folder)
