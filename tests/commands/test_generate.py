import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import curdnet_cli
from curdnet_cli.run.dataset import read_dataset
from curdnet_cli.run.directory import Run
from tests.dicom_files import write_dicom


@pytest.fixture(scope="module")
def cases(trained_run):
    return read_dataset(Run(trained_run)).split("test")


@pytest.fixture(scope="module")
def model(trained_run):
    return curdnet_cli.load(trained_run / "model")


@pytest.fixture(scope="module")
def predictions(cli, trained_run, tmp_path_factory):
    run = shutil.copytree(trained_run, tmp_path_factory.mktemp("drafted") / "moved")
    assert cli.json("generate", "--split", "test", "--run", run)["trained_on"] == []
    lines = (run / "predictions/test.jsonl").read_text().splitlines()
    return {row["id"]: row for row in map(json.loads, lines)}


def codes(draft):
    return [warning.code for warning in draft.warnings]


@pytest.fixture(scope="module")
def truth(simulated_table, predictions):
    with simulated_table.open(encoding="utf-8-sig") as file:
        return {row["id"]: row for row in csv.DictReader(file) if row["id"] in predictions}


@pytest.fixture(scope="module")
def unlabelled(cases, predictions):
    """A breast case whose lesion is found, with nothing on its frames to tell the side."""
    return next(
        case
        for case in cases
        if case.organ == "mammary" and "_Side_" in predictions[case.id]["report"]
    )


def test_drafts_follow_the_images_and_name_no_wrong_side(predictions, truth):
    assert len(truth) == len(predictions) == 60
    right, chances, sided = {True: [], False: []}, {True: [], False: []}, 0
    for name, row in truth.items():
        draft, has_lesion = predictions[name], row["lesion"] != "none"
        said = curdnet_cli.read_findings(draft["report"], row["organ"])
        assert (draft["organ"], draft["decode"]) == (row["organ"], "grounded")
        assert ("lesion" in said) == bool(draft["lesions"])
        right[has_lesion].append(("lesion" in said) == has_lesion)
        chances[has_lesion] += [
            f["probability"] for f in draft["findings"] if f["finding"] == "lesion"
        ]
        if has_lesion:
            assert {lesion["side"] for lesion in draft["lesions"]} <= {None, row["side"]}
            sided += any(lesion["side"] for lesion in draft["lesions"])
    # A draft that ignored the images could be right for only one of these groups.
    # Faint lesions lie near the threshold, and fall on either side of it from one CPU to the next.
    assert min(map(np.mean, right.values())) >= 0.7
    assert np.greater.outer(chances[True], chances[False]).mean() >= 0.9
    assert sided >= 5


def test_the_clinician_gives_the_side_the_history_and_the_language(model, unlabelled):
    draft = model.generate(unlabelled.images, side="Left", history="Lump for 2 weeks.")
    assert "Lump for 2 weeks." in draft.report and "_Side_" not in draft.report
    assert {"lesion_left"} == {"lesion_left", "lesion_right"} & curdnet_cli.read_findings(
        draft.report, "mammary"
    )
    assert {lesion.side for lesion in draft.lesions} == {"left"}
    chinese = model.generate(unlabelled.images, side="right", language="zh")
    assert chinese.language == "zh" and "右" in chinese.report
    with pytest.raises(curdnet_cli.CurdnetError, match="Use --decode grounded"):
        model.generate(unlabelled.images, side="left", decode="greedy")


def test_a_lesion_among_normal_frames_is_stated_and_shown(
    cli, trained_run, cases, predictions, unlabelled, tmp_path
):
    normal = [c for c in cases if c.organ == "mammary" and not predictions[c.id]["lesions"]]
    images = [image for case in (*normal[:5], unlabelled) for image in case.images]
    draft = cli.json("generate", *images, "--overlay", tmp_path, "--run", trained_run)
    lesion = draft["lesions"][0]
    assert "lesion" in curdnet_cli.read_findings(draft["report"], "mammary")
    assert lesion["image"] in unlabelled.images and lesion["frame"] == 0
    assert len(list(tmp_path.glob("*.png"))) == 12
    (overlay,) = tmp_path.glob(f"*-{Path(lesion['image']).stem}.png")
    left, _, _, bottom = lesion["box"]
    assert Image.open(overlay).getpixel((left, bottom - 1)) == (255, 140, 0)


