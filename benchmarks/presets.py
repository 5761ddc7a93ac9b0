"""A preset on the whole benchmark from a cold cache: time, memory and test scores.

python -m benchmarks.presets USREPORT RUN [--preset best] [--resplit SEED]
"""

import argparse
import json
import re
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.measure import baseline_epoch_seconds, curdnet, machine
from curdnet_cli.run.dataset import read_dataset
from curdnet_cli.run.directory import Run
from curdnet_cli.stages.systems import read_drafts


def describes_lesion(report: str) -> bool:
    """A keyword rule that shares nothing with the findings reader, which training also uses."""
    clauses = re.split("[，。；,;]", re.sub("(腋|颈部|锁骨)[^。]*", "", report))
    return any(
        re.search("结节|肿块|肿物|包块|回声区|回声团|强回声|隆起|息肉|囊性|囊肿", clause)
        and not re.search("未见|未探及|无明显", clause)
        for clause in clauses
    )


def lesion_rule(run: Run) -> dict[str, float]:
    """The mean of sensitivity and specificity, by organ."""
    dataset, drafts, scores = read_dataset(run), read_drafts(run, "test"), {}
    for organ in dataset.organs:
        cases = [case for case in dataset.split("test") if case.organ == organ]
        pairs = [(describes_lesion(c.report), describes_lesion(drafts[c.id])) for c in cases]
        right = [[said == true for true, said in pairs if true == side] for side in (True, False)]
        scores[organ] = sum(sum(hits) / len(hits) for hits in right) / 2
    return scores


def measure(data: Path, run: Path, preset: str, resplit: int | None) -> dict[str, Any]:
    baseline = baseline_epoch_seconds()
    splits = [] if resplit is None else ["--resplit", "--seed", resplit]
    with tempfile.TemporaryDirectory() as folder:
        cache = Path(folder)
        steps = {"index": curdnet(run, "index-dataset", data, *splits, cache=cache)}
        steps["train"] = curdnet(run, "train", "--preset", preset, "--force", cache=cache)
        images = read_dataset(Run(run)).split("test")[0].images
        steps["generate one"] = curdnet(run, "generate", *images, cache=cache)
        steps["generate test"] = curdnet(run, "generate", "--split", "test", cache=cache)
        official = resplit is None
        scoring = ["report-metrics"] if official else ["report-metrics", "--no-meteor", "--no-html"]
        steps["report-metrics"] = curdnet(run, *scoring, cache=cache)
        result = {"metrics": steps["report-metrics"].json, "lesion_rule": lesion_rule(Run(run))}
        if official:
            drafts = run / "predictions/test.jsonl"
            kept = {path: path.read_bytes() for path in drafts.parent.glob("test.*")}
            curdnet(run, "generate", "--split", "test", "--decode", "greedy", cache=cache)
            result["greedy"] = curdnet(run, "report-metrics", "--no-html", cache=cache).json
            for path, content in kept.items():
                path.write_bytes(content)
            result["judge"] = {
                d: curdnet(run, "judge", "--direction", d).json for d in ("i2t", "t2i")
            }
    budgeted = [steps[name] for name in ("index", "train", "generate test")]
    return result | {
        "preset": preset,
        "machine": machine(),
        "training": steps["train"].json,
        "baseline_epoch_seconds": baseline,
        "seconds": {name: step.seconds for name, step in steps.items()},
        "baseline_epochs": sum(step.seconds for step in budgeted) / baseline,
        "baseline_epochs_all_five": sum(step.seconds for step in steps.values()) / baseline,
        "peak_gb": max(step.peak_gb for step in steps.values()),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("run", type=Path)
    parser.add_argument("--preset", default="fast")
    parser.add_argument("--resplit", type=int, help="the seed of a fresh random split")
    print(json.dumps(measure(**vars(parser.parse_args()))))
