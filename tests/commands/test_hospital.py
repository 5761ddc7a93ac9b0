"""From a reporting system's export to drafts, with a crash on the way."""

import csv
import json

from PIL import Image

from tests.conftest import kill_when, write_config
from tests.dicom_files import write_dicom

ORGANS = {"Mammary": "乳腺", "Thyroid": "甲状腺", "Liver": "肝脏"}


def export(benchmark, folder, per_organ):
    """A GB18030 table with accession numbers only, and a tree of DICOM files with no suffix."""
    rows = [["超声检查导出"], [], ["检查号", "检查部位", "超声所见"]]
    for organ, name in ORGANS.items():
        cases = json.loads((benchmark / f"new_{organ}2.json").read_text("utf-8-sig"))["train"]
        for case in cases[:per_organ]:
            accession = f"00{case['uid']}"
            rows.append([accession, name, case["finding"].replace("_2DS_", "1.2×0.8cm")])
            for number, image in enumerate(case["image_path"]):
                write_dicom(
                    folder / f"pacs/{len(rows)}/IM{number}",
                    Image.open(benchmark / f"{organ}_report" / image),
                    AccessionNumber=accession,
                    PatientID=f"PRIVATE{case['uid']}",
                    PatientName="PRIVATE^TAG",
                )
    with (folder / "导出.csv").open("w", encoding="gb18030", newline="") as file:
        csv.writer(file).writerows(rows)
    return folder / "导出.csv"


def test_a_chinese_export_with_dicom_files_reaches_drafts(cli, shared, tmp_path):
    table, run = export(shared / "data/usreport", tmp_path, 20), tmp_path / "run"
    cli("index-dataset", table, "--images", tmp_path / "pacs", "--run", run)
    config = write_config(
        tmp_path / "c.json", epochs=2, epoch_steps=12, checkpoint_seconds=0.2, finder_views=64
    )
    checkpoint = run / "checkpoints/state.safetensors"
    kill_when(("train", "--config", config, "--run", run), checkpoint.exists)
    assert "Resuming from step" in cli("train", "--resume", "--run", run).stderr
    cli("generate", "--split", "test", "--run", run)

    drafts = list(map(json.loads, (run / "predictions/test.jsonl").read_text("utf-8").splitlines()))
    assert len(drafts) == 12
    assert all(d["id"].startswith("00") and d["report"].endswith("。") for d in drafts)
    assert not any("1.2" in draft["report"] for draft in drafts)
    assert not any(b"PRIVATE" in path.read_bytes() for path in run.rglob("*") if path.is_file())