def test_pictures_in_memory_draft_as_their_files_do(model, unlabelled):
    first, second = map(Image.open, unlabelled.images)
    draft, expected = model.generate([first, np.asarray(second)]), model.generate(unlabelled.images)
    assert draft.report == expected.report
    assert [x.box for x in draft.lesions] == [x.box for x in expected.lesions]
    assert {lesion.image for lesion in draft.lesions} <= {"<image 0>", "<image 1>"}
    assert model.generate(first).organ == "mammary"


def test_chinese_is_printed_where_the_output_is_cp1252(cli, trained_run, cases):
    arguments = ("generate", *cases[0].images, "--language", "zh", "--run", trained_run)
    assert "。" in cli(*arguments, env={"PYTHONIOENCODING": "cp1252"}).stdout


def test_drafts_hold_placeholders_and_never_a_size(predictions):
    reports = " ".join(row["report"] for row in predictions.values())
    assert "_2DS_" in reports
    assert "cm" not in reports and " ." not in reports and "  " not in reports


def test_a_draft_is_the_same_alone_as_in_a_batch(model, cases, predictions):
    for case in cases[::6]:
        draft, row = model.generate(case.images), predictions[case.id]
        assert draft.report == row["report"] == "".join(s.text for s in draft.sentences)
        confidences = [sentence["confidence"] for sentence in row["sentences"]]
        assert [s.confidence for s in draft.sentences] == pytest.approx(confidences, abs=0.02)


def test_order_repeats_format_and_folders_change_nothing(model, cases, tmp_path):
    first, second = cases[0].images
    Image.open(first).save(tmp_path / "z.bmp")
    write_dicom(tmp_path / "a", np.asarray(Image.open(second)))
    drafts = map(model.generate, ([first, second], [second, first, second], tmp_path))
    expected, *others = ((d.report, d.findings, [x.box for x in d.lesions]) for d in drafts)
    assert others == [expected] * 2


def test_an_exam_of_twenty_frames(model, cases):
    same = [c for c in cases if c.organ == cases[0].organ][:10]
    images = [image for case in same for image in case.images]
    assert len(images) == 20
    assert model.generate(images).organ == cases[0].organ


@pytest.mark.parametrize("decode", ["consensus", "greedy", "beam"])
def test_other_decodings_follow_the_images(model, cases, decode):
    drafts = {case.masked: model.generate(case.images, decode=decode) for case in cases[::3]}
    assert np.mean([draft.report == report for report, draft in drafts.items()]) >= 0.7
    assert all("borrowed_text" in codes(draft) for draft in drafts.values())


def test_the_organ_can_be_overridden(model, cases):
    thyroid = next(case for case in cases if case.organ == "thyroid")
    draft = model.generate(thyroid.images, organ="Breast")
    assert draft.organ == "mammary" and "other_organ" in codes(draft)
    assert "thyroid" not in draft.report
    with pytest.raises(curdnet_cli.CurdnetError, match="knows liver, mammary, thyroid"):
        model.generate(thyroid.images, organ="kidney")


def test_pictures_that_are_no_scans_are_flagged(model, predictions, tmp_path):
    rng = np.random.default_rng(0)
    pictures = {
        "noise": rng.integers(0, 256, (200, 200, 3), dtype=np.uint8),
        "white": np.full((200, 200), 255, np.uint8),
        "black": np.zeros((200, 200), np.uint8),
        "chart": np.kron(rng.integers(0, 2, (5, 5, 3)) * 255, np.ones((40, 40, 1))).astype("u1"),
    }
    for name, pixels in pictures.items():
        Image.fromarray(pixels).save(tmp_path / f"{name}.png")
        assert "unfamiliar_image" in codes(model.generate([tmp_path / f"{name}.png"])), name
    assert np.mean([bool(row["warnings"]) for row in predictions.values()]) <= 0.15


def test_images_of_two_organs_are_flagged(model, cases):
    liver, thyroid = (next(c for c in cases if c.organ == o) for o in ("liver", "thyroid"))
    assert "mixed_organs" in codes(model.generate([liver.images[0], thyroid.images[0]]))


