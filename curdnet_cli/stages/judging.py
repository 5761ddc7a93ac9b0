"""Choose the pairs, have them judged, and score the verdicts by equations 9 and 10."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from itertools import combinations
from typing import Any

from curdnet_cli.corpus.cases import Case, Dataset
from curdnet_cli.errors import Notice
from curdnet_cli.progress import SILENT, Progress
from curdnet_cli.run import directory
from curdnet_cli.run.dataset import read_dataset
from curdnet_cli.run.directory import DATASET, TRAINING, Run
from curdnet_cli.run.embeddings import embedded_cases
from curdnet_cli.scoring.judge.builtin import FindingsJudge
from curdnet_cli.scoring.judge.llm import ReportJudger, Verdict
from curdnet_cli.scoring.judge.options import JudgeOptions
from curdnet_cli.stages.retrieval import STATES, check_request, current_ranking
from curdnet_cli.storage import files

FORMAT_VERSION = 1
CONTROL_PAIRS = 10
CONTROL_PASS_MARK = 0.9

_DEPTHS = (1, 3, 5, 10, 20, 50)
_ENDS = ("top", "bottom")

Candidates = dict[str, dict[str, list[str]]]
"""For each query's id, the ids in each of its sets, such as "trained top" and "random"."""


def judge_split(run: Run, options: JudgeOptions, progress: Progress = SILENT) -> dict[str, Any]:
    """Judge the split's ranking, made first if need be. The package's docstring has the result."""
    check_request(options.split, options.direction, options.k)
    judger = ReportJudger(options, progress) if options.endpoint is not None else None
    run.require(DATASET)
    warnings: list[dict[str, str]] = []

    def warn(code: str, message: str) -> None:
        warnings.append(asdict(Notice(code, message)))
        progress.warn(message)

    with run.lock():
        ranking = current_ranking(run, options.split, options.direction, options.k)
        dataset = read_dataset(run)
        cases = embedded_cases(run, dataset, options.split)
        cases.sort(key=lambda case: files.digest(["query", case.id]))
        k = min(options.k, max(1, len(cases) // 2))
        if k < options.k:
            warn("k_reduced", f"K is {k}: with {len(cases)} cases, top and bottom would overlap.")
        queries = cases[: options.limit]
        candidates = _candidates(ranking, queries, cases, k)
        pairs = [(q, c) for q, sets in candidates.items() for ids in sets.values() for c in ids]

        if judger is None:
            builtin = FindingsJudge(dataset, cases, options.lexicon)
            if builtin.unread:
                warn(
                    "no_lexicon",
                    f"No findings lexicon covers {', '.join(builtin.unread)}, so only identical "
                    "reports count as relevant there. Give --lexicon, or --endpoint and --llm.",
                )
            controls, answers = None, builtin.judge(pairs)
        else:
            _announce(judger, progress)
            controls = _controls(judger, dataset, cases)
            if not controls["passed"]:
                warn("controls_failed", _failure(controls))
            text = {case.id: dataset.reference(case) for case in cases}
            answers = judger.judge([(text[a], text[b]) for a, b in pairs], "Pairs")
        if unreadable := answers.count(None):
            warn(
                "unreadable_answers",
                f"The answers for {unreadable} of {len(pairs)} pairs could not be read, and the "
                "scores leave them out. --retry-unreadable asks for them again.",
            )

        verdicts = dict(zip(pairs, answers, strict=True))
        organs = {o: [q for q in queries if q.organ == o] for o in dataset.organs}
        document = {
            "format_version": FORMAT_VERSION,
            "split": options.split,
            "direction": options.direction,
            **_about(judger, options),
            "k": k,
            **_scores(queries, candidates, verdicts, k),
            "organs": {o: _scores(qs, candidates, verdicts, k) for o, qs in organs.items() if qs},
            "pairs": {"total": len(pairs), "unreadable": unreadable},
            "controls": controls,
            "warnings": warnings,
        }
        artifact = directory.verdicts(options.split, options.direction)
        # The ranking is no input: it follows from these two, and `retrieve` may change its depth.
        with run.publish(artifact, settings=_settings(options), inputs=[DATASET, TRAINING]) as path:
            files.write_json(path, document)
    return document


def is_judged(run: Run, options: JudgeOptions) -> bool:
    """Whether `judge_split` would only store again what is stored."""
    artifact = directory.verdicts(options.split, options.direction)
    return not options.retry_unreadable and run.is_current(artifact, _settings(options))


def read_verdicts(run: Run, split: str, direction: str) -> dict[str, Any]:
    artifact = directory.verdicts(split, direction)
    run.require(artifact)
    document = files.read_json(run.path(artifact))
    files.check_version(document.get("format_version"), FORMAT_VERSION, run.path(artifact))
    return document


def _settings(options: JudgeOptions) -> dict[str, Any]:
    settings: dict[str, Any] = {"k": options.k, "limit": options.limit, "llm": options.llm}
    if options.llm:
        return settings | {"prompt": files.digest(options.instructions())}
    return settings | {"lexicon": options.lexicon and files.file_digest(options.lexicon)}


def _about(judger: ReportJudger | None, options: JudgeOptions) -> dict[str, Any]:
    if judger is None:
        note = (
            "The built-in judge compared organ and findings. It is no language model, and its "
            "scores are not comparable with the paper's figures."
        )
        return {"judge": "findings", "llm": None, "endpoint": None, "prompt": None, "note": note}
    return {
        "judge": "llm",
        "llm": options.llm,
        "endpoint": str(judger.endpoint),
        "prompt": judger.prompt,
        "note": f"The language model {options.llm} judged. Scores depend on it and on the prompt.",
    }


def _announce(judger: ReportJudger, progress: Progress) -> None:
    endpoint = judger.endpoint
    where = "on this machine" if endpoint.loopback else "which is not this machine"
    progress.note(f"Sending reports to {endpoint}, {where}.")
    if not endpoint.loopback and endpoint.url.scheme == "http":
        progress.warn("The endpoint is not https, so reports and key travel unencrypted.")


def _candidates(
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


def _scores(
    queries: Sequence[Case],
    candidates: Candidates,
    verdicts: Mapping[tuple[str, str], Verdict],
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


def _controls(judger: ReportJudger, dataset: Dataset, cases: Sequence[Case]) -> dict[str, Any]:
    """Ask about pairs whose answer is known, before hours go into a judge that cannot judge."""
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


def _failure(controls: Mapping[str, Any]) -> str:
    return (
        f"The judge failed its control pairs: {describe_controls(controls)}. "
        "Do not rely on its scores. Use a stronger model, or another --prompt."
    )
