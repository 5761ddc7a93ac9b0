"""A preset on the whole benchmark from a cold cache: time, memory and test scores.

python -m benchmarks.presets USREPORT RUN [--outlines FOLDER]... [--preset best] [--seed N]
    [--resplit SEED]

In its JSON, `metrics` are the consensus drafts' scores, and `grounded` the default drafts'.
"""

import argparse
import json
import re
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.measure import baseline_epoch_seconds, curdnet, machine
from curdnet_cli.run import directory
from curdnet_cli.run.dataset import read_dataset
from curdnet_cli.run.directory import Run
from curdnet_cli.storage import files


def describes_lesion(report: str) -> bool:
    """A keyword rule that shares nothing with the findings reader, which training also uses."""
    clauses = re.split("[，。；,;]", re.sub("(腋|颈部|锁骨)[^。]*", "", report))
    return any(
        re.search("结节|肿块|肿物|包块|回声区|回声团|强回声|隆起|息肉|囊性|囊肿", clause)
        and not re.search("未见|未探及|无明显", clause)
        for clause in clauses
    )


def lesion_rule(run: Run, predictions: Path) -> dict[str, float]:
    """The mean of sensitivity and specificity, by organ."""
    dataset, scores = read_dataset(run), {}
    drafts = {row["id"]: row["report"] for row in files.read_jsonl(predictions)}
    for organ in dataset.organs:
        cases = [case for case in dataset.split("test") if case.organ == organ]
        pairs = [(describes_lesion(c.report), describes_lesion(drafts[c.id])) for c in cases]
        right = [[said == true for true, said in pairs if true == side] for side in (True, False)]
        scores[organ] = sum(sum(hits) / len(hits) for hits in right) / 2
    return scores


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
    scoring = ["report-metrics", "--no-html", *["--no-meteor"] * (resplit is not None)]
    consensus = Run(run).path(directory.predictions("test", "consensus"))
    with tempfile.TemporaryDirectory() as folder:
        step = partial(curdnet, run, cache=Path(folder))
        steps = {"index": step("index-dataset", data, *options)}
        steps["train"] = step("train", "--preset", preset, "--seed", seed, "--force")
        steps["generate test"] = step("generate", "--split", "test")
        result = {
            "lesion_rule": lesion_rule(Run(run), consensus),
            "metrics": step(*scoring, "--predictions", consensus).json,
            "judge": {d: step("judge", "--direction", d).json for d in ("i2t", "t2i")},
        }
        if greedy:
            kept = {path: path.read_bytes() for path in consensus.parent.glob("test*")}
            step("generate", "--split", "test", "--decode", "greedy")
            result["greedy"] = step(*scoring).json
            for path, content in kept.items():
                path.write_bytes(content)
        steps["report-metrics"] = step("report-metrics", "--no-meteor")
        result["grounded"] = steps["report-metrics"].json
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
