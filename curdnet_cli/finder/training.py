"""Fitting the lesion finder to one hospital, from outlines, calipers, normal exams and reports."""

from collections.abc import Sequence
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from curdnet_cli.corpus.cases import OutlinedScan
from curdnet_cli.finder.calibrating import calibrate
from curdnet_cli.finder.descriptors import fit_descriptors, said_of
from curdnet_cli.finder.growing import better_finder
from curdnet_cli.finder.labels import Example, LabelledExam, has_lesion, organ_of, scan_key
from curdnet_cli.finder.losses import Targets, finder_loss
from curdnet_cli.finder.network import LesionFinder
from curdnet_cli.finder.opinion import SecondOpinion
from curdnet_cli.finder.scored_exams import ScoredExam, score_suspected, score_val
from curdnet_cli.finder.settings import FinderSettings
from curdnet_cli.finder.tuned_file import starting_finder
from curdnet_cli.finder.views import Bag, ViewStore
from curdnet_cli.imaging.images import Box
from curdnet_cli.model.hardware import Hardware
from curdnet_cli.progress import SILENT, Progress

_BATCH = 32  # bags
_FEWEST_STEPS = 150
_LEARNING_RATE = 2e-3
_DROPPED_CHANNELS = 0.3
_MOST_DESCRIBED = 250  # outlined scans that teach the descriptors, those that say most first


class TrainedFinder(NamedTuple):
    finder: LesionFinder
    exams: list[ScoredExam]
    """As it sees a sample of the training exams that have a lesion."""


def train_finder(
    exams: Sequence[LabelledExam],
    scans: Sequence[OutlinedScan],
    settings: FinderSettings,
    mask_box: Box | None,
    hardware: Hardware,
    seed: int,
    progress: Progress = SILENT,
    parent: LesionFinder | None = None,
    opinion: SecondOpinion | None = None,
    encoders: Path | None = None,
) -> TrainedFinder | None:
    """Fit the heads on train and calibrate on val. With a `parent`, its shape is kept.

    If train lacks lesions or normal tissue, the finder stays as it starts. One that starts
    untrained is then None.
    """
    finder = deepcopy(parent) if parent else starting_finder(settings, encoders, progress, seed)
    fresh = not (parent or finder.outliner)
    train = [exam for exam in exams if exam.case.split == "train"]
    outlined = [scan for scan in scans if scan.split == "train"]
    examples: list[Example] = [*train, *outlined]
    has_lesions = any(map(has_lesion, examples))
    if not has_lesions or not (outlined or any(not exam.lesion for exam in train)):
        lacking = "is free of lesions" if has_lesions else "states a lesion"
        outcome = "no lesion finder is trained" if fresh else "the lesion finder stays as it was"
        progress.warn(
            f"No training report {lacking}, so {outcome}. Add such cases, or outlined scans with "
            "`curdnet index-dataset PATH --outlines TABLE`."
        )
        return None if fresh else TrainedFinder(finder, [])
    held_out: list[Example] = [exam for exam in exams if exam.case.split == "val"]
    held_out += [scan for scan in scans if scan.split == "val"]

    seen: dict[LesionFinder, list[ScoredExam]] = {}  # val, as each fitted finder sees it

    def fit(finder: LesionFinder) -> tuple[LesionFinder, list[ScoredExam]]:
        store = ViewStore(finder.encoder, mask_box, seed, progress)
        bags = store.augmented(train, outlined, settings.views)
        fit_heads(finder, bags, settings.epochs, seed, progress, fresh)

        learned = {organ_of(example) for example in examples if has_lesion(example)}
        finder.organs = sorted({*learned, *(finder.organs or ())})
        reported = [bag for bag in bags if isinstance(bag.example, LabelledExam)]
        finder.keep_reference("all", torch.cat([bag.appearance for bag in bags]))
        finder.keep_reference("exams", torch.cat([bag.appearance for bag in reported or bags]))
        val = seen[finder] = score_val(finder, held_out, mask_box, opinion, progress)
        calibrate(finder, val, seed, progress)
        return finder, val

    finder.run_on(hardware).verdict = None
    if parent or fresh:
        kept = fit(finder)[0]
    else:
        score = partial(score_val, finder, mask=mask_box, opinion=None, progress=progress)
        rival = settings.weights or "the built-in model"
        kept = better_finder(
            finder, examples, held_out, lambda: fit(deepcopy(finder)), score, rival
        )

    def lesions(part: Sequence[Example], guide: SecondOpinion | None = None) -> list[ScoredExam]:
        known = [one for one in part if kept.knows(organ_of(one)) and has_lesion(one)]
        if guide:
            return score_suspected(kept, known, mask_box, guide, progress)
        return score_val(kept, known, mask_box, None, progress)

    richest = sorted(outlined, key=lambda scan: (-len(said_of(scan)), scan_key(scan)))
    reported, drawn = lesions(train, opinion), lesions(richest[:_MOST_DESCRIBED])
    fit_descriptors(kept, reported + drawn, seen.get(kept) or lesions(held_out), progress)
    return TrainedFinder(kept, reported)


def fit_heads(
    finder: LesionFinder,
    bags: Sequence[Bag],
    epochs: int,
    seed: int,
    progress: Progress,
    fresh: bool,
) -> None:
    heads = torch.nn.ModuleList(filter(None, [finder.head, finder.outliner]))
    if fresh:
        sample = [bag.features()[0] for bag in bags[:: 1 + len(bags) // 200]]
        finder.head.standardise_like(torch.stack(sample))
    size = min(_BATCH, len(bags))
    steps = max(_FEWEST_STEPS, epochs * len(bags) // size)
    rate = _LEARNING_RATE if fresh else _LEARNING_RATE / 3
    optimizer = torch.optim.AdamW(heads.requires_grad_().train().parameters(), weight_decay=0.3)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, rate, steps, pct_start=0.1)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        order = torch.cat([torch.randperm(len(bags)) for _ in range(steps * size // len(bags) + 1)])
        batches = order[: steps * size].view(steps, size).tolist()
        for batch in progress.track(batches, steps, "Training the lesion finder"):
            optimizer.zero_grad()
            _loss(
                finder, [bags[i] for i in batch], mirror=fresh and bool(torch.rand(()) < 0.5)
            ).backward()
            torch.nn.utils.clip_grad_norm_(heads.parameters(), 1.0)
            optimizer.step()
            schedule.step()
    heads.requires_grad_(False).eval()


def _loss(finder: LesionFinder, bags: Sequence[Bag], mirror: bool) -> Tensor:
    """A `mirror` image of the features gives a new head more to learn from."""
    head, hardware = finder.head, finder.encoder.hardware
    codes, low, step = (
        torch.cat([getattr(bag, name) for bag in bags]).to(hardware.device)
        for name in ("codes", "low", "step")
    )
    planes = [bag.planes.flip(3) if mirror else bag.planes for bag in bags]
    reported = [isinstance(bag.example, LabelledExam) and bag.example.lesion for bag in bags]
    # Decoding, standardising and dropout are one multiplication and one addition.
    scale = F.dropout(torch.ones_like(step), _DROPPED_CHANNELS) / head.spread
    dtype = torch.bfloat16 if hardware.precision == "bf16" else torch.float32
    features = (codes.flip(2) if mirror else codes).to(dtype).mul_((step * scale).to(dtype))
    features.add_(((low - head.mean) * scale).to(dtype))
    with hardware.autocast():
        return finder_loss(
            head, finder.outliner, features, Targets.of(planes, reported, hardware.device)
        )
