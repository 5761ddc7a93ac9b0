"""How the cost of training and drafting grows with the number of cases.

python -m benchmarks.scaling USREPORT
"""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.measure import curdnet
from curdnet_cli.run.dataset import read_dataset
from curdnet_cli.run.directory import Run
from curdnet_cli.storage.spreadsheet import write_csv

ONE_PASS = """
epochs = 1
min_epoch_steps = 0
finder = false
decode = "consensus"
"""


def every_nth(data: Path, folder: Path, step: int) -> Path:
    """A table of every `step`-th case, in its official split."""
    if not (folder / "whole").exists():
        curdnet(folder / "whole", "index-dataset", data)
    cases = read_dataset(Run(folder / "whole")).cases[::step]
    rows = [[case.id, case.organ, case.split, *case.images, case.report] for case in cases]
    write_csv(
        table := folder / f"every-{step}.csv",
        ["id", "organ", "split", "image1", "image2", "report"],
        rows,
    )
    return table


def scaling(data: Path, folder: Path) -> dict[str, Any]:
    """Index, train for one pass and draft test from a cold cache, on a tenth and on all."""
    (config := folder / "one-pass.toml").write_text(ONE_PASS)
    sizes = {}
    for step in (10, 1):
        table, run = every_nth(data, folder, step), folder / f"run-{step}"
        commands = [
            ("index-dataset", table),
            ("train", "--config", config),
            ("generate", "--split", "test"),
        ]
        steps = [curdnet(run, *command, cache=run / "cache") for command in commands]
        sizes[step] = {
            "cases": len(read_dataset(Run(run)).cases),
            "seconds": sum(step.seconds for step in steps),
            "peak_gb": max(step.peak_gb for step in steps),
            "cache_gb": sum(path.stat().st_size for path in (run / "cache").rglob("*")) / 1e9,
        }
    return {
        "tenth": sizes[10],
        "all": sizes[1],
        "ratio": sizes[1]["seconds"] / sizes[10]["seconds"],
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps(scaling(Path(sys.argv[1]), Path(scratch))))
