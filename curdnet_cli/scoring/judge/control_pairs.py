"""Pairs whose answer is known, asked before hours go into a judge that cannot judge."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

from curdnet_cli.corpus.cases import Case, Dataset
from curdnet_cli.scoring.judge.llm import ReportJudger

CONTROL_PAIRS = 10
CONTROL_PASS_MARK = 0.9


def ask_controls(judger: ReportJudger, dataset: Dataset, cases: Sequence[Case]) -> dict[str, Any]:
    organs: dict[str, dict[str, None]] = {}
    for case in cases:
        organs.setdefault(case.organ, {})[dataset.reference(case)] = None
    # One report of each organ in turn, so that every organ is checked.
    turns = sorted(
        (turn, organ, report)
        for organ, reports in organs.items()
        for turn, report in enumerate(list(reports)[:CONTROL_PAIRS])
    )[:CONTROL_PAIRS]
    identical = [(report, report) for _, _, report in turns]
    apart = sorted(
        (b[0] - a[0], a[2], b[2])
        for a, b in combinations(turns, 2)
        if a[1] != b[1] and a[2] != b[2]
    )
    different = [(a, b) for _, a, b in apart[:CONTROL_PAIRS]]
    answers = judger.judge(identical + different, "Control pairs")
    controls: dict[str, Any] = {
        "identical": {"pairs": len(identical), "correct": answers[: len(identical)].count(True)},
        "different_organs": {
            "pairs": len(different),
            "correct": answers[len(identical) :].count(False),
        },
    }
    passed = all(c["correct"] >= CONTROL_PASS_MARK * c["pairs"] for c in controls.values())
    return controls | {"passed": passed}


def describe_controls(controls: Mapping[str, Any]) -> str:
    same, apart = controls["identical"], controls["different_organs"]
    text = f"{same['correct']} of {same['pairs']} identical reports were judged relevant"
    if apart["pairs"]:
        text += f", and {apart['correct']} of {apart['pairs']} pairs of different organs irrelevant"
    return text
