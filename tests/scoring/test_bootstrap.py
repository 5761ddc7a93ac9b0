import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, precision_recall_fscore_support

from curdnet_cli.corpus.cases import Dataset
from curdnet_cli.scoring import clinical
from curdnet_cli.scoring.bootstrap import Tally, interval, mean_of, paired_test
from curdnet_cli.scoring.split import Split
from tests.scored_runs import DRAFTS, LEFT, NORMAL, TRUTH, breast_dataset, case, score_drafts


def tally(values):
    return Tally([mean_of("score", values)], np.arange(len(values)))


def test_the_interval_of_a_mean_is_the_textbook_one():
    values = np.random.default_rng(1).normal(size=400)
    half = 1.96 * values.std() / 20
    expected = [values.mean() - half, values.mean() + half]
    assert interval(tally(values).resampled["score"]) == pytest.approx(expected, abs=half / 8)


def test_pairing_finds_a_gain_that_the_intervals_hide():
    random = np.random.default_rng(1)
    base = random.normal(size=200)
    better = base + random.normal(0.02, 0.02, size=200)
    test = paired_test([tally(better)], [tally(base)])["score"]
    assert interval(tally(base).resampled["score"])[1] > better.mean()
    assert 0 < test["interval"][0] < test["difference"] < test["interval"][1]
    assert test["p"] < 0.01


def test_systems_that_are_as_good_seldom_differ():
    random = np.random.default_rng(1)
    ps = [
        paired_test(*([tally(values)] for values in random.normal(size=(2, 60))))["score"]["p"]
        for _ in range(100)
    ]
    assert 1 <= sum(p < 0.05 for p in ps) <= 11


def test_one_lucky_seed_is_not_a_gain():
    base = np.random.default_rng(1).normal(size=200)
    lucky = [tally(base + shift) for shift in (0.3, -0.05, -0.05)]
    steady = [tally(base + shift) for shift in (0.06, 0.07, 0.07)]
    tests = [paired_test(seeds, [tally(base)] * 3)["score"] for seeds in (lucky, steady)]
    assert [test["difference"] for test in tests] == pytest.approx([0.2 / 3] * 2)
    assert tests[0]["p"] > 0.2 and tests[1]["p"] < 0.01


def test_a_patient_is_resampled_whole():
    def width(patient_of):
        cases = [case(str(n), LEFT, patient=patient_of(n)) for n in range(80)]
        drafts = {str(n): LEFT if n < 40 else NORMAL for n in range(80)}
        scores = score_drafts(Dataset(tuple(cases), "en"), "test", drafts)["mammary"]
        low, high = scores["intervals"]["rouge_l"]
        return high - low

    assert width(lambda n: str(n // 10)) > 2.5 * width(lambda n: None)


def test_seeds_are_pooled_by_their_mean():
    split = Split(breast_dataset(), "test")
    truth, drafts = (
        split.scorer("mammary").tally(split.arrange(d)["mammary"]) for d in (TRUTH, DRAFTS)
    )
    tests = paired_test([truth, drafts], [drafts])
    assert tests["lesion/sensitivity"]["first"] == pytest.approx((1 + 2 / 3) / 2)
    assert tests["lesion/sensitivity"]["second"] == pytest.approx(2 / 3)
    same = paired_test([drafts] * 3, [drafts])["bleu4"]
    assert (same["interval"], same["p"]) == ([0, 0], 1)


@given(st.lists(st.tuples(st.text("abc", max_size=3), st.text("abc", max_size=3)), min_size=1))
def test_clinical_efficacy_equals_scikit_learn(pairs):
    drafts, references = zip(*pairs, strict=True)
    statistic = clinical.entity_statistic("abcd", drafts, references)
    scores = Tally([statistic], np.arange(len(pairs))).scores
    true, said = ([[e in text for e in "abcd"] for text in side] for side in (references, drafts))
    assert scores["ce_accuracy"] == pytest.approx(accuracy_score(true, said))
    for average in ("macro", "micro"):
        expected = precision_recall_fscore_support(true, said, average=average, zero_division=0)
        ours = [scores[f"ce_{name}_{average}"] for name in ("precision", "recall", "f1")]
        assert ours == pytest.approx(expected[:3])
