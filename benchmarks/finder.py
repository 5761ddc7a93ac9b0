"""The lesion finder's table, and a plot of sensitivity against false alarms for each exam length.

python -m benchmarks.finder RUN [--split val|test] [--model FOLDER] [--plot finder.png]

RUN is indexed with the benchmark and all five outlined sets. The shipped finder is measured, and so
is the run's model, or `--model`, if there is one. A set that a finder has learned from gives only
its scans of the split, and one that it has not gives all of them (with val: all but test).
Calipers are painted out, except in the row that says otherwise. A normal exam is 20 normal frames,
and a lesion's exam is its frames among normal ones of the same source.
"""

import argparse
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image, ImageDraw

from curdnet_cli.corpus.cases import Dataset, OutlinedScan
from curdnet_cli.corpus.outlines.masks import lesion_mask
from curdnet_cli.drafting.drafter import Drafter
from curdnet_cli.finder.labels import (
    Example,
    has_lesion,
    labelled_exams,
    organ_of,
    paths_of,
    scan_key,
)
from curdnet_cli.finder.lesion import Lesion
from curdnet_cli.finder.network import LesionFinder
from curdnet_cli.finder.opinion import SecondOpinion
from curdnet_cli.finder.search import LesionSearch, decide, sweep
from curdnet_cli.finder.settings import FinderSettings
from curdnet_cli.finder.sightings import ScoredFrame, score_frames
from curdnet_cli.finder.tuned_file import starting_finder
from curdnet_cli.imaging.images import read_frame
from curdnet_cli.imaging.measurements import axes
from curdnet_cli.model.hardware import Hardware
from curdnet_cli.progress import SILENT
from curdnet_cli.run import directory
from curdnet_cli.run.dataset import read_dataset
from curdnet_cli.text.findings import FindingsReader

LENGTH, NORMAL_EXAMS = 20, 300
LENGTHS = 2, 6, 20, 60


@dataclass(frozen=True)
class Scored:
    example: Example
    as_is: list[ScoredFrame]

    @property
    def frames(self) -> list[ScoredFrame]:
        """The network never sees the calipers that are found, so only their evidence goes."""
        return [
            replace(
                f,
                sightings=[
                    replace(s, spot=replace(s.spot, calipers=False))
                    for s in f.sightings
                    if s.spot.found
                ],
            )
            for f in self.as_is
        ]


def score(
    finder: LesionFinder, examples: Sequence[Example], opinion: SecondOpinion | None
) -> list[Scored]:
    return [
        Scored(
            one,
            score_frames(finder, sweep([*map(Path, paths_of(one))], None), organ_of(one), opinion),
        )
        for one in examples
    ]


def share(outcomes: Sequence[bool]) -> str:
    return f"{np.mean(outcomes):.0%} of {len(outcomes)}" if len(outcomes) else "none"


def exams_of(
    finder: LesionFinder, scored: Sequence[Scored], length: int
) -> tuple[list[LesionSearch], list[tuple[Scored, LesionSearch]]]:
    """Normal exams of this length, and each lesion's. Where no frame is normal, it stands alone."""
    rng, organ = np.random.default_rng(0), organ_of(scored[0].example)
    pool = [frame for one in scored if not has_lesion(one.example) for frame in one.frames]
    pool = pool if len(pool) > length else []

    def search(own: list[ScoredFrame]) -> LesionSearch:
        others = rng.permutation(len(pool))[: max(length - len(own), 0)]
        return decide(finder, own + [pool[i] for i in others], organ)

    normal = [search([]) for _ in range(NORMAL_EXAMS if pool else 0)]
    return normal, [(one, search(one.frames)) for one in scored if has_lesion(one.example)]


def answers(
    finder: LesionFinder, scored: Sequence[Scored], length: int
) -> Iterator[tuple[str, str]]:
    """A lesion counts as found only if it is stated or asked about on one of its own frames."""
    normal, lesions = exams_of(finder, scored, length)
    if normal:
        yield "normal exams with a stated lesion", share([bool(s.lesions) for s in normal])
        yield "normal exams that are clear", share([s.clear for s in normal])
    cancers = [
        (one, s)
        for one, s in lesions
        if getattr(one.example, "descriptors", {}).get("diagnosis") == "malignant"
    ]
    for name, own in ("lesions", lesions), ("cancers", cancers):
        if own:
            yield f"{name} stated", share([_is_on(one, s.lesions) for one, s in own])
            yield (
                f"{name} stated or asked",
                share([_is_on(one, s.lesions + s.asked) for one, s in own]),
            )


def _is_on(scored: Scored, lesions: Sequence[Lesion]) -> bool:
    return any(lesion.image in paths_of(scored.example) for lesion in lesions)


