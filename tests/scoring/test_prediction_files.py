import json

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from curdnet_cli.corpus.cases import Dataset
from curdnet_cli.errors import CurdnetError
from curdnet_cli.scoring.prediction_files import read_predictions
from curdnet_cli.storage.spreadsheet import write_csv
from tests.scored_runs import DRAFTS, NORMAL, breast_dataset, case, score_drafts

EXPECTED = {"007": "肝脏正常，未见结节。", "12": "", "13": "胆囊正常。"}
DATASET = Dataset(tuple(case(id, "正常。") for id in EXPECTED), "zh")
FRAME = pd.DataFrame({"id": [7, 12, 13], "report": [EXPECTED["007"], None, EXPECTED["13"]]})
SAVED = {
    "lines.jsonl": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "records.json": lambda path: FRAME.to_json(path, orient="records"),
    "columns.json": FRAME.to_json,
    "by_id.json": FRAME.set_index("id")["report"].to_json,
    "nested.json": lambda path: FRAME.set_index("id").to_json(path, orient="index"),
    "lists.json": lambda path: path.write_text(json.dumps({k: [v] for k, v in EXPECTED.items()})),
    "coco.json": lambda p: FRAME.set_axis(["image_id", "caption"], axis=1).to_json(
        p, orient="records"
    ),
    "indexed.csv": FRAME.to_csv,
    "floats.csv": lambda path: FRAME.astype({"id": float}).to_csv(path, index=False),
    "semicolons.csv": lambda path: FRAME.to_csv(path, sep=";", encoding="utf-8-sig"),
    "unicode.txt": lambda path: FRAME.to_csv(path, sep="\t", encoding="utf-16"),
    "with_truth.csv": lambda p: (
        FRAME.set_axis(["UID", "Pred"], axis=1).assign(report="x").to_csv(p)
    ),
    "titled.xlsx": lambda path: FRAME.to_excel(path, startrow=3),
    "words.csv": lambda p: FRAME.assign(
        report=["肝脏 正常 ， 未见 结节 。", "", "胆囊 正常 。"]
    ).to_csv(p),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_same_drafts(name, tmp_path):
    SAVED[name](tmp_path / name)
    assert read_predictions(tmp_path / name, DATASET).drafts == EXPECTED


@given(st.lists(st.text("=+\"',;a肝\n", max_size=8), min_size=3, max_size=3))
def test_drafts_come_back_from_our_own_csv(tmp_path_factory, drafts):
    path = tmp_path_factory.mktemp("csv") / "cases.csv"
    write_csv(path, ["id", "draft"], zip(EXPECTED, drafts, strict=True))
    assert list(read_predictions(path, breast_dataset()).drafts.values()) == drafts


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "id,report\n007,a\n7,b\n12,c\n", "Repeated ids: 007."),
        ("a.json", '{"12": "a", "12": "a"}', "Repeated ids: 12."),
        ("a.csv", "id,report\n12,a\n,b\n", "Rows with no id: row 3"),
        ("a.csv", "id,score\n12,a\n", "No column reads as the report"),
        ("a.csv", "id,pred,draft\n12,a,b\n", "Several columns read as the report"),
        ("a.csv", "id,report\n", "no predictions"),
        ("a.csv", "id,report\n12,a,b\n", "has 3 cells"),
        ("a.jsonl", '{"id": 12, "report": "a"}\n{"id": 13, "rep', "line 2"),
        ("a.jsonl", '{"id": 12, "report": "a"}\n{"id": 13, "report": "\\ud83d"}', "Unicode"),
        pytest.param("a.csv", "id,report\n12," + "a" * 20_001, "limit of 20,000", id="long"),
        pytest.param("a.json", "[" * 100_000, "nested", id="deep"),
    ],
)
def test_a_fault_is_named(name, content, message, tmp_path):
    (tmp_path / name).write_text(content)
    with pytest.raises(CurdnetError, match=message):
        read_predictions(tmp_path / name, DATASET)


def test_a_number_that_fits_two_ids_is_not_guessed(tmp_path):
    (tmp_path / "a.csv").write_text("id,report\n7,a\n")
    dataset = Dataset((case("07", NORMAL), case("007", NORMAL)), "en")
    with pytest.raises(CurdnetError, match=r"Unknown ids.*: 7\."):
        score_drafts(dataset, "test", read_predictions(tmp_path / "a.csv", dataset).drafts)


def test_all_wrong_ids_are_named_at_once():
    drafts = {id: draft for id, draft in DRAFTS.items() if id != "002"} | {"x9": "", "v1": ""}
    with pytest.raises(CurdnetError, match=r"(?s)Missing ids: 002\..*: x9\..*v1.*--split val"):
        score_drafts(breast_dataset(), "test", drafts)
