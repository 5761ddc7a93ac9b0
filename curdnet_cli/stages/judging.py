"""The `judge` stage: `judge/`, a ranking's pairs as a judge scores them."""

from dataclasses import asdict
from functools import partial
from typing import Any

from curdnet_cli.errors import Notice
from curdnet_cli.progress import SILENT, Progress
from curdnet_cli.run import directory
from curdnet_cli.run.dataset import read_dataset
from curdnet_cli.run.directory import DATASET, TRAINING, Run
from curdnet_cli.run.embeddings import embedded_cases
from curdnet_cli.run.lexicon import run_lexicon
from curdnet_cli.scoring.judge.builtin import FindingsJudge
from curdnet_cli.scoring.judge.chat import Endpoint
from curdnet_cli.scoring.judge.control_pairs import ask_controls, describe_controls
from curdnet_cli.scoring.judge.llm import ReportJudger
from curdnet_cli.scoring.judge.options import JudgeOptions
from curdnet_cli.scoring.judge.pairs import choose_candidates, relevant_shares
from curdnet_cli.stages.retrieval import check_request, current_ranking
from curdnet_cli.storage import files

FORMAT_VERSION = 1


def judge_split(run: Run, options: JudgeOptions, progress: Progress = SILENT) -> dict[str, Any]:
    """Judge the split's ranking, made first if need be. docs/judge.md describes the result."""
    check_request(options.split, options.direction, options.k)
    judger = ReportJudger(options, progress) if options.endpoint is not None else None
    warnings: list[dict[str, str]] = []

    def warn(code: str, message: str) -> None:
        warnings.append(asdict(Notice(code, message)))
        progress.warn(message)

    with run.working():
        ranking = current_ranking(run, options.split, options.direction, options.k)
        dataset = read_dataset(run)
        cases = embedded_cases(run, dataset, options.split)
        cases.sort(key=lambda case: files.digest(["query", case.id]))
        k = min(options.k, max(1, len(cases) // 2))
        if k < options.k:
            warn("k_reduced", f"K is {k}: with {len(cases)} cases, top and bottom would overlap.")
        queries = cases[: options.limit]
        candidates = choose_candidates(ranking, queries, cases, k)
        pairs = [(q, c) for q, sets in candidates.items() for ids in sets.values() for c in ids]

        if judger is None:
            builtin = FindingsJudge(dataset, cases, options.lexicon or run_lexicon(run))
            if builtin.unread:
                warn(
                    "no_lexicon",
                    f"No findings lexicon covers {', '.join(builtin.unread)}, so only identical "
                    "reports count as relevant there. Give --lexicon, or --endpoint and --llm.",
                )
            controls, answers = None, builtin.judge(pairs)
        else:
            _announce(judger, progress)
            controls = ask_controls(judger, dataset, cases)
            if not controls["passed"]:
                warn(
                    "controls_failed",
                    f"The judge failed its control pairs: {describe_controls(controls)}. "
                    "Do not rely on its scores. Use a stronger model, or another --prompt.",
                )
            text = {case.id: dataset.reference(case) for case in cases}
            answers = judger.judge([(text[a], text[b]) for a, b in pairs], "Pairs")
        if unreadable := answers.count(None):
            warn(
                "unreadable_answers",
                f"The answers for {unreadable} of {len(pairs)} pairs were refused or could not be "
                "read, and the scores leave them out. --retry-unreadable asks for them again.",
            )

        verdicts = dict(zip(pairs, answers, strict=True))
        organs = {o: [q for q in queries if q.organ == o] for o in dataset.organs}
        scores = partial(relevant_shares, candidates=candidates, verdicts=verdicts, k=k)
        document = {
            "format_version": FORMAT_VERSION,
            "split": options.split,
            "direction": options.direction,
            **_about(judger, options),
            "k": k,
            **scores(queries),
            "organs": {o: scores(qs) for o, qs in organs.items() if qs},
            "pairs": {"total": len(pairs), "unreadable": unreadable},
            "controls": controls,
            "warnings": warnings,
        }
        artifact = directory.verdicts(options.split, options.direction)
        settings = _settings(run, options)
        # The ranking is no input: it follows from these two, and `retrieve` may change its depth.
        with run.publish(artifact, settings=settings, inputs=[DATASET, TRAINING]) as path:
            files.write_json(path, document)
    return document


def is_judged(run: Run, options: JudgeOptions) -> bool:
    """Whether `judge_split` would only store again what is stored."""
    artifact = directory.verdicts(options.split, options.direction)
    return not options.retry_unreadable and run.is_current(artifact, _settings(run, options))


def read_verdicts(run: Run, split: str, direction: str) -> dict[str, Any]:
    artifact = directory.verdicts(split, direction)
    run.require(artifact)
    document = files.read_json(run.path(artifact))
    files.check_version(document.get("format_version"), FORMAT_VERSION, run.path(artifact))
    return document


def _settings(run: Run, options: JudgeOptions) -> dict[str, Any]:
    settings: dict[str, Any] = {"k": options.k, "limit": options.limit, "llm": options.llm}
    if options.llm:
        endpoint = str(Endpoint.parse(options.endpoint or ""))
        return settings | {"prompt": files.digest(options.instructions()), "endpoint": endpoint}
    lexicon = options.lexicon or run_lexicon(run)
    return settings | {"lexicon": lexicon and files.file_digest(lexicon)}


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
