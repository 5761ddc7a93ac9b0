"""What each release stored still opens. The files are never made again: add a folder instead.

`v1/` holds a tiny model's run on simulated scans, and an archive with one signed case.
"""

import shutil
from contextlib import closing
from pathlib import Path

import pytest

import curdnet_cli
from curdnet_cli.archive.store import Archive
from curdnet_cli.storage.files import read_json, read_jsonl


@pytest.fixture(params=["v1"])
def stored(request, tmp_path):
    return shutil.copytree(Path(__file__).with_name(request.param), tmp_path / "stored")


def test_a_bundle_drafts_and_retrieves_as_it_did(stored):
    run = stored / "run"
    model = curdnet_cli.load(run / "model")
    cases = {case["id"]: case for case in read_jsonl(run / "dataset/cases.jsonl")}
    drafts = list(read_jsonl(run / "predictions/test.jsonl"))
    assert len({draft["report"] for draft in drafts}) > 1
    for before in drafts:
        images = [run / image for image in cases[before["id"]]["images"]]
        draft = model.generate(images, decode="greedy")
        assert (draft.organ, draft.report) == (before["organ"], before["report"])
        assert model.retrieve(images, k=1)[0].id == before["nearest"]["id"]


def test_a_run_is_current_and_scores_as_it_did(cli, stored):
    scores = cli.json("report-metrics", "--run", stored / "run", "--no-meteor", "--no-html")
    bleu = {organ: own["bleu4"] for organ, own in scores["organs"].items()}
    assert bleu == pytest.approx(read_json(stored / "bleu4.json"))


def test_an_archive_keeps_its_case_whole(stored):
    before = read_json(stored / "case.json")
    with closing(Archive(stored / "archive")) as archive:
        assert before.items() <= archive.case(before["id"]).items()
        assert [path.is_file() for path in archive.image_paths(before["id"])] == [True, True]
        assert archive.deletions(10, 0)["total"] == 1
