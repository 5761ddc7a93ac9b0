"""The `retrieve --split` stage: `retrieval/`, a split ranked before and after training."""

from typing import Any

import numpy as np

from curdnet_cli.errors import CurdnetError
from curdnet_cli.run import directory
from curdnet_cli.run.dataset import read_dataset
from curdnet_cli.run.directory import DATASET, TRAINING, Run
from curdnet_cli.run.embeddings import Embeddings, embedded_cases, read_embeddings
from curdnet_cli.scoring.judge.pairs import STATES
from curdnet_cli.scoring.ranking import rank
from curdnet_cli.storage import files

FORMAT_VERSION = 1
DIRECTIONS = ("i2t", "t2i")
MAX_K = 100


def rank_split(run: Run, split: str, direction: str, k: int) -> dict[str, Any]:
    """Rank every case of `split` for every other, store the result, and return it.

    `i2t` ranks reports for a case's images, and `t2i` images for its report. A query's own case
    is a candidate. The result is:

        {"format_version": 1, "split": "test", "direction": "i2t", "cases": 1474,
         "k": 5,                                    # no more than there are cases
         "trained": {
             "recall": {"case": {"1": 0.01, "5": ...},      # the query's own case is in the top K
                        "report": {"1": 0.2, "5": ...}},    # so is any with the very same report
             "queries": [{"id": "...", "organ": "...",
                          "top": [{"id": "...", "score": 0.83}, ...],       # best first
                          "bottom": [{"id": "...", "score": -0.4}, ...]}]},  # worst first
         "untrained": {the same}}
    """
    check_request(split, direction, k)
    with run.working():
        dataset = read_dataset(run)
        cases = {case.id: case for case in embedded_cases(run, dataset, split)}
        document: dict[str, Any] = {
            "format_version": FORMAT_VERSION,
            "split": split,
            "direction": direction,
            "cases": len(cases),
            "k": min(k, len(cases)),
        }
        for state in STATES:
            embeddings = read_embeddings(run, split, state)
            _check(embeddings, sorted(cases), split)
            reports = [dataset.reference(cases[case]) for case in embeddings.ids]
            document[state] = rank(embeddings, reports, direction, document["k"])
            for query in document[state]["queries"]:
                query["organ"] = cases[query["id"]].organ
        artifact = directory.ranking(split, direction)
        with run.publish(artifact, settings={"k": k}, inputs=[DATASET, TRAINING]) as path:
            files.write_json(path, document)
    return document


def current_ranking(run: Run, split: str, direction: str, k: int) -> dict[str, Any]:
    """The stored ranking if it is current and at least `k` deep, and otherwise a new one."""
    artifact = directory.ranking(split, direction)
    if not run.is_current(artifact) or run.require(artifact).settings["k"] < k:
        return rank_split(run, split, direction, k)
    document = files.read_json(run.path(artifact))
    files.check_version(document.get("format_version"), FORMAT_VERSION, run.path(artifact))
    return document


def check_request(split: str, direction: str, k: int) -> None:
    if split not in ("val", "test"):
        raise CurdnetError(f"The split '{split}' cannot be ranked. Choose --split val or test.")
    if direction not in DIRECTIONS:
        raise CurdnetError(
            f"There is no direction '{direction}'. Choose i2t (image to text) or t2i."
        )
    if not 1 <= k <= MAX_K:
        raise CurdnetError(f"--k must be from 1 to {MAX_K}, not {k}.")


def _check(embeddings: Embeddings, ids: list[str], split: str) -> None:
    if not ids:
        raise CurdnetError(f"There are no {split} cases to rank. Choose another --split.")
    if sorted(embeddings.ids) != ids:
        raise CurdnetError(
            f"The stored embeddings are not those of the {split} cases. Run `curdnet train` again."
        )
    if not (np.isfinite(embeddings.image).all() and np.isfinite(embeddings.text).all()):
        raise CurdnetError(
            "The matcher's embeddings are not numbers, so training diverged. "
            "Run `curdnet train` again with a lower learning rate."
        )
