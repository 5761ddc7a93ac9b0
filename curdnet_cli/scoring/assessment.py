"""One system's drafts, beside the controls, other systems and the published figures."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from curdnet_cli.errors import CurdnetError, Notice
from curdnet_cli.progress import SILENT, Progress
from curdnet_cli.scoring import bootstrap, controls, meteor, published
from curdnet_cli.scoring.predictions import System, name_ids
from curdnet_cli.scoring.scorer import protocol
from curdnet_cli.scoring.split import Split
from curdnet_cli.storage import files

FORMAT_VERSION = 1
CONTROLS = ("blind", "shuffled", "nearest", "novel")
_COPIED_SHARE = 0.9  # the best systems repeat about half of the references word for word


def assess(
    split: Split,
    system: System,
    others: Sequence[System] = (),
    *,
    meteor_timeout: float | None,
    progress: Progress = SILENT,
) -> dict[str, Any]:
    """The document of `report-metrics --json`. With no `meteor_timeout`, METEOR is left out."""
    ours = split.arrange(system.drafts, system.name)
    theirs = {other.name: split.arrange(other.drafts, other.name) for other in others}
    for name, drafted in theirs.items():
        if not drafted.keys() & ours.keys():
            raise CurdnetError(f"{name} and {system.name} have no organ in common to compare on.")
    notices = _about_coverage(split, {system.name: ours} | theirs)
    notices += filter(None, (_about_copying(split, each) for each in (system, *others)))
    consensus = split.arrange(system.consensus.drafts) if system.consensus else {}
    nearest = split.arrange(system.nearest) if system.nearest else {}
    baselines = {organ: _baselines(split, organ, ours[organ], nearest, notices) for organ in ours}
    rivals = {organ: {n: d[organ] for n, d in theirs.items() if organ in d} for organ in ours}
    if not nearest:
        message = (
            "The Nearest control is not scored: it needs a run's own drafts, from a model that "
            "has a matcher and a case bank."
        )
        notices.append(Notice("no_nearest", message))

    aligned, meteor_status = None, "off"
    if meteor_timeout is not None:
        texts = [*ours.items(), *consensus.items()]
        texts += [(o, d) for o in ours for d in (*baselines[o].values(), *rivals[o].values())]
        pairs = (split.scorer(organ).pairs(drafts) for organ, drafts in texts)
        try:
            aligned, meteor_status = meteor.align(pairs, meteor_timeout, progress), "scored"
        except meteor.MeteorError as error:
            meteor_status = error.reason
            notices.append(Notice("no_meteor", f"{error} The other metrics are unaffected."))

    organs: dict[str, dict[str, Any]] = {}
    for organ, drafts in ours.items():
        scorer = split.scorer(organ)
        tally = scorer.tally(drafts, aligned, _probabilities(split, organ, system))
        scores = organs[organ] = scorer.summary(tally)
        scores["consensus"] = None
        if system.consensus and organ in consensus:
            probabilities = _probabilities(split, organ, system.consensus)
            beside = scorer.tally(consensus[organ], aligned, probabilities)
            scores["consensus"] = scorer.summary(beside)
        scores["controls"] = dict.fromkeys(CONTROLS) | {
            name: scorer.summary(scorer.tally(control, aligned), intervals=False)
            for name, control in baselines[organ].items()
        }
        scores["controls"]["novel"] = _novel(split, organ, drafts, aligned)
        scores["comparisons"] = {
            name: bootstrap.paired_test([tally], [scorer.tally(rival, aligned)])
            for name, rival in rivals[organ].items()
        }
        ids = [case.id for case in split.organs[organ]]
        official = published.is_official_test(organ, zip(ids, scorer.references, strict=True))
        scores["published"] = published.published_rows(organ) if official else []
        scores["best_published"] = published.against_best(organ, scores) if official else {}
    notices += _about_scores(split, organs)
    return {
        "format_version": FORMAT_VERSION,
        "system": system.name,
        "drafts": asdict(system.origin),
        "split": split.name,
        "language": split.dataset.language,
        "organs": organs,
        "meteor_status": meteor_status,
        "signature": _signature(split, system, list(organs), aligned is not None),
        "warnings": [asdict(notice) for notice in notices],
    }


def _probabilities(split: Split, organ: str, system: System) -> list[float]:
    return [system.lesion_probabilities.get(case.id, math.nan) for case in split.organs[organ]]


def _baselines(
    split: Split,
    organ: str,
    drafts: list[str],
    nearest: Mapping[str, list[str]],
    notices: list[Notice],
) -> dict[str, list[str]]:
    """The drafts of the controls that can be had."""
    dataset, found = split.dataset, {}
    if training := [dataset.reference(c) for c in dataset.split("train") if c.organ == organ]:
        found["blind"] = [controls.blind_report(training, split.reading.words)] * len(drafts)
    else:
        notices.append(Notice("no_blind", f"{organ} has no training reports for a Blind control."))
    if len(drafts) > 1:
        found["shuffled"] = controls.shuffled(drafts)
    if organ in nearest:
        found["nearest"] = nearest[organ]
    return found


def _novel(
    split: Split, organ: str, drafts: list[str], aligned: Mapping[meteor.Pair, list[float]] | None
) -> dict[str, Any] | None:
    dataset, cases = split.dataset, split.organs[organ]
    seen = {dataset.reference(case) for case in dataset.split("train")}
    places = [place for place, case in enumerate(cases) if dataset.reference(case) not in seen]
    if not places:
        return None
    scorer = split.scorer_of([cases[place] for place in places])
    return scorer.summary(scorer.tally([drafts[place] for place in places], aligned))


def _about_coverage(split: Split, systems: Mapping[str, Mapping[str, list[str]]]) -> list[Notice]:
    notices = []
    for name, drafts in systems.items():
        empty: list[str] = []
        for organ, cases in split.organs.items():
            if organ in drafts:
                empty += (c.id for c, d in zip(cases, drafts[organ], strict=True) if not d.strip())
            else:
                ids = name_ids([case.id for case in cases])
                message = f"{name} has no draft of any {organ} case, so it is not scored: {ids}."
                notices.append(Notice("organ_without_drafts", message))
        if empty:
            message = f"{name} has empty drafts, and they are scored as such: {name_ids(empty)}."
            notices.append(Notice("empty_drafts", message))
    return notices


def _about_copying(split: Split, system: System) -> Notice | None:
    """A file often holds the truth beside the drafts, and the wrong column scores perfectly."""
    if system.origin.column is None:
        return None
    cases = [case for case in split.dataset.split(split.name) if case.id in system.drafts]
    copied = sum(
        "".join(system.drafts[case.id].split())
        in ("".join(text.split()) for text in (case.report, case.masked))
        for case in cases
    )
    if copied < _COPIED_SHARE * len(cases):
        return None
    message = (
        f"{copied} of the {len(cases)} drafts in the column '{system.origin.column}' of "
        f"{system.name} are the reference reports themselves. If the drafts are in another "
        "column, name it with --column report=NAME."
    )
    return Notice("drafts_are_references", message)


def _about_scores(split: Split, organs: Mapping[str, Mapping[str, Any]]) -> list[Notice]:
    notices = []
    if unread := ", ".join(organ for organ, scores in organs.items() if not scores["findings"]):
        message = (
            f"Findings are not scored for {unread}: no lexicon covers that in the reports' "
            f"language ({split.dataset.language}). Give one with --lexicon FILE."
        )
        notices.append(Notice("no_lexicon", message))
    quoted = any(scores["published"] for scores in organs.values())
    if quoted and split.segmenter.signature != published.OFFICIAL_WORDS:
        message = (
            "These are the official test cases, but words were cut without the benchmark's own "
            "key_technical_words.txt, so the text metrics differ from the published protocol. "
            "Index the benchmark's folder as it is distributed."
        )
        notices.append(Notice("other_dictionary", message))
    return notices


def _signature(split: Split, system: System, organs: Sequence[str], with_meteor: bool) -> str:
    cases = [case for organ in organs for case in split.organs[organ]]
    references = files.digest(sorted((c.id, split.dataset.reference(c)) for c in cases))
    masked = "no" if split.dataset.benchmark else "yes"
    origin = system.origin
    made = {"model": origin.model_id, "decode": origin.decode, "organ": origin.organ}
    return (
        f"split:{split.name}|cases:{len(cases)}|refs:{references[:8]}|masked:{masked}|"
        + protocol(split.segmenter, split.lexicon, with_meteor)
        + "".join(f"|{name}:{value}" for name, value in made.items() if value)
    )
