"""How often a side, a position and a size that are read from a frame are right.

Run from the repository root: python -m benchmarks.read_labels [BENCHMARK_FOLDER]

Real frames are those of read_labels.csv, from the benchmark's train and val splits. Its columns
are model-labelled from the frames, but for `report_side`, which the findings reader took from the
report. An empty cell was not labelled. The calipers' box stands in for the finder's. Simulated
frames are full-size screens whose text is known.
"""

import argparse
import csv
import json
import statistics
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

from curdnet_cli.drafting.readings import read_exam
from curdnet_cli.finder.lesion import Lesion
from curdnet_cli.finder.marks import find_marks
from curdnet_cli.imaging.calipers import PixelBox
from curdnet_cli.imaging.exam import gather_exam
from curdnet_cli.imaging.images import read_frame
from curdnet_cli.imaging.labels import read_labels
from tests.screens import Screen

LABELS = {
    "mammary": ["{T} BREAST {h}:00 3CM FN", "{L}-BREAST", "{L}-{h}-2", "{WORD} BREAST", "{L}"],
    "thyroid": ["{L}-THY", "{L}THY", "{WORD} LOBE TRANS", "{T} THYROID SAG", "{L}"],
}
READOUTS = ["D={mm:.1f} mm", "{n} L {cm:.2f} cm", "+ Dist {cm:.2f} cm", "D{n} {mm:.1f}mm"]
SIZES = [(640, 480), (800, 600), (1024, 768), (1280, 960), (1920, 1080)]
INKS = ["white", "yellow", "#40ff40", "cyan"]


def read(path: Path, box: PixelBox, organ: str, seconds: list[float]) -> Lesion:
    crosses = {(str(path), 0): find_marks(read_frame(path, 0)).crosses}
    start, found = time.process_time(), [Lesion(str(path), 0, box, 1.0)]
    (lesion,) = read_exam(gather_exam([path]), found, crosses, organ).lesions
    seconds.append(time.process_time() - start)
    return lesion


def tally(counts: Counter[str], what: str, found: object, truth: object) -> None:
    """`truth` is None where nothing may be filled in."""
    counts[f"{what}: shown"] += truth is not None
    counts[f"{what}: filled"] += found is not None
    counts[f"{what}: right"] += found is not None and found == truth


def real(folder: Path) -> dict[str, float]:
    counts: Counter[str] = Counter()
    seconds: list[float] = []
    with Path(__file__).with_suffix(".csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    for row in rows:
        frame = read_frame(path := folder / row["image"], 0)
        box = next(iter(find_marks(frame).boxes), (96, 96, 160, 160))
        lesion = read(path, box, row["organ"], seconds)
        if row["report_side"]:
            tally(counts, "side by the report", lesion.side, row["report_side"])
        if side := row["label_side"]:
            tally(
                counts,
                "side by the label",
                lesion.side,
                side if side in ("left", "right") else None,
            )
            tally(counts, "position", lesion.position, f"{row['hour']}:00" if row["hour"] else None)
        if shown := row["readouts_mm"]:
            size = None if shown in ("none", "cut") else tuple(map(float, shown.split()))
            tally(counts, "read-outs", read_labels(frame, True).readouts_mm or None, size)
            tally(counts, "size", lesion.size_mm, size)
    return {"frames": len(rows), **counts, "CPU seconds a frame": statistics.median(seconds)}


def simulated(count: int, seed: int) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    counts: Counter[str] = Counter()
    seconds: list[float] = []
    with tempfile.TemporaryDirectory() as folder:
        for number in range(count):
            organ, side = ("mammary", "thyroid")[number % 2], str(rng.choice(["left", "right"]))
            letter, hour = side[0].upper(), int(rng.integers(1, 13))
            screen = Screen(SIZES[number % len(SIZES)], rng, str(rng.choice(INKS)))
            screen.banner(f"MADEUP, {'R' if side == 'left' else 'L'}")
            form = str(rng.choice(LABELS[organ])) if rng.random() < 0.85 else ""
            screen.label(form.format(L=letter, T=f"{letter}T", WORD=side.upper(), h=hour))
            box = screen.lesion(rng.uniform(0.3, 0.7), rng.uniform(0.08, 0.25))
            size = screen.measure(box, str(rng.choice(READOUTS)), rng.uniform(30, 60))
            screen.image.save(path := Path(folder, f"{number}.jpg"), quality=90)
            lesion = read(path, box, organ, seconds)
            tally(counts, "side", lesion.side, side if form else None)
            tally(counts, "position", lesion.position, f"{hour}:00" if "{h}" in form else None)
            tally(counts, "size", lesion.size_mm, size)
    return {"frames": count, **counts, "CPU seconds a frame": statistics.median(seconds)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", nargs="?", type=Path, help="the benchmark's folder")
    parser.add_argument("--simulated", type=int, default=100, help="how many screens to draw")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    results = {"real": real(options.benchmark)} if options.benchmark else {}
    if options.simulated:
        results["simulated"] = simulated(options.simulated, options.seed)
    print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
