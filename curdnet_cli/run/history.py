"""`training/history.json`: each epoch's losses and val scores."""

from pathlib import Path
from typing import Any

from curdnet_cli.run.directory import TRAINING, Run
from curdnet_cli.storage import files


def write_history(folder: Path, epochs: list[dict[str, Any]], best_epoch: int) -> None:
    files.write_json(folder / "history.json", {"epochs": epochs, "best_epoch": best_epoch})


def read_history(run: Run) -> dict[str, Any]:
    """`best_epoch`, and `epochs`: for each, `epoch`, `seconds`, `train` and `val`.

    `train` and `val` map `generator_loss` and, with a matcher, `matcher_loss` to numbers. `val`
    also has `bleu4`, `findings` (None with no lexicon) and `score`, which selects the best epoch.
    """
    run.require(TRAINING)
    return files.read_json(run.path(TRAINING) / "history.json")
