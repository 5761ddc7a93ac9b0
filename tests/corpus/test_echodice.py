from collections import Counter
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from curdnet_cli.corpus.echodice import STRATEGIES, EchoDice
from curdnet_cli.errors import CurdnetError

GROUPS = ["mammary"] * 100 + ["thyroid"] * 47 + ["liver"] * 13


@st.composite
def samplers(draw, strategies=STRATEGIES):
    sizes = draw(st.lists(st.integers(1, 30), min_size=1, max_size=5))
    groups = draw(st.permutations([f"g{i}" for i, size in enumerate(sizes) for _ in range(size)]))
    k = draw(st.integers(1, len(sizes)))
    return groups, {
        "strategy": draw(st.sampled_from(strategies)),
        "batch_size": k * draw(st.integers(1, 8)),
        "k": k,
        "seed": draw(st.integers(-5, 2**40)),
    }


@given(samplers(), st.permutations([0, 1, 2, 7, 40, 300]))
def test_a_batch_depends_on_seed_and_step_alone(sampler, steps):
    groups, options = sampler
    dice = EchoDice(groups, **options)
    for step in steps:
        assert dice.batch(step) == EchoDice(groups, **options).batch(step)
        assert len(dice.batch(step)) == options["batch_size"]


@given(samplers(["echodice", "echodice-down", "random"]))
def test_groups_are_equal_and_dealt_in_laps_with_no_needless_repeat(sampler):
    groups, options = sampler
    dice = EchoDice(groups, **options)
    if dice.strategy == "random":
        groups = ["all"] * len(groups)
    sizes = Counter(groups)
    if dice.strategy == "echodice-down":
        sizes = dict.fromkeys(sizes, min(sizes.values()))
    k = dice.k or 1
    share = dice.batch_size // k
    dealt = {group: [] for group in sizes}
    for step in range(40):
        batch = dice.batch(step)
        counts = Counter(groups[case] for case in batch)
        assert list(counts.values()) == [share] * k
        for group in counts:
            hand = [case for case in batch if groups[case] == group]
            assert len(set(hand)) == min(share, sizes[group])
            dealt[group] += hand
    for group, cases in dealt.items():
        assert len(set(cases)) == min(len(cases), sizes[group])
        for start in range(0, len(cases), sizes[group]):
            lap = cases[start : start + sizes[group]]
            assert len(set(lap)) == len(lap)


def test_the_die_is_fair():
    dice = EchoDice(GROUPS, batch_size=2, k=2)
    pairs = Counter(tuple(sorted(GROUPS[i] for i in dice.batch(step))) for step in range(3000))
    assert set(pairs) == set(combinations(sorted(set(GROUPS)), 2))
    assert all(900 < count < 1100 for count in pairs.values())


def test_the_mild_die_goes_by_square_roots_and_still_deals_in_laps():
    groups = ["common"] * 90 + ["rare"] * 10
    dice = EchoDice(groups, strategy="echodice-mild", batch_size=7)
    drawn = Counter(case for step in range(1000) for case in dice.batch(step))
    rare = [drawn[case] for case in range(90, 100)]
    assert sum(rare) / drawn.total() == pytest.approx(1 / 4, abs=0.02)
    assert max(rare) - min(rare) <= 1


def test_seeds_and_laps_differ():
    dice = EchoDice(GROUPS, strategy="random", batch_size=16)
    assert dice.batch(0) != EchoDice(GROUPS, strategy="random", batch_size=16, seed=1).batch(0)
    assert set(dice.batch(0)) != set(dice.batch(dice.steps_per_epoch))


@pytest.mark.parametrize(
    ("strategy", "steps"), [("echodice", 6), ("echodice-down", 2), ("random", 6)]
)
def test_steps_per_epoch(strategy, steps):
    assert EchoDice(GROUPS, strategy=strategy, batch_size=30).steps_per_epoch == steps


@pytest.mark.parametrize(("batch_size", "k"), [(30, 3), (32, 2), (7, 1), (1, 1)])
def test_default_k_is_the_largest_that_fits(batch_size, k):
    assert EchoDice(GROUPS, batch_size=batch_size).k == k


def test_shards_stay_mixed():
    dice = EchoDice(GROUPS, batch_size=30)
    batches = [[GROUPS[i] for i in dice.batch(step)] for step in range(100)]
    assert all(set(Counter(batch[:15]).values()) == {5} for batch in batches)
    strided = Counter(group for batch in batches for group in batch[::3])
    assert all(280 < strided[group] < 390 for group in set(GROUPS))


@pytest.mark.parametrize(
    ("groups", "options", "message"),
    [
        (GROUPS, {"batch_size": 32, "k": 3}, "32 is not divisible by k = 3.*33.*1 or 2"),
        (GROUPS, {"batch_size": 32, "k": 4}, r"k is 4.*3 \(liver, mammary, thyroid\)"),
        (GROUPS, {"k": 0}, "k is 0"),
        (GROUPS, {"batch_size": 0}, "at least 1"),
        (GROUPS, {"strategy": "dice"}, "no sampler 'dice'"),
        ([], {}, "no training cases"),
    ],
)
def test_mistakes_are_named(groups, options, message):
    with pytest.raises(CurdnetError, match=message):
        EchoDice(groups, **options)
