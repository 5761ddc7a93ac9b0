"""The warnings that come with scores."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from curdnet_cli.errors import Notice
from curdnet_cli.scoring import published
from curdnet_cli.scoring.predictions import System, name_ids
from curdnet_cli.scoring.split import Split
from curdnet_cli.storage import files

_COPIED_SHARE = 0.9  # the best systems repeat about half of the references word for word


def about_coverage(split: Split, systems: Mapping[str, Mapping[str, list[str]]]) -> list[Notice]:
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


def about_copying(split: Split, system: System) -> Notice | None:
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
        f"{system.source} are the reference reports themselves. If the drafts are in another "
        "column, name it with --column report=NAME."
    )
    return Notice("drafts_are_references", message)


def about_scores(split: Split, organs: Mapping[str, Mapping[str, Any]]) -> list[Notice]:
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


def about_seeds(name: str, seeds: Sequence[System]) -> Iterator[Notice]:
    """A spread means luck in training only if nothing but the seed differs."""
    if len({files.digest(dict(seed.drafts)) for seed in seeds}) < len(seeds):
        message = f"Some seeds of {name} have the very same drafts, so its spread is too small."
        yield Notice("seeds_repeat", message)
    made = [
        {**seed.training.settings, "decode": seed.origin.decode, "seed": None}
        for seed in seeds
        if seed.training
    ]
    keys = sorted({key for settings in made for key in settings})
    if differing := [key for key in keys if any(s.get(key) != made[0].get(key) for s in made)]:
        message = (
            f"The runs named {name} count as seeds of one system, but they differ in "
            f"{', '.join(differing)}. Give each system a name of its own."
        )
        yield Notice("seeds_differ", message)


def about_blind(name: str, organs: Mapping[str, Mapping[str, Any]]) -> Iterator[Notice]:
    tests = {
        organ: (scores["against_blind"] or {}).get("bleu4") for organ, scores in organs.items()
    }
    if below := [
        f"{organ} ({test['first']:.3f} against {test['second']:.3f})"
        for organ, test in tests.items()
        if test and round(test["difference"], 3) < 0
    ]:
        message = (
            f"{name} has a lower BLEU-4 than one fixed report that never sees an image, on "
            f"{', '.join(below)}."
        )
        yield Notice("below_blind", message)
