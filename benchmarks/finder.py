"""The lesion finder of a trained run: on its own hospital's exams, and on hospitals left out.

python -m benchmarks.finder RUN [--split val|test] [--cases N] [--leave-out SOURCE ...]

Each outlined source is left out in turn. The head is trained again without it, from the features
that `train` cached, and is then shown all of that source's scans with their calipers painted out.
"""

import argparse
import json
import random
import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from PIL import Image

from curdnet_cli.corpus.cases import OutlinedScan
from curdnet_cli.corpus.outlines.masks import lesion_mask
from curdnet_cli.drafting.lesions import ScoredFrame, decide, score_frame, sweep
from curdnet_cli.imaging.calipers import draw_calipers, find_marks, paint_out
from curdnet_cli.imaging.images import Box, read_frames
from curdnet_cli.model.bundle import read_bundle
from curdnet_cli.model.finder import LesionFinder
from curdnet_cli.model.hardware import keep_freed_memory
from curdnet_cli.model.manifest import read_manifest
from curdnet_cli.progress import SILENT
from curdnet_cli.run import directory
from curdnet_cli.run.dataset import read_dataset
from curdnet_cli.run.directory import Run
from curdnet_cli.text.findings import FindingsReader
from curdnet_cli.training.finder import fit_head
from curdnet_cli.training.finder_calibration import calibrate
from curdnet_cli.training.finder_views import Bag, LabelledExam, ViewStore

LONG_EXAM, ADDED_FRAMES = 12, 10


def share(outcomes: Iterable[bool]) -> dict[str, Any]:
    outcomes = list(outcomes)
    return {"share": round(fmean(outcomes), 3) if outcomes else None, "of": len(outcomes)}


def accuracy(truth: Sequence[bool], stated: Sequence[bool]) -> dict[str, float]:
    """The mean of sensitivity and specificity, and the two."""
    right = np.equal(truth, stated)
    found, cleared = right[np.array(truth)].mean(), right[~np.array(truth)].mean()
    parts = {"accuracy": (found + cleared) / 2, "sensitivity": found, "specificity": cleared}
    return {name: round(float(value), 3) for name, value in parts.items()}


def calibration_error(truth: Sequence[bool], probabilities: Sequence[float]) -> float:
    """Over five bins of equal width, each weighted by its exams."""
    bins = np.minimum(np.multiply(probabilities, 5).astype(int), 4)
    gaps = np.bincount(bins, np.subtract(probabilities, truth))
    return round(float(np.abs(gaps).sum() / len(truth)), 3)


def own_hospital(
    finder: LesionFinder, exams: Sequence[LabelledExam], mask: Box | None
) -> dict[str, Any]:
    rng, picker = np.random.default_rng(0), random.Random(0)
    rows: dict[str, Any] = {"as_is": {}, "painted_out": {}}
    outcomes: dict[str, list[bool]] = defaultdict(list)
    truths, probabilities = [], []
    for organ in dict.fromkeys(exam.case.organ for exam in exams):
        own = [exam for exam in exams if exam.case.organ == organ]
        truth = [exam.lesion for exam in own]
        as_is: list[list[ScoredFrame]] = []
        painted = []
        for exam in own:
            frames = list(sweep([Path(image) for image in exam.case.images], mask))
            scored = [score_frame(finder, frame, organ) for frame in frames]
            as_is.append(scored)
            clean = [
                score_frame(finder, (name, index, paint_out(picture, marks.ink)), organ)
                if (marks := find_marks(picture)).crosses
                else before
                for (name, index, picture), before in zip(frames, scored, strict=True)
            ]
            painted.append(decide(finder, clean, organ).likely)
            if not exam.lesion and not decide(finder, scored, organ).likely:
                name, index, picture = frames[0]
                drawn = score_frame(finder, (name, index, draw_calipers(picture, rng)), organ)
                gained = decide(finder, [drawn, *scored[1:]], organ).likely
                outcomes["gain_a_lesion_from_drawn_calipers"].append(gained)
        searches = [decide(finder, frames, organ) for frames in as_is]
        if len(set(truth)) == 2:
            rows["as_is"][organ] = accuracy(truth, [search.likely for search in searches])
            rows["painted_out"][organ] = accuracy(truth, painted)
        truths += truth
        probabilities += [search.probability for search in searches]
        outcomes["unfamiliar"] += [search.unfamiliar for search in searches]

        # Long exams are put together from other patients' normal frames, which differ more than
        # one patient's would.
        normal = [
            f for frames, lesion in zip(as_is, truth, strict=True) if not lesion for f in frames
        ]
        if len(normal) < LONG_EXAM:
            continue
        for frames, search, lesion in zip(as_is, searches, truth, strict=True):
            if lesion and search.likely:
                longer = decide(finder, frames + picker.sample(normal, ADDED_FRAMES), organ)
                first = search.lesions[0]
                kept = any((k.image, k.box) == (first.image, first.box) for k in longer.lesions)
                outcomes["kept_among_ten_more_frames"].append(kept)
            elif not lesion:
                longer = decide(finder, picker.sample(normal, LONG_EXAM), organ)
                outcomes["normal_exams_of_twelve_frames_with_a_lesion"].append(longer.likely)
                outcomes["unfamiliar_at_twelve_frames"].append(longer.unfamiliar)
    rows["calibration_error"] = calibration_error(truths, probabilities)
    return rows | {name: share(values) for name, values in outcomes.items()}


