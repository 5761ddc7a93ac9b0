"""How often a similar lesion shares the descriptors, against a similar whole frame.

python -m benchmarks.similar RUN [--split val|test]

RUN is a trained run that has the outlined set `poland`. Each lesion of the split is a query, and
its neighbours are the five nearest of the set's training scans. Its box is its radiologist's.
"""

import argparse
import json
from pathlib import Path

import numpy as np

from curdnet_cli.drafting.drafter import Drafter
from curdnet_cli.finder.descriptors import largest_box, said_of
from curdnet_cli.run.dataset import read_dataset
from curdnet_cli.run.directory import MODEL, Run

NEIGHBOURS = 5
NAMES = "shape", "orientation", "margin", "echogenicity", "composition", "calcification"


def measure(run: Run, split: str) -> dict[str, object]:
    scans = [scan for scan in read_dataset(run).outlined if scan.source == "poland" and scan.boxes]
    trained, built_in = Drafter.load(run.path(MODEL)), Drafter.load("built-in")
    scans = [scan for scan in scans if scan.split in ("train", split)]
    queries = np.array([scan.split == split for scan in scans])
    embeddings = {
        "lesion": [trained.embed_lesion(Path(scan.image), 0, largest_box(scan)) for scan in scans],
        "frame, by the finder": [built_in.examine([scan.image]).embedding for scan in scans],
        "frame, by the matcher": [trained.examine([scan.image]).embedding for scan in scans],
    }
    values = np.array([[said_of(scan).get(name, "") for name in NAMES] for scan in scans])
    asked, known = values[queries][:, None], values[~queries]

    def shared(neighbours: np.ndarray) -> dict[str, float]:
        both = (asked != "") & (neighbours != "")
        shares = (both & (asked == neighbours)).sum(axis=(0, 1)) / both.sum(axis=(0, 1))
        return dict(zip((*NAMES, "mean"), np.r_[shares, shares.mean()].round(3), strict=True))

    results: dict[str, object] = {"queries": int(queries.sum()), "any scan": shared(known[None])}
    for name, rows in embeddings.items():
        scores = np.array(rows)[queries] @ np.array(rows)[~queries].T
        results[name] = shared(known[np.argsort(-scores)[:, :NEIGHBOURS]])
    return results


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--split", choices=("val", "test"), default="test")
    given = parser.parse_args()
    print(json.dumps(measure(Run(given.run), given.split)))
