"""The `generate --split` stage: drafts for a whole split, from its images alone."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from curdnet_cli.drafting.drafter import Drafter, Exam
from curdnet_cli.drafting.encoding import encode, in_batches
from curdnet_cli.drafting.options import DraftOptions
from curdnet_cli.errors import CurdnetError
from curdnet_cli.imaging.exam import ExamFiles
from curdnet_cli.model.hardware import keep_freed_memory
from curdnet_cli.model.manifest import read_manifest
from curdnet_cli.progress import SILENT, Progress
from curdnet_cli.run import directory
from curdnet_cli.run.dataset import read_dataset
from curdnet_cli.run.directory import DATASET, MODEL, Run
from curdnet_cli.stages.training import seen_message
from curdnet_cli.storage import files
from curdnet_cli.training.features import FeatureStore


@dataclass(frozen=True)
class SplitResult:
    predictions: str
    split: str
    cases: int
    decode: str
    flagged: int
    """How many drafts carry a warning."""
    trained_on: list[str]


def is_drafted(run: Run, split: str) -> bool:
    """Whether the predictions are what the run's own model writes when given no options."""
    trained, model_id = run.require(MODEL).settings, read_manifest(run.path(MODEL))["model_id"]
    settings = _settings(model_id, trained["decode"], None, trained["organs"])
    return run.is_current(directory.predictions(split), settings)


def _settings(model: str, decode: str, organ: str | None, organs: list[str]) -> dict[str, Any]:
    return {"decode": decode, "organ": organ, "organs": organs, "model_id": model}


def draft_split(
    run: Run,
    split: str,
    *,
    model: Path | None = None,
    organ: str | None = None,
    decode: str | None = None,
    progress: Progress = SILENT,
) -> SplitResult:
    """With `model`, a bundle from elsewhere drafts this run's cases."""
    dataset, inputs = read_dataset(run), [DATASET] if model else [DATASET, MODEL]
    # A model that was asked to learn some organs is scored on those.
    subset = [] if model else run.require(MODEL).settings["organs"]
    cases = dataset.split(split, subset)
    if not cases:
        raise CurdnetError(f"The data set has no {split} cases.")
    drafter = Drafter.load(model or run.path(MODEL))
    options = drafter.checked(DraftOptions(organ, decode))
    organ, decode = options.organ, str(options.decode)
    if unknown := sorted({case.organ for case in cases} - set(drafter.organs)):
        progress.warn(f"The model was not trained on these organs: {', '.join(unknown)}.")
    if drafter.language != dataset.language:
        progress.warn("The model writes another language than this data set's reports.")

    keep_freed_memory()
    store = FeatureStore(drafter.network.backbone, drafter.settings, drafter.hardware, progress)
    settings = _settings(drafter.id, decode, organ, subset)
    with run.lock():
        store.fill(cases)
        rows: list[dict[str, Any]] = []
        seen = []
        for batch in in_batches(progress.track(store.stream(cases), len(cases), "Drafting")):
            encodings = encode(drafter.network, batch, drafter.hardware)
            exams = [
                Exam(ExamFiles(tuple(map(Path, case.images))), encoding)
                for case, encoding in zip(cases[len(rows) :], encodings, strict=False)
            ]
            for exam, draft in zip(exams, drafter.draft_all(exams, options), strict=True):
                case, nearest = cases[len(rows)], None
                if drafter.bank:
                    similar = drafter.similar(exam, 1)[0]
                    nearest = {"id": similar.id, "report": similar.report}
                rows.append({"id": case.id} | asdict(draft) | {"nearest": nearest})
                if split != "train" and drafter.familiarity.has_seen(exam.encoding.keys):
                    seen.append(case.id)
        artifact = directory.predictions(split)
        with run.publish(artifact, settings=settings, inputs=inputs) as path:
            files.write_jsonl(path, rows)
    if seen:
        progress.warn(seen_message(seen, split, "The model"))
    flagged = sum(bool(row["warnings"]) for row in rows)
    return SplitResult(str(run.path(artifact)), split, len(rows), decode, flagged, seen)