def test_a_bundle_works_alone_and_without_its_reports(
    cli, trained_run, cases, predictions, tmp_path
):
    cli("export-model", tmp_path / "bare", "--no-reports", "--run", trained_run)
    assert not (tmp_path / "bare/bank").exists()
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "no-hub")}
    arguments = ("generate", *cases[0].images, "--model", "bare")
    draft = cli.json(*arguments, cwd=tmp_path, env=offline)
    assert (draft["report"], draft["warnings"]) == (predictions[cases[0].id]["report"], [])
    assert "fill in" in draft["note"]
    with pytest.raises(curdnet_cli.CurdnetError, match="no case bank"):
        curdnet_cli.load(tmp_path / "bare").retrieve(cases[0].images)


def test_a_tables_organ_side_and_history_are_used(cli, trained_run, unlabelled, tmp_path):
    images = ",".join(unlabelled.images)
    rows = [f"1,{images},US BREAST LIMITED LEFT,Pain.", f"2,{images},Thyroid,"]
    header = "id,image1,image2,Procedure Description,history"
    (tmp_path / "new.csv").write_text("\n".join([header, *rows]))
    breast, thyroid = cli.json("generate", tmp_path / "new.csv", "--run", trained_run)["drafts"]
    assert (breast["organ"], breast["lesions"][0]["side"]) == ("mammary", "left")
    assert "Pain." in breast["report"] and "Pain." not in thyroid["report"]
    assert thyroid["organ"] == "thyroid"
    assert "other_organ" in [warning["code"] for warning in thyroid["warnings"]]


def test_a_table_of_cases_is_drafted_as_a_batch(cli, trained_run, cases, predictions, tmp_path):
    ids = ["007", "=1+1"]
    rows = [f"{name},{','.join(case.images)}" for name, case in zip(ids, cases, strict=False)]
    (tmp_path / "new.csv").write_text("\n".join(["id,image1,image2", *rows]))
    cli("generate", tmp_path / "new.csv", "--output", tmp_path / "out.csv", "--run", trained_run)
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        written = list(csv.DictReader(file))
    assert [row["draft"] for row in written] == [predictions[c.id]["report"] for c in cases[:2]]
    assert written[0]["id"] == "007"
    assert not written[1]["id"].startswith("=")


def test_another_site_is_warned_of_cases_the_model_has_seen(
    cli, trained_run, simulated_table, tmp_path
):
    cli("index-dataset", simulated_table, "--seed", "5", "--run", tmp_path)
    done = cli(
        "generate", "--split", "val", "--model", trained_run / "model", "--run", tmp_path, "--json"
    )
    trained = {case.id for case in read_dataset(Run(trained_run)).split("train")}
    expected = trained & {case.id for case in read_dataset(Run(tmp_path)).split("val")}
    assert set(json.loads(done.stdout)["trained_on"]) == expected != set()
    assert f"trained on images of {len(expected)} val cases" in done.stderr


def test_retrieval_by_images_and_by_text(cli, model, trained_run, cases):
    by_image = [model.retrieve(case.images, k=1)[0].report == case.masked for case in cases[::3]]
    by_text = [
        model.retrieve(text=case.report, k=1)[0].report == case.masked for case in cases[::3]
    ]
    assert np.mean(by_image) >= 0.7
    assert np.mean(by_text) >= 0.7
    results = cli.json("retrieve", *cases[0].images, "--k", "3", "--run", trained_run)["results"]
    assert [r["id"] for r in results] == [c.id for c in model.retrieve(cases[0].images, k=3)]
    assert results[0]["score"] >= results[1]["score"] >= results[2]["score"]


def test_mistakes_name_their_cause(cli, model, tmp_path):
    assert "Run `curdnet train` first" in cli.error("generate", "a.png", "--run", tmp_path / "none")
    assert not (tmp_path / "none").exists()
    assert "--split" in cli.error("generate")
    (tmp_path / "broken.png").write_bytes(b"\x89PNG\r\n\x1a\n and no more")
    for name in ("broken.png", "missing.png"):
        with pytest.raises(curdnet_cli.CurdnetError, match=name):
            model.generate([tmp_path / name])