def outlines(scored: Sequence[Scored]) -> Iterator[tuple[str, str]]:
    """Of the likeliest spot on every scan that has a lesion, whether or not it is stated."""
    centred, dice, errors = [], [], []
    for one in scored:
        scan, (frame,) = one.example, one.frames
        assert isinstance(scan, OutlinedScan)
        if not scan.boxes:
            continue
        size = read_frame(Path(scan.image), 0).size
        truth, drawn = lesion_mask(scan, size), Image.new("1", size)
        best = max(frame.sightings, key=lambda s: s.spot.tissue, default=None)
        if best:
            ImageDraw.Draw(drawn).polygon(best.outline.ravel().tolist(), fill=1)
        left, top, right, bottom = best.box if best else (0, 0, 0, 0)
        centred.append(truth[(top + bottom) // 2, (left + right) // 2])
        dice.append(2 * (truth & np.asarray(drawn)).sum() / (truth.sum() + np.asarray(drawn).sum()))
        if len(scan.boxes) == 1:
            rim = np.argwhere(truth & ~(np.roll(truth, 1, 1) & np.roll(truth, -1, 1)))
            errors.append(
                abs(axes(best.outline, (1, 1))[0] / axes(rim, (1, 1))[0] - 1) if best else 1
            )
    yield "the box's centre is on the lesion", share(centred)
    if not scan.boxed:
        yield "mean Dice", f"{np.mean(dice):.2f}"
        yield "median error of the long axis", f"{np.median(errors):.0%} of {len(errors)}"


def accuracy(finder: LesionFinder, scored: Sequence[Scored]) -> Iterator[tuple[str, str]]:
    truth, organ = (
        np.array([has_lesion(one.example) for one in scored]),
        organ_of(scored[0].example),
    )
    for name in "as_is", "frames":
        searches = [decide(finder, getattr(one, name), organ) for one in scored]
        right = np.equal(truth, [bool(search.lesions) for search in searches])
        label = "as they are" if name == "as_is" else "painted out"
        yield f"accuracy, {label}", f"{(right[truth].mean() + right[~truth].mean()) / 2:.3f}"


def plot(curves: dict[str, tuple[LesionFinder, Sequence[Scored]]], path: Path) -> None:
    figure = Figure(figsize=(3.6 * len(curves), 3.6), layout="constrained")
    for panel, (title, (finder, scored)) in zip(
        figure.subplots(1, len(curves), squeeze=False)[0], curves.items(), strict=True
    ):
        for length in LENGTHS:
            normal, lesions = exams_of(finder, scored, length)
            if not normal:
                continue
            alarms = np.sort([search.probability for search in normal])[::-1]
            # Only a lesion's own frames count for it, so another frame's false alarm cannot help.
            own = np.array(
                [
                    max((x.probability for x in s.lesions + s.asked if _is_on(one, [x])), default=0)
                    for one, s in lesions
                ]
            )
            shown = np.mean([not search.clear for search in normal])
            points = [
                (i / len(alarms), np.mean(own > limit))
                for i, limit in enumerate(alarms)
                if i / len(alarms) <= shown
            ]
            (line,) = panel.plot(*zip(*points, strict=True), label=f"{length} frames")
            stated = np.mean([_is_on(one, s.lesions) for one, s in lesions])
            panel.plot(
                np.mean([bool(s.lesions) for s in normal]), stated, "o", color=line.get_color()
            )
        panel.set(title=title, xlabel="Normal exams with a false alarm", xlim=(0, 0.6), ylim=(0, 1))
    figure.axes[0].set_ylabel("Lesions found (the dot: stated)")
    figure.axes[0].legend()
    figure.savefig(path, dpi=100)


def groups(
    dataset: Dataset, split: str, finder: LesionFinder, learned: set[str]
) -> Iterator[tuple[str, Sequence[Example]]]:
    for organ in filter(finder.knows, dataset.organs):
        yield (
            f"benchmark {organ}",
            labelled_exams(dataset.split(split, [organ]), FindingsReader(dataset.language)),
        )
    for source in sorted({scan.source for scan in dataset.outlined if finder.knows(scan.organ)}):
        scans = [scan for scan in dataset.outlined if scan.source == source]
        if source in learned or any(scan_key(scan) in finder.tuned_on for scan in scans):
            own = [s for s in scans if s.split == split and scan_key(s) not in finder.tuned_on]
            yield f"{source}, {split} scans", own[:200]
        else:
            yield f"{source}, left out", [s for s in scans if split == "test" or s.split != "test"]


def rows(finder: LesionFinder, name: str, scored: Sequence[Scored]) -> dict[str, str]:
    if name.startswith("benchmark"):
        return dict([*accuracy(finder, scored), *answers(finder, scored, LENGTH)])
    # The liver set's target is for single scans.
    return dict(
        [*answers(finder, scored, 1 if name.startswith("aul") else LENGTH), *outlines(scored)]
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--split", choices=("val", "test"), default="val")
    parser.add_argument("--model", type=Path, help="The run of a model to measure. Default: RUN.")
    parser.add_argument("--plot", type=Path, default=Path("finder.png"))
    given = parser.parse_args()
    dataset, trained = (
        read_dataset(directory.Run(given.run)),
        directory.Run(given.model or given.run),
    )
    shipped = starting_finder(FinderSettings(), None, SILENT).run_on(Hardware.choose())
    finders: list = [("shipped", shipped, None, set())]
    if trained.record(directory.MODEL):
        drafter = Drafter.load(trained.path(directory.MODEL))
        sources = {scan.source for scan in read_dataset(trained).outlined}
        finders.append(("trained", drafter.finder, drafter.opinion, sources))
    curves = {}
    for label, finder, opinion, learned in finders:
        for name, examples in groups(dataset, given.split, finder, learned):
            if examples:
                scored = score(finder, examples, opinion)
                print(
                    json.dumps({"finder": label, "on": name, **rows(finder, name, scored)}),
                    flush=True,
                )
                if label == finders[-1][0] and name.startswith(("benchmark", "egypt")):
                    curves[name] = finder, scored
    plot(curves, given.plot)
