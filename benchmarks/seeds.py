"""The test scores of runs that differ in their seed alone, as the mean over them.

python -m benchmarks.seeds RUN...

In its JSON, `metrics` are the consensus drafts' scores, and `grounded` the default drafts'.
"""

import json
import re
import sys
import tempfile
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.measure import curdnet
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


def scores(runs: list[Path]) -> dict[str, Any]:
    drafts = [Run(run).path(directory.predictions("test", "consensus")) for run in runs]
    by_rule = list(map(lesion_rule, map(Run, runs), drafts))
    result = {"lesion_rule": {o: fmean(seed[o] for seed in by_rule) for o in by_rule[0]}}
    for name, sources, options in (("metrics", drafts, []), ("grounded", runs, ["--no-meteor"])):
        with tempfile.TemporaryDirectory() as folder:
            options += [*(f"seeds={path}" for path in sources), "--output", folder, "--no-html"]
            result[name] = curdnet(runs[0], "report-metrics", *options).json
    return result


if __name__ == "__main__":
    if len(sys.argv) < 2:
        raise SystemExit(__doc__)
    print(json.dumps(scores([*map(Path, sys.argv[1:])])))
