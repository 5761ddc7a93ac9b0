"""Whether warnings and confidences mean what they say, on val and on scans from elsewhere.

python -m benchmarks.trust RUN OTHER_SITE_TABLE
"""

import json
import sys
from collections import Counter
from itertools import pairwise
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.measure import curdnet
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


def measure(path: Path, other_site: Path) -> dict[str, Any]:
    run, dataset = Run(path), read_dataset(Run(path))
    curdnet(path, "generate", "--split", "val")
    val, test = (files.read_jsonl(run.path(directory.predictions(s))) for s in ("val", "test"))
    reader, cases = FindingsReader(dataset.language), {case.id: case for case in dataset.cases}

    sentences, listed, unlisted = [], [], []
    for draft in val:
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
        for name in set(reader.names(case.organ)) - stated:
            (listed if name in to_check else unlisted).append(name in true)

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
    return {
        "alarms": {
            "val": alarms(val),
            "test": alarms(test),
            "other_site": alarms(curdnet(path, "generate", other_site).json["drafts"]),
        },
        "bands": bands,
        "left_out": {
            "listed": len(listed),
            "listed_true": fmean(listed),
            "unlisted_true": fmean(unlisted),
        },
    }


if __name__ == "__main__":
    print(json.dumps(measure(*map(Path, sys.argv[1:3]))))