def kinds_of(scan: OutlinedScan) -> list[str]:
    if not scan.boxes:
        return ["normal"]
    kinds = ["any_lesion", *filter(None, [scan.descriptors.get("diagnosis")])]
    return kinds + ["birads_4c_and_5"] * (scan.descriptors.get("birads") in ("4c", "5"))


def other_hospital(
    finder: LesionFinder, scans: Sequence[OutlinedScan], mask: Box | None
) -> dict[str, Any]:
    stated: dict[str, list[bool]] = defaultdict(list)
    centred, unfamiliar = [], []
    for scan in scans:
        picture: Image.Image = read_frames(Path(scan.image), mask)[0]
        scored = score_frame(finder, (scan.image, 0, paint_out(picture)), scan.organ)
        search = decide(finder, [scored], scan.organ)
        unfamiliar.append(search.unfamiliar)
        for kind in kinds_of(scan):
            stated[kind].append(search.likely)
        if scan.boxes and search.likely:
            left, top, right, bottom = search.lesions[0].box
            outline = lesion_mask(scan, picture.size)
            centred.append(bool(outline[(top + bottom) // 2, (left + right) // 2]))
    return {
        "lesion_stated": {kind: share(outcomes) for kind, outcomes in sorted(stated.items())},
        "centre_in_outline": share(centred),
        "unfamiliar": share(unfamiliar),
    }


def trained_without(
    source: str, finder: LesionFinder, train: Sequence[Bag], val: Sequence[Bag], seed: int
) -> LesionFinder:
    train, val = (
        [
            b
            for b in bags
            if not (isinstance(b.example, OutlinedScan) and b.example.source == source)
        ]
        for bags in (train, val)
    )
    other = LesionFinder(finder.encoder, finder.settings)
    fit_head(other, train, seed)
    calibrate(other, train, val, seed, SILENT)
    return other


def measure(path: Path, split: str, cases: int, sources: Sequence[str] | None) -> dict[str, Any]:
    run = Run(path)
    dataset, bundle = read_dataset(run), read_bundle(run.path(directory.MODEL))
    if (finder := bundle.finder) is None:
        raise SystemExit(f"The model in {path} has no lesion finder.")
    seed = read_manifest(run.path(directory.MODEL))["settings"]["seed"]
    mask, reader = bundle.network.settings.mask_box, FindingsReader(bundle.language, bundle.lexicon)
    exams = [
        LabelledExam(case, "lesion" in reader.read(case.report, case.organ))
        for case in dataset.cases
        if case.split in ("train", "val", split)
    ]
    chosen = []
    for organ in dataset.organs:
        own = [exam for exam in exams if (exam.case.split, exam.case.organ) == (split, organ)]
        chosen += random.Random(0).sample(own, min(cases or len(own), len(own)))
    figures = {"split": split, "exams": len(chosen), **own_hospital(finder, chosen, mask)}
    print(json.dumps(figures), file=sys.stderr)

    scans = dataset.outlined
    sources = sorted({scan.source for scan in scans}) if sources is None else sources
    if sources:
        store = ViewStore(finder.encoder, mask, seed, SILENT)
        train = store.augmented(
            [exam for exam in exams if exam.case.split == "train"],
            [scan for scan in scans if scan.split == "train"],
            finder.settings.finder_views,
        )
        val = list(store.validation(exams, scans))
    for source in sources:
        left_out = [scan for scan in scans if scan.source == source]
        other = trained_without(source, finder, train, val, seed)
        figures[f"without_{source}"] = other_hospital(other, left_out, mask)
        print(source, json.dumps(figures[f"without_{source}"]), file=sys.stderr)
    return figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--split", choices=("val", "test"), default="val")
    parser.add_argument("--cases", type=int, default=200, help="Exams of each organ. 0: all.")
    parser.add_argument("--leave-out", nargs="*", help="Sources. By default, each in turn.")
    given = parser.parse_args()
    keep_freed_memory()
    print(json.dumps(measure(given.run, given.split, given.cases, given.leave_out)))
