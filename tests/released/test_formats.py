"""What each release stored still opens. The files are never made again: add a folder instead.

`v1/` was made from simulated scans. It holds a tiny model's run, a bundle that was trained with
`lexicon.toml` and exported without its bank, the checkpoint of a training that was stopped after
its first epoch, and two archives. `v2/` has a bundle with a lesion finder and its drafts, and `v4/`
has two with a tuned finder, of which one holds past lesions. From `v2/` on, each has an archive.
"""

import json
import shutil
import subprocess
import sys
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import httpx
import pytest

import curdnet_cli
from curdnet_cli.archive.store import Archive
from curdnet_cli.storage.files import read_json, read_jsonl
from tests.in_process import call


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


def test_another_patients_report_is_drafted_only_by_name_or_for_scoring(stored):
    run = stored / "run"
    image = run / "simulated/images/sim0001_1.png"
    with served(stored) as client:
        served_draft = client.post("api/cases", files={"images": image.read_bytes()}).json()[
            "draft"
        ]
    printed = call("generate", image, "--run", run)
    draft = curdnet_cli.load(run / "model").generate([image])
    assert draft.decode == printed["decode"] == served_draft["decode"] == "grounded"
    assert draft.report == printed["report"] == served_draft["report"] != ""
    assert call("generate", "--split", "val", "--run", run)["decode"] == "consensus"


def test_a_tokenizer_with_every_word_is_not_exported_as_free_of_reports(stored):
    with pytest.raises(curdnet_cli.CurdnetError, match="no copy of it is free of reports"):
        call("export-model", stored / "copy", "--run", stored / "run")
    assert not (stored / "copy").exists()
    assert call("export-model", stored / "copy", "--reports", "--run", stored / "run")["reports"]


def test_a_run_is_up_to_date_for_the_settings_that_trained_it(stored):
    recorded = read_json(stored / "run/model/stage.json")["settings"]
    (config := stored / "c.json").write_text(
        json.dumps(recorded | {"finder": False, "min_patients": 1})
    )
    assert not call("train", "--config", config, "--run", stored / "run")["trained"]


def test_a_run_is_current_and_scores_as_it_did(stored):
    scores = call("report-metrics", "--run", stored / "run", "--no-meteor", "--no-html")
    bleu = {organ: own["bleu4"] for organ, own in scores["organs"].items()}
    assert bleu == pytest.approx(read_json(stored / "bleu4.json"))


def test_a_bundle_without_a_bank_drafts_as_it_did(stored):
    model = curdnet_cli.load(stored / "model-without-bank")
    for name, report in read_json(stored / "drafts-without-bank.json").items():
        image = stored / "run/simulated/images" / name
        assert model.generate([image], decode="greedy").report == report
    with pytest.raises(curdnet_cli.CurdnetError, match="bank"):
        model.retrieve([image])


def test_a_lexicon_reads_as_it_did(stored):
    options = ("--run", stored / "run", "--lexicon", stored / "lexicon.toml")
    scores = call("report-metrics", *options, "--no-meteor", "--no-html")
    support = {name: f["support"] for name, f in scores["organs"]["thyroid"]["findings"].items()}
    assert support == read_json(stored / "lexicon-support.json")


def test_an_unfinished_training_goes_on(stored):
    run = stored / "run"
    for finished in ("model", "training", "predictions"):
        shutil.rmtree(run / finished)
    shutil.move(stored / "checkpoints", run)
    trained = call("train", "--resume", "--run", run)
    first, second = read_json(stored / "resumed.json")
    assert trained["epochs"][0] == first
    assert trained["epochs"][1]["train"] == pytest.approx(second["train"], rel=0.05)


@contextmanager
def served(stored):
    """A client of the real server on the stored run."""
    places = ["--run", stored / "run", "--archive", stored / "amended-archive"]
    command = [sys.executable, "-m", "curdnet_cli", "serve", "--port", "0", "--json", *places]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            announced = json.loads(server.stdout.readline())
            with httpx.Client(base_url=announced["url"], timeout=120, trust_env=False) as client:
                yield client
        finally:
            server.terminate()


def test_the_server_keeps_every_version_of_every_case(stored):
    before = read_json(stored / "amended-archive.json")
    with served(stored) as client:
        for case in before["cases"].values():
            assert holds(client.get(f"api/cases/{case['id']}").json(), case)
            assert client.get(f"api/cases/{case['id']}/originals/1").content[1:4] == b"PNG"
        assert holds(client.get("api/deletions").json(), before["deletions"])


def holds(now, before):
    """Whether the JSON is the same but for new keys."""
    if isinstance(before, dict):
        return all(key in now and holds(now[key], value) for key, value in before.items())
    if isinstance(before, list):
        return len(now) == len(before) and all(map(holds, now, before))
    return now == before


def test_an_archive_keeps_its_case_whole(stored):
    before = read_json(stored / "case.json")
    with closing(Archive(stored / "archive")) as archive:
        assert before.items() <= archive.case(before["id"]).items()
        assert [path.is_file() for path in archive.image_paths(before["id"])] == [True, True]
        assert archive.deletions(10, 0)["total"] == 1


def test_a_bundle_with_a_finder_and_a_phrasebook_finds_what_it_did_and_keeps_its_wording():
    stored = Path(__file__).with_name("v2")
    model = curdnet_cli.load(stored / "model")
    for name, before in read_json(stored / "drafts.json").items():
        draft = model.generate([stored / "exams" / name])
        if not before["boxes"]:
            answered = [replace(choice, answer="normal") for choice in draft.choices]
            answered = [
                choice if choice.answer == "omit" and choice.name != "other_side" else normal
                for choice, normal in zip(draft.choices, answered, strict=True)
            ]
            assert model.rewrite(replace(draft, choices=answered)).report == before["report"]
        boxes = [edge for lesion in draft.lesions for edge in lesion.box]
        assert boxes == pytest.approx([edge for box in before["boxes"] for edge in box], abs=4)
        chances = {finding.finding: finding.probability for finding in draft.findings}
        assert chances["lesion"] == pytest.approx(before["probability"], abs=0.01)


def test_a_bundle_with_a_tuned_finder_outlines_what_it_did():
    stored = Path(__file__).with_name("v4")
    model = curdnet_cli.load(stored / "model")
    for name, before in read_json(stored / "drafts.json").items():
        draft = model.generate([stored.with_name("v2") / "exams" / name])
        assert (draft.model, draft.organ) == (before["model"], before["organ"])
        boxes = [edge for lesion in draft.lesions for edge in lesion.box]
        assert boxes == pytest.approx([edge for box in before["boxes"] for edge in box], abs=4)
        chances = {finding.finding: finding.probability for finding in draft.findings}
        assert chances["lesion"] == pytest.approx(before["probability"], abs=0.01)


def test_a_bundle_with_past_lesions_finds_the_like_ones_that_it_did():
    stored = Path(__file__).with_name("v4")
    model = curdnet_cli.load(stored / "model_with_lesions")
    for name, before in read_json(stored / "like_lesions.json").items():
        images = [stored.with_name("v2") / "exams" / name]
        (like,) = model.retrieve(images, 1, lesion=1)
        assert (like.id, list(like.box)) == (before["id"], before["box"])
        assert like.score == pytest.approx(before["score"], abs=0.01)
        lesion = model.generate(images).lesions[0]
        assert lesion.probability == pytest.approx(before["probability"], abs=0.01)
