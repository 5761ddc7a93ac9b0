"""How often the shipped finder writes each descriptor, how often it is right, and its organ head.

python -m benchmarks.descriptors RUN [--split val|test] [--cases N] [--photographs FOLDER]

RUN is indexed with the benchmark and the outlined sets. Scans that the finder learned from are left
out. A descriptor is counted on the lesions that the finder outlines and whose value is known.
"""

import argparse
import json
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from curdnet_cli.corpus.cases import Dataset
from curdnet_cli.finder.descriptors import described_lesions
from curdnet_cli.finder.labels import Example, labelled_exams, organ_of, scan_key
from curdnet_cli.finder.network import LesionFinder
from curdnet_cli.finder.organs import recognise_organ
from curdnet_cli.finder.scored_exams import ScoredExam, score_val
from curdnet_cli.finder.search import sweep
from curdnet_cli.finder.settings import FinderSettings
from curdnet_cli.finder.sightings import score_frames
from curdnet_cli.finder.tuned_file import starting_finder
from curdnet_cli.imaging.speckle import is_scan
from curdnet_cli.model.hardware import Hardware
from curdnet_cli.progress import SILENT
from curdnet_cli.run.dataset import read_dataset
from curdnet_cli.run.directory import Run
from curdnet_cli.text.descriptors import LABELS
from curdnet_cli.text.findings import FindingsReader


def sets(dataset: Dataset, split: str, finder: LesionFinder) -> Iterator[tuple[str, list[Example]]]:
    reader = FindingsReader(dataset.language)
    for organ in dataset.organs:
        yield f"benchmark {organ}", [*labelled_exams(dataset.split(split, [organ]), reader)]
    scans = [s for s in dataset.outlined if s.split == split and scan_key(s) not in finder.tuned_on]
    for source in sorted({scan.source for scan in scans}):
        yield source, [scan for scan in scans if scan.source == source]


def descriptors(finder: LesionFinder, exams: Sequence[ScoredExam]) -> dict[str, str]:
    counts, lesions = Counter[tuple[str, str]](), list(described_lesions(exams))
    for lesion in lesions:
        written, choices = finder.describe(organ_of(lesion.example), lesion.sighting.inputs)
        counts.update((name, "of all") for name in written)
        for name, value in lesion.values.items():
            right = choices.get(name, [""])[0] == value
            counts[name, "known"] += 1
            counts[name, "first"] += right
            counts[name, "written"] += name in written
            counts[name, "right"] += name in written and right
    return {
        name: f"written for {counts[name, 'of all']} of {len(lesions)}, "
        f"right for {counts[name, 'right']} of {counts[name, 'written']}, "
        f"first choice right for {counts[name, 'first']} of {counts[name, 'known']}"
        for name in LABELS
        if lesions
    }


def photographs(finder: LesionFinder, folder: Path) -> Counter[str | None]:
    """As in drafting, a picture must have speckle before its organ is asked for."""
    frames = sweep(sorted(path for path in folder.iterdir() if path.is_file()), None)
    return Counter(
        recognise_organ(finder, score_frames(finder, [f], "", None)) if is_scan(f[2]) else None
        for f in frames
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--split", choices=("val", "test"), default="val")
    parser.add_argument("--cases", type=int, default=200, help="The most of each set.")
    parser.add_argument("--photographs", type=Path)
    given = parser.parse_args()
    shipped, table = starting_finder(FinderSettings()).run_on(Hardware.choose()), {}
    for label, examples in sets(read_dataset(Run(given.run)), given.split, shipped):
        sample = random.Random(0).sample(examples, min(given.cases, len(examples)))
        scored = score_val(shipped, sample, None, None, SILENT)
        organs = Counter(recognise_organ(shipped, exam.frames) for exam in scored)
        known = [exam for exam in scored if shipped.knows(organ_of(exam.example))]
        table[label] = {"organ": organs, **descriptors(shipped, known)}
    if given.photographs:
        table["photographs"] = {"organ": photographs(shipped, given.photographs)}
    print(json.dumps(table, indent=1))
