"""EchoDice (section 3.1): which cases each training batch holds."""

import threading
from collections.abc import Sequence
from functools import lru_cache
from random import Random
from typing import Literal, get_args

from curdnet_cli.errors import CurdnetError

Strategy = Literal["echodice", "echodice-down", "random", "echodice-mild"]
STRATEGIES = get_args(Strategy)
DEFAULT_BATCH_SIZE = 30
DEFAULT_SEED = 0


def check_strategy(strategy: str) -> None:
    if strategy not in STRATEGIES:
        raise CurdnetError(
            f"There is no sampler '{strategy}'. Choose from {', '.join(STRATEGIES)}."
        )


class EchoDice:
    """Batches as a pure function of seed and step, so training can be resumed and sharded.

    `echodice` rolls k distinct groups uniformly and draws batch_size / k cases from each.
    `echodice-down` first cuts every group down to the size of the rarest. `random` ignores the
    groups and k, and so keeps the natural mix. `echodice-mild` lies between the two: it rolls for
    each case, with a die that is loaded by the square roots of the groups' sizes, and ignores k.
    `groups` names the group of each case.
    """

    def __init__(
        self,
        groups: Sequence[str],
        *,
        strategy: str = "echodice",
        batch_size: int = DEFAULT_BATCH_SIZE,
        k: int | None = None,
        seed: int = DEFAULT_SEED,
    ) -> None:
        check_strategy(strategy)
        if not len(groups):
            raise CurdnetError("There are no training cases to draw batches from.")
        if batch_size < 1:
            raise CurdnetError(f"The batch size must be at least 1, not {batch_size}.")
        self.strategy, self.batch_size, self.seed = strategy, batch_size, seed

        pools: dict[str, list[int]] = {}
        for index, group in enumerate(groups):
            pools.setdefault("" if strategy == "random" else group, []).append(index)
        names = sorted(pools)
        by_case = strategy in ("random", "echodice-mild")
        self.k = None if by_case else _choose_k(k, batch_size, names)
        # Each use of chance has a stream of its own, so none depends on what was drawn before.
        if strategy == "echodice-down":
            rarest, cut = min(map(len, pools.values())), Random(f"{seed} cut")
            pools = {name: cut.sample(pools[name], rarest) for name in names}

        self.steps_per_epoch = -(-sum(map(len, pools.values())) // batch_size)
        share = 1 if strategy == "echodice-mild" else batch_size // (self.k or 1)
        self._loads = [len(pools[name]) ** 0.5 for name in names]
        self._decks = [_Deck(pools[name], share, f"{seed} deck {name}") for name in names]
        self._die = Random(f"{seed} die")
        self._turns = [0] * len(names)
        self._rolls: list[list[tuple[int, int]]] = []  # for each step: (group, its turn)
        self._lock = threading.Lock()

    def batch(self, step: int) -> list[int]:
        """The indices of the cases in batch `step`, which counts from 0 through all epochs."""
        with self._lock:
            while len(self._rolls) <= step:
                self._roll()
        hands = [self._decks[group].hand(turn) for group, turn in self._rolls[step]]
        # Every k cases in a row hold each group once, which keeps contiguous shards balanced.
        # Shuffling within those rounds keeps a strided shard from always meeting the same group.
        order = Random(f"{self.seed} order {step}")
        rounds = zip(*hands, strict=True)
        return [case for cases in rounds for case in order.sample(cases, len(cases))]

    def _roll(self) -> None:
        faces = range(len(self._decks))
        if self.strategy == "echodice-mild":
            rolled = self._die.choices(faces, self._loads, k=self.batch_size)
        else:
            rolled = self._die.sample(faces, self.k or 1)
        turns = []
        for group in rolled:
            turns.append((group, self._turns[group]))
            self._turns[group] += 1
        self._rolls.append(turns)


class _Deck:
    """Deals one group's cases in laps: every case once, then a new shuffle.

    A hand repeats a case only if the group is smaller than the hand.
    """

    def __init__(self, cases: list[int], hand_size: int, seed: str) -> None:
        self._cases, self._hand_size, self._seed = cases, hand_size, seed
        self._lap = lru_cache(maxsize=2)(self._order)

    def hand(self, turn: int) -> list[int]:
        size = len(self._cases)
        lap, start = divmod(turn * self._hand_size, size)
        places = range(start, start + self._hand_size)
        if size < 2 * self._hand_size:
            # Too few to shuffle again without a repeat in some hand, so one order goes round.
            return [self._lap(0)[place % size] for place in places]
        return [self._lap(lap + place // size)[place % size] for place in places]

    def _shuffle(self, lap: int) -> list[int]:
        return Random(f"{self._seed} {lap}").sample(self._cases, len(self._cases))

    def _order(self, lap: int) -> list[int]:
        """A lap's shuffle, mended so that a hand which began in the lap before has no repeat.

        Only the first hand's worth of cases moves. The lap's end is as shuffled, so the next lap
        can be worked out without this one.
        """
        order = self._shuffle(lap)
        if held := lap * len(order) % self._hand_size:
            in_hand = set(self._shuffle(lap - 1)[-held:])
            order[: self._hand_size] = sorted(order[: self._hand_size], key=in_hand.__contains__)
        return order


def _choose_k(k: int | None, batch_size: int, groups: list[str]) -> int:
    fitting = [n for n in range(1, len(groups) + 1) if batch_size % n == 0]
    if k is None:
        return fitting[-1]
    if not 1 <= k <= len(groups):
        raise CurdnetError(
            f"k is {k}, but it must be from 1 to the number of groups in the training cases, "
            f"which is {len(groups)} ({', '.join(groups)})."
        )
    if k not in fitting:
        raise CurdnetError(
            f"The batch size {batch_size} is not divisible by k = {k}. Use a batch size of "
            f"{batch_size + -batch_size % k}, or a k of {' or '.join(map(str, fitting))}."
        )
    return k
