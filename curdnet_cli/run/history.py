"""`training/history.json`: each epoch's losses and val scores."""

from pathlib import Path
from typing import Any, TypedDict

from curdnet_cli.run.directory import TRAINING, Run
from curdnet_cli.storage import files


class Epoch(TypedDict):
    """`train` and `val` hold `generator_loss` and, with a matcher, `matcher_loss`.

    `val` also has `bleu4`, `findings` (None with no lexicon) and `score`, which selects the epoch.
    """

    epoch: int
    seconds: float
    train: dict[str, float]
    val: dict[str, Any]


class History(TypedDict):
    epochs: list[Epoch]
    best_epoch: int


def write_history(folder: Path, epochs: list[Epoch], best_epoch: int) -> None:
    files.write_json(folder / "history.json", History(epochs=epochs, best_epoch=best_epoch))


def read_history(run: Run) -> History:
    run.require(TRAINING)
    return files.read_json(run.path(TRAINING) / "history.json")
