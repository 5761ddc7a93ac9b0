"""`training/*.npz`: the matcher's embeddings of a split, before and after training."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from curdnet_cli.corpus.cases import Case, Dataset
from curdnet_cli.errors import CurdnetError
from curdnet_cli.run.directory import TRAINING, Run
from curdnet_cli.storage import files


@dataclass(frozen=True)
class Embeddings:
    """One split in the joint space. Rows have unit length and follow `ids`."""

    ids: list[str]
    image: np.ndarray  # (cases, width)
    text: np.ndarray  # (cases, width)


def embedded_cases(run: Run, dataset: Dataset, split: str) -> list[Case]:
    """The split's cases of the organs that the model was asked to learn."""
    return dataset.split(split, run.require(TRAINING).settings.get("organs", ()))


def write_embeddings(folder: Path, split: str, state: str, embeddings: Embeddings) -> None:
    with files.replacing(folder / f"{split}-{state}.npz") as path, path.open("wb") as file:
        np.savez(file, ids=np.array(embeddings.ids), image=embeddings.image, text=embeddings.text)


def read_embeddings(run: Run, split: str, state: str) -> Embeddings:
    """`split` is val or test, and `state` is trained or untrained."""
    if not run.require(TRAINING).settings["matcher"]:
        raise CurdnetError(
            "This model was trained with --no-matcher, so it has no joint space of images and "
            "reports to rank in. Run `curdnet train` without --no-matcher."
        )
    path = run.path(TRAINING) / f"{split}-{state}.npz"
    if not path.exists():
        raise CurdnetError(f"There are no {split} cases to rank. Choose --split val or test.")
    with np.load(path) as stored:
        return Embeddings(stored["ids"].tolist(), stored["image"], stored["text"])
