"""The start of the `paper` recipe on the whole benchmark, for as long as there is time.

python -m benchmarks.paper USREPORT RUN [--backbone NAME] [--minutes N]

The training is stopped when the time is up, and a second call goes on with it. The JSON has the
val curve and the peak memory of this call.
"""

import argparse
import contextlib
import json
import resource
import subprocess
import sys
from pathlib import Path
from typing import Any

from benchmarks.measure import CURDNET, curdnet, machine, peak_gb
from curdnet_cli.run.directory import Run
from curdnet_cli.training.checkpoint import Checkpoints

# Val is scored every 20 steps. 860 such epochs are the paper's 100 passes, so its schedule holds.
SETTINGS = """
epoch_steps = 20
epochs = 860
patience = 860
val_cases = 120
"""


def measure(data: Path, run: Path, backbone: str, minutes: float) -> dict[str, Any]:
    checkpoints = Checkpoints(Run(run).checkpoints)
    if not checkpoints.plan():
        curdnet(run, "index-dataset", data)
    (config := run / "paper.toml").write_text(SETTINGS)
    options = ["--preset", "paper", "--backbone", backbone, "--config", config, "--resume"]
    command = [*CURDNET, "train", *map(str, options), "--run", str(run)]
    with contextlib.suppress(subprocess.TimeoutExpired):
        subprocess.run(command, stdout=sys.stderr, timeout=60 * minutes, check=True)
    if not checkpoints.state.exists():
        raise SystemExit("The time was up before the first checkpoint. Give more --minutes.")
    return {
        "machine": machine(),
        "backbone": backbone,
        "peak_gb": peak_gb(resource.getrusage(resource.RUSAGE_CHILDREN)),
        "curve": checkpoints.position().history,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("run", type=Path)
    parser.add_argument("--backbone", default="resnet101")
    parser.add_argument("--minutes", type=float, default=180)
    print(json.dumps(measure(**vars(parser.parse_args()))))
