"""Whether the test drafts' warnings, confidences and lists to check mean what they say.

python -m benchmarks.trust RUN...

Several runs must hold the same cases, and their drafts are counted together.
"""

import json
import sys
from collections import Counter, defaultdict
from itertools import pairwise
from pathlib import Path
from statistics import fmean
from typing import Any

from curdnet_cli.run import directory
from curdnet_cli.run.dataset import read_dataset
from curdnet_cli.run.directory import Run
from curdnet_cli.storage import files
from curdnet_cli.text.findings import FindingsReader
from curdnet_cli.text.sentences import split_clauses

BANDS = (0, 0.25, 0.5, 0.75, 1.001)


def alarms(drafts: list[dict[str, Any]]) -> dict[str, int]:
    codes = Counter(warning["code"] for draft in drafts for warning in draft["warnings"])
    return {"cases": len(drafts), "any": sum(bool(draft["warnings"]) for draft in drafts), **codes}


def measure(runs: list[Run]) -> dict[str, Any]:
    dataset, artifact = read_dataset(runs[0]), directory.predictions("test")
    drafts = [draft for run in runs for draft in files.read_jsonl(run.path(artifact))]
    reader, cases = FindingsReader(dataset.language), {case.id: case for case in dataset.cases}

    sentences = []
    outcomes: dict[str, list[tuple[bool, bool, bool]]] = defaultdict(list)
    for draft in drafts:
        case = cases[draft["id"]]
        true, clauses = reader.read(case.report, case.organ), set(split_clauses(case.masked))
        text, stated = "", set[str]()
        for sentence in draft["sentences"]:
            text += sentence["text"]
            added = reader.read(text, case.organ) - stated
            stated |= added
            absent = [clause not in clauses for clause in split_clauses(sentence["text"])]
            sentences.append((sentence["confidence"], absent, [name not in true for name in added]))
        to_check = {item["finding"] for item in draft["to_check"]}
        for name in reader.names(case.organ):
            outcome = name in true, name in stated, name in stated | to_check
            outcomes[f"{case.organ}/{name}"].append(outcome)

    bands = []
    for low, high in pairwise(BANDS):
        inside = [sentence for sentence in sentences if low <= sentence[0] < high]
        absent, wrong = ([e for sentence in inside for e in sentence[i]] for i in (1, 2))
        bands.append(
            {
                "confidence": [low, min(high, 1)],
                "sentences": len(inside),
                "clauses_not_in_truth": fmean(absent) if absent else None,
                "findings": len(wrong),
                "findings_wrong": fmean(wrong) if wrong else None,
            }
        )
    findings = {
        name: {
            kind: {
                "sensitivity": fmean(row[place] for row in rows if row[0]),
                "specificity": fmean(not row[place] for row in rows if not row[0]),
            }
            for place, kind in ((1, "stated"), (2, "stated_or_listed"))
        }
        for name, rows in outcomes.items()
        if len({row[0] for row in rows}) == 2
    }
    return {"alarms": alarms(drafts), "bands": bands, "findings": findings}


if __name__ == "__main__":
    print(json.dumps(measure([Run(Path(path)) for path in sys.argv[1:]])))
