"""The drafts to score: a run's own, another run's, or anyone's from a file."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from curdnet_cli.corpus.cases import Dataset
from curdnet_cli.errors import CurdnetError
from curdnet_cli.progress import Progress
from curdnet_cli.run import directory
from curdnet_cli.run.dataset import read_dataset
from curdnet_cli.run.directory import Artifact, Run
from curdnet_cli.scoring.predictions import Origin, System
from curdnet_cli.scoring.split import Split
from curdnet_cli.storage import files


def read_drafts(run: Run, split: str) -> dict[str, str]:
    """A run's own drafts of a split, by case id."""
    artifact = directory.predictions(split)
    run.require(artifact)
    return {row["id"]: row["report"] for row in files.read_jsonl(run.path(artifact))}


def made_with_drafts(run: Run, split: str, artifact: Artifact) -> bool:
    """Whether the artifact goes with the split's drafts, and is not left from another model."""
    drafts = directory.predictions(split)
    if not (run.is_current(drafts) and run.is_current(artifact)):
        return False
    ours, theirs = _origin(run, drafts), _origin(run, artifact)
    return (ours.model_id, ours.organ) == (theirs.model_id, theirs.organ)


def own_system(run: Run, dataset: Dataset, split: str) -> System:
    try:
        system = _stored_system(run, directory.predictions(split), dataset)
    except CurdnetError as error:
        hint = "To score drafts that were made elsewhere, give --predictions FILE."
        raise CurdnetError(f"{error} {hint}") from error
    consensus = directory.predictions(split, "consensus")
    if system.origin.decode == "grounded" and made_with_drafts(run, split, consensus):
        return replace(system, consensus=_stored_system(run, consensus, dataset))
    return system


def file_system(
    path: Path, dataset: Dataset, columns: Mapping[str, str], progress: Progress
) -> System:
    from curdnet_cli.scoring.prediction_files import read_predictions  # pandas is slow to import

    system = read_predictions(path, dataset, progress, columns)
    progress.note(f"Read the drafts in {path} from the column '{system.origin.column}'.")
    return system


def other_system(
    path: Path, split: Split, columns: Mapping[str, str], progress: Progress
) -> System:
    if path.is_file():
        return file_system(path, split.dataset, columns, progress)
    if not path.is_dir():
        raise CurdnetError(f"There is no run or file {path} to compare with.")
    other = Run(path)
    try:
        drafts, dataset = read_drafts(other, split.name), read_dataset(other)
    except CurdnetError as error:
        raise CurdnetError(f"{error} Give that command `--run {path}`.") from error
    theirs = {case.id: (case.organ, case.report) for case in dataset.split(split.name)}
    shared = {organ for organ, _ in theirs.values()} & split.organs.keys()
    ours = {c.id: (organ, c.report) for organ in shared for c in split.organs[organ]}
    if ours != {id: case for id, case in theirs.items() if case[0] in shared}:
        raise CurdnetError(
            f"{path} has other {split.name} cases or reports than this run, and a paired test "
            "needs the same. Index both runs from the same data, with the same seed."
        )
    return System(str(path), {id: draft for id, draft in drafts.items() if id in ours})


def _origin(run: Run, artifact: Artifact) -> Origin:
    settings = run.require(artifact).settings
    return Origin(settings.get("model_id"), settings.get("decode"), settings.get("organ"))


def _stored_system(run: Run, artifact: Artifact, dataset: Dataset) -> System:
    origin, rows = _origin(run, artifact), files.read_jsonl(run.path(artifact))
    nearest = {}
    if all(row.get("nearest") for row in rows):
        training = {case.id: case for case in dataset.split("train")}
        for row in rows:
            # The bank may hold a report masked otherwise than the benchmark's references are.
            case, report = training.get(row["nearest"]["id"]), row["nearest"]["report"]
            nearest[row["id"]] = case.report if case and case.masked == report else report
    probabilities = {
        row["id"]: found["probability"]
        for row in rows
        for found in row.get("findings", ())
        if found["finding"] == "lesion"
    }
    drafts = {row["id"]: row["report"] for row in rows}
    return System(str(run.root), drafts, origin, nearest, probabilities)
