"""A preset on the whole benchmark from a cold cache: time, memory and test scores.

python -m benchmarks.presets USREPORT RUN [--outlines FOLDER]... [--preset best] [--seed N]
    [--resplit SEED]

Its JSON has the scores of `benchmarks.seeds` too.
"""

import argparse
import json
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.measure import baseline_epoch_seconds, curdnet, machine
from benchmarks.seeds import scores
from curdnet_cli.run import directory
from curdnet_cli.run.directory import Run


def measure(
    data: Path,
    run: Path,
    outlines: list[Path],
    preset: str,
    seed: int,
    resplit: int | None,
    greedy: bool,
) -> dict[str, Any]:
    baseline = baseline_epoch_seconds()
    options = [part for path in outlines for part in ("--outlines", path)]
    options += [] if resplit is None else ["--resplit", "--seed", resplit]
    predictions = Run(run).path(directory.predictions("test")).parent
    with tempfile.TemporaryDirectory() as folder:
        step = partial(curdnet, run, cache=Path(folder))
        steps = {"index": step("index-dataset", data, *options)}
        steps["train"] = step("train", "--preset", preset, "--seed", seed, "--force")
        steps["generate test"] = step("generate", "--split", "test")
        result = scores([run])
        result["judge"] = {d: step("judge", "--direction", d).json for d in ("i2t", "t2i")}
        if greedy:
            kept = {path: path.read_bytes() for path in predictions.glob("test*")}
            step("generate", "--split", "test", "--decode", "greedy")
            result["greedy"] = step("report-metrics", "--no-html").json
            for path, content in kept.items():
                path.write_bytes(content)
        steps["report-metrics"] = step("report-metrics", "--no-meteor")
    budgeted = [steps[name] for name in ("index", "train", "generate test")]
    return result | {
        "preset": preset,
        "machine": machine(),
        "training": steps["train"].json,
        "baseline_epoch_seconds": baseline,
        "seconds": {name: step.seconds for name, step in steps.items()},
        "baseline_epochs": sum(step.seconds for step in budgeted) / baseline,
        "peak_gb": max(step.peak_gb for step in steps.values()),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("run", type=Path)
    parser.add_argument("--outlines", type=Path, action="append", default=[])
    parser.add_argument("--greedy", action="store_true", help="score greedy drafts too")
    parser.add_argument("--preset", default="fast")
    parser.add_argument("--seed", type=int, default=0, help="of the training")
    parser.add_argument("--resplit", type=int, help="the seed of a fresh random split")
    print(json.dumps(measure(**vars(parser.parse_args()))))
