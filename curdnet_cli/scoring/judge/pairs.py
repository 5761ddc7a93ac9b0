"""The pairs to judge, and the scores of their verdicts: equations 9 and 10."""

import random
from collections.abc import Mapping, Sequence
from typing import Any

from curdnet_cli.corpus.cases import Case

STATES = ("trained", "untrained")
_DEPTHS = (1, 3, 5, 10, 20, 50)
_ENDS = ("top", "bottom")

Candidates = dict[str, dict[str, list[str]]]
"""For each query's id, the ids in each of its sets, such as "trained top" and "random"."""


def choose_candidates(
    ranking: Mapping[str, Any], queries: Sequence[Case], cases: Sequence[Case], k: int
) -> Candidates:
    candidates: Candidates = {}
    for query in queries:
        # Seeded by the query, so that a larger --k or --limit reuses the cached verdicts.
        dice = random.Random(query.id)
        candidates[query.id] = {"random": [dice.choice(cases).id for _ in range(k)]}
    for state in STATES:
        for row in ranking[state]["queries"]:
            for end in _ENDS if row["id"] in candidates else ():
                candidates[row["id"]][f"{state} {end}"] = [found["id"] for found in row[end][:k]]
    return candidates


def relevant_shares(
    queries: Sequence[Case],
    candidates: Candidates,
    verdicts: Mapping[tuple[str, str], bool | None],
    k: int,
) -> dict[str, Any]:
    def share(name: str, depth: int) -> float | None:
        answers = [verdicts[q.id, c] for q in queries for c in candidates[q.id][name][:depth]]
        read = [answer for answer in answers if answer is not None]
        return sum(read) / len(read) if read else None

    scores: dict[str, Any] = {"queries": len(queries)}
    for state in STATES:
        by_k = {
            str(depth): {end: share(f"{state} {end}", depth) for end in _ENDS}
            for depth in (*(depth for depth in _DEPTHS if depth < k), k)
        }
        scores[state] = by_k[str(k)] | {"by_k": by_k}
    return scores | {"random": share("random", k)}
