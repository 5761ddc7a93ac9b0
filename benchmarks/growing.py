"""Growing out of the built-in model: the lesion finder after 25 to 1,000 signed exams.

python -m benchmarks.growing RUN

RUN has the benchmark's data set. Each size is a sample of its breast and thyroid training exams,
split 7:1:2 as `index-dataset` would split them. Only the finder is trained, with no CURDNet.
"""

import argparse
import json
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from curdnet_cli.corpus.splits import deal
from curdnet_cli.finder import sightings
from curdnet_cli.finder.encoder import TissueEncoder
from curdnet_cli.finder.labels import LabelledExam, labelled_exams
from curdnet_cli.finder.network import LesionFinder
from curdnet_cli.finder.search import find_lesions
from curdnet_cli.finder.settings import FinderSettings
from curdnet_cli.finder.training import train_finder
from curdnet_cli.finder.tuned_file import starting_finder
from curdnet_cli.model.hardware import Hardware
from curdnet_cli.run.dataset import read_dataset
from curdnet_cli.run.directory import Run
from curdnet_cli.storage.files import digest
from curdnet_cli.text.findings import FindingsReader


def remember_frames() -> None:
    """Every size has the same backbone, so a frame's tissue and features are computed once."""
    known: dict[tuple[Callable[..., Any], int], Any] = {}

    def once(function: Callable[..., Any], content: bytes, *arguments: Any) -> Any:
        if (key := (function, hash(content))) not in known:
            known[key] = function(*arguments)
        return known[key]

    read, forward, resize = sightings.read_tissue, TissueEncoder.forward, sightings.resized
    scored = set()  # training's views have a cache of their own, and are too many to keep

    def resized(*arguments: Any) -> np.ndarray:
        scored.add(hash((pixels := resize(*arguments)).tobytes()))
        return pixels

    def features(encoder: TissueEncoder, pixels: Any) -> Any:
        views = [(view.numpy().tobytes(), view[None]) for view in pixels]
        if all(hash(content) in scored for content, _ in views):
            return torch.cat([once(forward, content, encoder, view) for content, view in views])
        return forward(encoder, pixels)

    sightings.read_tissue = lambda frame: once(read, frame.tobytes(), frame)
    sightings.resized, TissueEncoder.forward = resized, features


def scores(finder: LesionFinder, exams: Sequence[LabelledExam]) -> dict[str, dict[str, float]]:
    found = {}
    for organ in sorted({exam.case.organ for exam in exams}):
        own = [exam for exam in exams if exam.case.organ == organ]
        lesion = np.array([exam.lesion for exam in own])
        searches = (find_lesions(finder, [*map(Path, e.case.images)], organ, None) for e in own)
        stated = np.array([bool(search.lesions) for search in searches])
        sensitivity, alarms = float(stated[lesion].mean()), float(stated[~lesion].mean())
        found[organ] = {
            "exams": len(own),
            "sensitivity": round(sensitivity, 3),
            "false_alarms": round(alarms, 3),
            "balanced_accuracy": round((sensitivity + 1 - alarms) / 2, 3),
        }
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--sizes", type=int, nargs="+", default=[25, 50, 100, 250, 500, 1000])
    parser.add_argument("--held-out", type=int, default=400, help="Test exams to measure on.")
    parser.add_argument("--views", type=int, default=FinderSettings().views)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    dataset, hardware = read_dataset(Run(options.run)), Hardware.choose()
    settings = FinderSettings().changed({"finder_views": options.views})
    shipped, reader = starting_finder(settings).run_on(hardware), FindingsReader(dataset.language)

    def sample(split: str, count: int) -> list[LabelledExam]:
        cases = [c for c in dataset.split(split, shipped.organs or ()) if not c.patient_in_training]
        cases.sort(key=lambda case: digest([options.seed, case.id]))
        return labelled_exams(cases[:count], reader)

    remember_frames()
    held_out = sample("test", options.held_out)
    built_in, rows = scores(shipped, held_out), []
    for size in options.sizes:
        signed = sample("train", size)
        splits = deal([{e.case.id: e.case.organ} for e in signed], {}, options.seed)
        exams = [replace(e, case=replace(e.case, split=splits[e.case.id])) for e in signed]
        trained = train_finder(exams, [], settings, None, hardware, options.seed)
        assert trained
        finder = trained.finder
        assert finder.verdict
        organs = built_in if finder.verdict.kept == "start" else scores(finder, held_out)
        rows.append({"exams": size, "verdict": finder.verdict.model_dump(), "organs": organs})
        print(json.dumps(rows[-1]), file=sys.stderr)
    print(json.dumps({"views": options.views, "built_in": built_in, "sizes": rows}, indent=1))


if __name__ == "__main__":
    main()
