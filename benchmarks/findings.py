"""The findings reader on the benchmark's training reports: agreement and speed.

    python benchmarks/findings.py PATH/TO/usreport

findings_labels.csv is model-labelled: 80 distinct training reports of each organ, drawn at random.
"""

import csv
import json
import sys
import time
from pathlib import Path

from curdnet_cli.text.findings import FindingsReader


def measure(folder: Path, organ: str) -> dict:
    cases = json.loads((folder / f"new_{organ.title()}2.json").read_bytes())["train"]
    reports = {str(case["uid"]): case["finding"] for case in cases}
    with Path(__file__).with_name("findings_labels.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["organ"] == organ]
    labels = {row["id"]: set(row["findings"].split()) for row in rows}

    reader = FindingsReader("zh")
    names = reader.names(organ)
    start = time.process_time()
    read = {case: reader.read(report, organ) for case, report in reports.items()}
    seconds = time.process_time() - start
    return {
        "labelled": len(labels),
        "agree_on_every_finding": sum(read[case] == labels[case] for case in labels),
        "support": {name: sum(name in found for found in labels.values()) for name in names},
        "missed": {c: sorted(labels[c] - read[c]) for c in labels if labels[c] - read[c]},
        "extra": {c: sorted(read[c] - labels[c]) for c in labels if read[c] - labels[c]},
        "training_reports": len(reports),
        "read_in_training": {name: sum(name in found for found in read.values()) for name in names},
        "ms_per_report": round(seconds / len(reports) * 1000, 3),
    }


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    organs = ("mammary", "thyroid", "liver")
    print(json.dumps({organ: measure(Path(sys.argv[1]), organ) for organ in organs}))
