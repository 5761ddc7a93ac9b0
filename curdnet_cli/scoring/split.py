"""Scores for a split of a data set, organ by organ. Drafts are a mapping from case id to text."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from curdnet_cli.corpus.cases import Case, Dataset
from curdnet_cli.errors import CurdnetError
from curdnet_cli.scoring.bootstrap import paired_test
from curdnet_cli.scoring.meteor import align
from curdnet_cli.scoring.predictions import Drafts, check_ids
from curdnet_cli.scoring.scorer import Reading, Scorer
from curdnet_cli.text.findings import FindingsReader
from curdnet_cli.text.masking import mask_report
from curdnet_cli.text.words import Segmenter


def score_drafts(
    dataset: Dataset,
    split: str,
    drafts: Drafts,
    *,
    lexicon: Path | None = None,
    meteor: bool = False,
    intervals: bool = True,
) -> dict[str, dict[str, Any]]:
    """Each organ's scores, as `report-metrics --json` has them. METEOR may raise MeteorError."""
    cases = Split(dataset, split, lexicon)
    texts = cases.arrange(drafts)
    aligned = align(cases.scorer(o).pairs(t) for o, t in texts.items()) if meteor else None
    return {
        organ: cases.scorer(organ).summary(
            cases.scorer(organ).tally(ours, aligned), intervals=intervals
        )
        for organ, ours in texts.items()
    }


def compare_drafts(
    dataset: Dataset,
    split: str,
    first: Sequence[Drafts],
    second: Sequence[Drafts],
    *,
    lexicon: Path | None = None,
    meteor: bool = False,
) -> dict[str, dict[str, Mapping[str, Any]]]:
    """Each organ's `paired_test`. A side holds one set of drafts for each of its seeds."""
    cases = Split(dataset, split, lexicon)
    sides = [[cases.arrange(drafts) for drafts in side] for side in (first, second)]
    seeds = [*sides[0], *sides[1]]
    scorers = {o: cases.scorer(o) for o in cases.organs if all(o in seed for seed in seeds)}
    aligned = align(s.pairs(t[o]) for o, s in scorers.items() for t in seeds) if meteor else None
    return {
        organ: paired_test(*([scorer.tally(seed[organ], aligned) for seed in s] for s in sides))
        for organ, scorer in scorers.items()
    }


class Split:
    """The cases to score, grouped by the data set's organ, never by a model's guess."""

    def __init__(self, dataset: Dataset, name: str, lexicon: Path | None = None) -> None:
        self.dataset, self.name, self.lexicon = dataset, name, lexicon
        self.organs: dict[str, list[Case]] = {}
        for case in dataset.split(name):
            self.organs.setdefault(case.organ, []).append(case)
        if not self.organs:
            raise CurdnetError(f"The data set has no {name} cases. Choose another --split.")
        self.segmenter = Segmenter(dataset.language, dataset.dictionary)
        self.reading = Reading(self.segmenter, FindingsReader(dataset.language, lexicon))
        self.scorer = cache(lambda organ: self.scorer_of(self.organs[organ]))

    def scorer_of(self, cases: Sequence[Case]) -> Scorer:
        references = [self.dataset.reference(case) for case in cases]
        return Scorer(self.reading, cases[0].organ, references, [case.patient for case in cases])

    def arrange(self, drafts: Drafts, source: str = "This set of drafts") -> dict[str, list[str]]:
        """The drafts of each organ that has any, in its cases' order, masked as references are."""
        check_ids(drafts, self.dataset, self.name, source)
        prepare = str if self.dataset.benchmark else cache(mask_report)
        return {
            organ: [prepare(drafts[case.id]) for case in cases]
            for organ, cases in self.organs.items()
            if cases[0].id in drafts
        }
