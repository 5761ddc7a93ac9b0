"""Against pycocoevalcap's and scikit-learn's scores for the benchmark's test split."""

import json
import shutil
from dataclasses import replace

import pytest

from curdnet_cli.scoring import published
from tests.scored_runs import benchmark_dataset, indexed_run, score_drafts


@pytest.fixture(scope="module")
def dataset(shared):
    return benchmark_dataset(shared)


@pytest.fixture(scope="module")
def golden(shared):
    return json.loads((shared / "golden" / "scores.json").read_text())["organs"]


@pytest.fixture(scope="module")
def organs(cli, shared, dataset, tmp_path_factory):
    run = indexed_run(tmp_path_factory.mktemp("benchmark"), dataset)
    predictions = shared / "golden" / "predictions.jsonl"
    command = ["report-metrics", "--run", run.root, "--predictions", predictions, "--no-meteor"]
    return cli.json(*command)["organs"]


def test_every_score_but_meteor(organs, golden):
    assert organs.keys() == golden.keys()
    for organ, expected in golden.items():
        ours = {name: organs[organ][name] for name in expected}
        assert ours == pytest.approx(expected | {"meteor": None}, abs=1e-4)


@pytest.mark.skipif(not shutil.which("java"), reason="METEOR needs Java")
def test_meteor(shared, dataset, golden):
    lines = (shared / "golden" / "predictions.jsonl").read_text("utf-8").splitlines()
    drafts = {row["id"]: row["report"] for row in map(json.loads, lines)}
    for organ, scores in score_drafts(dataset, "test", drafts, meteor=True).items():
        assert scores["meteor"] == pytest.approx(golden[organ]["meteor"], abs=1e-4)
        assert (
            scores["intervals"]["meteor"][0] < scores["meteor"] < scores["intervals"]["meteor"][1]
        )


def test_controls(organs):
    novel = [round(s["controls"]["novel"]["cases"] / s["cases"], 2) for s in organs.values()]
    assert novel == [0.49, 0.80, 0.45]
    blind = organs["liver"]["controls"]["blind"]
    assert [blind["bleu4"], blind["ce_f1_micro"]] == pytest.approx([0.767, 0.946], abs=1e-3)


def test_the_best_published_figures(organs):
    best = [scores["best_published"] for scores in organs.values()]
    assert [each["bleu4"]["value"] for each in best] == [0.640, 0.568, 0.814]
    assert [each["rouge_l"]["value"] for each in best] == [0.758, 0.726, 0.875]
    assert best[1]["bleu4"]["systems"] == ["SGF", "CURDNet"]
    assert not best[1]["bleu4"]["inside_interval"]
    inside = published.against_best("liver", {"bleu4": 0.81, "intervals": {"bleu4": [0.8, 0.82]}})
    assert inside["bleu4"]["inside_interval"]


def test_only_the_whole_official_split_is_official(dataset):
    cases = [case for case in dataset.split("test") if case.organ == "liver"]

    def official(cases):
        return published.is_official_test("liver", [(case.id, case.report) for case in cases])

    assert official(cases[::-1])
    assert not official(cases[1:])
    assert not official([replace(cases[0], report="正常。"), *cases[1:]])
