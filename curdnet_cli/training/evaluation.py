"""The network on held-out cases: val scores, embeddings, and what a finished bundle holds."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import cast

import numpy as np
import torch

from curdnet_cli.corpus.cases import Case
from curdnet_cli.drafting.decoder import ReportDecoder
from curdnet_cli.drafting.encoding import CaseEncoding, encode, in_batches, padded_tokens
from curdnet_cli.model.bank import DistinctReports
from curdnet_cli.model.candidate import Candidate
from curdnet_cli.progress import SILENT, Progress
from curdnet_cli.run.embeddings import Embeddings
from curdnet_cli.run.history import ValScores
from curdnet_cli.scoring.text import bleu4
from curdnet_cli.training.objective import Batch, Objective
from curdnet_cli.training.setup import Setup

_VAL_SAMPLES = 3  # enough to rank epochs, at a fraction of the cost


def encodings(
    setup: Setup, cases: Sequence[Case], label: str = "", progress: Progress = SILENT
) -> Iterator[CaseEncoding]:
    network = setup.bundle.network.eval()
    for batch in in_batches(progress.track(setup.store.stream(cases), len(cases), label)):
        yield from encode(network, batch, setup.hardware, exact=False)


@torch.no_grad()
def report_embeddings(setup: Setup, rows: Sequence[int]) -> np.ndarray:
    matcher = setup.bundle.network.eval().matcher
    assert matcher is not None
    distinct, places = np.unique(rows, return_inverse=True)
    size = 32 if setup.settings.matcher.train_text_encoder else 1024
    with setup.hardware.autocast(setup.settings.matcher.train_text_encoder):
        parts = [
            matcher.embed_reports(setup.reports.batch(distinct[i : i + size].tolist())).cpu()
            for i in range(0, len(distinct), size)
        ]
    return torch.cat(parts).numpy()[places]


def split_embeddings(setup: Setup, split: str, progress: Progress) -> Embeddings:
    cases = setup.splits[split]
    seen = encodings(setup, cases, f"Embedding {split}", progress)
    return Embeddings(
        [case.id for case in cases],
        np.array([encoding.embedding for encoding in seen]),
        report_embeddings(setup, [setup.targets.row(case) for case in cases]),
    )


def distinct_reports(setup: Setup) -> DistinctReports:
    targets = setup.targets
    size = len(targets.counts)
    return DistinctReports(
        targets.candidates[:size],
        targets.organs[:size],
        np.array(list(targets.counts.values())),
        report_embeddings(setup, range(size)),
    )


@torch.no_grad()
def validate(objective: Objective) -> ValScores:
    """Losses, and scores of drafts made from the images alone. Organs count equally."""
    setup, network = objective.setup, objective.network.eval()
    settings, val = setup.settings, setup.splits["val"]
    order = np.random.default_rng(0).permutation(len(val))  # mixed, as training's batches are
    cases = [val[i] for i in order[: settings.epochs.val_cases]]
    # A grounded draft needs the finder, which is fitted later, so its consensus stands in.
    consensus = settings.decoding.decode in ("grounded", "consensus")
    bank = (
        distinct_reports(setup)
        if settings.matcher.enabled and consensus and settings.decoding.neighbours
        else None
    )
    samples = min(settings.decoding.samples, _VAL_SAMPLES) if consensus else 1
    decoder = ReportDecoder(
        network,
        settings.decoding.changed({"samples": samples}),
        setup.reader,
        setup.bundle.prevalence,
        bank,
    )

    losses: dict[str, list[float]] = defaultdict(list)
    drafts = []
    for start in range(0, len(cases), settings.batches.size):
        chunk = cases[start : start + settings.batches.size]
        seen = list(encodings(setup, chunk))
        for name, loss in _losses(objective, chunk, seen).items():
            losses[name] += [loss] * len(chunk)
        organs = [decoder.likeliest_organ(encoding) for encoding in seen]
        drafts += [
            choice.report for choice in decoder.decode(seen, organs, settings.decoding.decode)
        ]

    by_organ = defaultdict(list)
    for case, draft in zip(cases, drafts, strict=True):
        by_organ[case.organ].append((draft, setup.targets.candidate(case)))
    bleu = fmean(_bleu(pairs) for pairs in by_organ.values())
    scored = [_findings(pairs, setup.reader.names(organ)) for organ, pairs in by_organ.items()]
    findings = fmean(known) if (known := [s for s in scored if s is not None]) else None
    score = (
        (bleu + findings) / 2
        if findings is not None and settings.epochs.select_on_findings
        else bleu
    )
    means = {name: fmean(values) for name, values in losses.items()}
    return cast(ValScores, means | {"bleu4": bleu, "findings": findings, "score": score})


def _losses(
    objective: Objective, cases: Sequence[Case], seen: Sequence[CaseEncoding]
) -> dict[str, float]:
    setup = objective.setup
    rows = [setup.targets.row(case) for case in cases]
    batch = Batch(torch.empty(0), [], rows, rows, [])
    losses = {"generator_loss": objective.generator_loss(*padded_tokens(seen), batch).item()}
    if setup.settings.matcher.enabled:
        images, reports = (
            torch.from_numpy(array).to(setup.hardware.device)
            for array in (np.array([e.embedding for e in seen]), report_embeddings(setup, rows))
        )
        losses["matcher_loss"] = objective.matcher_loss(images, reports, batch).item()
    return losses


def _bleu(pairs: Sequence[tuple[Candidate, Candidate]]) -> float:
    drafts, truths = (
        [[word.strip().lower() for word in report.words] for report in side]
        for side in zip(*pairs, strict=True)
    )
    return bleu4(drafts, truths)


def _findings(pairs: Sequence[tuple[Candidate, Candidate]], names: Sequence[str]) -> float | None:
    """The mean of sensitivity and specificity: half for `lesion`, half for all findings."""
    scores = {}
    for name in names:
        said, true = np.array([[name in report.findings for report in pair] for pair in pairs]).T
        if true.any() and not true.all():
            scores[name] = float(said[true].mean() + (~said[~true]).mean()) / 2
    if not scores:
        return None
    overall = fmean(scores.values())
    return (overall + scores.get("lesion", overall)) / 2
