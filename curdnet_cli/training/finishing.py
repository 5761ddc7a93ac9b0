"""What a bundle holds besides the trained network."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from curdnet_cli.corpus.cases import Case
from curdnet_cli.drafting.encoding import CaseEncoding
from curdnet_cli.finder.labels import LabelledExam, labelled_exams
from curdnet_cli.finder.network import LesionFinder
from curdnet_cli.finder.opinion import second_opinion
from curdnet_cli.finder.similar import lesion_embedding
from curdnet_cli.finder.training import TrainedFinder, train_finder
from curdnet_cli.model.bank import Bank, BankLesions
from curdnet_cli.model.bundle import Bundle
from curdnet_cli.model.calibration import Calibration, fit_curve
from curdnet_cli.model.familiarity import Familiarity, Moments
from curdnet_cli.model.frames import read_pixels
from curdnet_cli.progress import Progress
from curdnet_cli.training.evaluation import distinct_reports, encodings
from curdnet_cli.training.setup import Setup
from curdnet_cli.wording.learning import learn_phrasebook


def finished_bundle(setup: Setup, progress: Progress, encoders: Path | None) -> Bundle:
    """Add the bank, the phrasebook and the finder from train, and their limits from val."""
    train, moments, embeddings = setup.splits["train"], Moments(), []
    keys = set(setup.parent.familiarity.seen.tolist()) if setup.parent else set()  # type: ignore[union-attr]
    pending, logits = [], dict[int, torch.Tensor]()
    for count, encoding in enumerate(
        encodings(setup, train, "Building the case bank", progress), 1
    ):
        pending.append(encoding.descriptions)
        embeddings.append(encoding.embedding)
        keys.update(encoding.keys)
        logits |= encoding.frame_findings
        if len(pending) == 256 or count == len(train):
            moments.add(torch.cat(pending))
            pending.clear()
    for scan in setup.dataset.outlined if setup.settings.finder.enabled else ():
        if scan.split == "train":
            keys.update(read_pixels(Path(scan.image), setup.settings.image).keys)
    familiarity = Familiarity(*moments.whitening(), torch.tensor(sorted(keys)))
    held_out = list(encodings(setup, setup.splits["val"], "Setting the limits", progress))
    familiarity = familiarity.calibrated(
        [(encoding.descriptions, encoding.organs) for encoding in held_out]
    )
    logits |= {key: own for one in held_out for key, own in one.frame_findings.items()}
    trained, bank = _lesion_finder(setup, logits, progress, encoders), None
    if setup.settings.matcher.enabled:
        bank = Bank(
            distinct_reports(setup),
            [case.id for case in train],
            [setup.dataset.reference(case) for case in train],
            [setup.targets.row(case) for case in train],
            np.array(embeddings),
            _lesions(trained, train) if trained else None,
        )
    return replace(
        setup.bundle,
        familiarity=familiarity,
        bank=bank,
        finder=trained.finder.stored() if trained else None,
        phrasebook=learn_phrasebook(train, setup.reader, setup.dataset.language).to_json(),
        calibration=_calibration(setup, held_out),
    )


def _lesion_finder(
    setup: Setup, logits: Mapping[int, torch.Tensor], progress: Progress, encoders: Path | None
) -> TrainedFinder | None:
    """`logits` are CURDNet's for the frames that it has seen, by their keys."""
    settings, dataset = setup.settings, setup.dataset
    if not settings.finder.enabled:
        return None
    exams = labelled_exams(setup.splits["train"] + setup.splits["val"], setup.reader)
    organs = settings.organs or {scan.organ for scan in dataset.outlined}
    scans = [scan for scan in dataset.outlined if scan.organ in organs and scan.split != "test"]
    bundled = setup.parent.finder if setup.parent else None
    parent = LesionFinder.restore(bundled) if bundled else None
    weights = "" if settings.finder.pretrained else " (random weights)"
    progress.note(f"Training the lesion finder on {settings.finder.backbone}{weights}")
    hardware, mask = setup.hardware, settings.image.mask_box
    opinion = second_opinion(setup.bundle.network.eval(), hardware, logits)
    return train_finder(
        exams,
        scans,
        settings.finder,
        mask,
        hardware,
        settings.seed,
        progress,
        parent,
        opinion,
        encoders,
    )


def _lesions(trained: TrainedFinder, train: Sequence[Case]) -> BankLesions | None:
    rows, places, embeddings = {case.id: row for row, case in enumerate(train)}, [], []
    for exam in trained.exams:
        assert isinstance(exam.example, LabelledExam)
        case = exam.example.case
        if seen := [(f, s) for f in exam.frames for s in f.sightings if s.is_plain]:
            frame, best = max(seen, key=lambda one: one[1].spot.rank)
            image = [*dict.fromkeys(map(Path, case.images))].index(Path(frame.image))
            places.append((rows[case.id], image, frame.index, *best.box))
            embeddings.append(lesion_embedding(trained.finder, best.features))
    return BankLesions(np.array(places), np.array(embeddings)) if places else None


def _calibration(setup: Setup, held_out: Sequence[CaseEncoding]) -> Calibration:
    fitted = {}
    for key in setup.bundle.network.outputs.findings:
        organ, _, name = key.rpartition("/")
        pairs = [
            (encoding.findings[key], name in setup.targets.candidate(case).findings)
            for case, encoding in zip(setup.splits["val"], held_out, strict=True)
            if case.organ == organ
        ]
        if pairs:
            fitted[key] = fit_curve(*np.array(pairs).T)
    return fitted
