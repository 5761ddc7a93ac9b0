import io
import shutil
import time
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from curdnet_cli.archive.store import Archive, Edit, Upload
from tests.served_room import pixels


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
