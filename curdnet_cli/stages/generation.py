"""The `generate --split` stage: drafts for a whole split, from its images alone."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from curdnet_cli.corpus.cases import Case, Dataset
from curdnet_cli.corpus.same_patient import showing_any
from curdnet_cli.drafting.drafter import Drafter, Exam
from curdnet_cli.drafting.encoding import encode, in_batches
from curdnet_cli.drafting.notices import is_flagged
from curdnet_cli.drafting.options import DraftOptions
from curdnet_cli.drafting.overlay import write_overlays
from curdnet_cli.drafting.results import Draft
from curdnet_cli.drafting.trained import TrainedModel
from curdnet_cli.errors import CurdnetError
from curdnet_cli.finder.labels import scan_key
from curdnet_cli.imaging.exam import gather_exam
from curdnet_cli.model.frames import read_pixels
from curdnet_cli.model.manifest import read_manifest
from curdnet_cli.progress import SILENT, Progress
from curdnet_cli.run import directory
from curdnet_cli.run.dataset import read_dataset
from curdnet_cli.run.directory import DATASET, MODEL, Artifact, Run
from curdnet_cli.stages import shortcut_check
from curdnet_cli.stages.training import seen_message
from curdnet_cli.storage import files
from curdnet_cli.text.findings import LESION, FindingsReader
from curdnet_cli.text.language import LANGUAGES
from curdnet_cli.training.features import FeatureStore

SHORTCUTS_VERSION = 1
_SHORTCUT_CASES = 60  # of each organ, since each costs the finder up to two more passes


@dataclass(frozen=True)
class SplitResult:
    predictions: str
    split: str
    cases: int
    decode: str
    flagged: int
    """How many drafts carry a warning about their exam."""
    trained_on: list[str]


def is_drafted(run: Run, split: str) -> bool:
    """Whether the predictions are what the run's own model writes when given no options."""
    trained, manifest = run.require(MODEL).settings, read_manifest(run.path(MODEL))
    options = DraftOptions(decode=trained["decode"])
    settings = _settings(manifest["model_id"], options, trained["organs"])
    expected = {a: settings | {"decode": d} for d, a in _predictions(split, options).items()}
    if manifest.get("finder"):
        expected[directory.shortcuts(split)] = settings
    return all(run.is_current(artifact, made) for artifact, made in expected.items())


def draft_split(
    run: Run,
    split: str,
    *,
    model: Path | None = None,
    options: DraftOptions | None = None,
    overlay: Path | None = None,
    device: str | None = None,
    encoders: Path | None = None,
    progress: Progress = SILENT,
) -> SplitResult:
    """With `model`, the built-in model or a bundle from elsewhere drafts this run's cases."""
    with run.working():
        dataset, inputs = read_dataset(run), [DATASET] if model else [DATASET, MODEL]
        # A model that was asked to learn some organs is scored on those.
        subset = [] if model else run.require(MODEL).settings["organs"]
        cases = dataset.split(split, subset)
        if not cases:
            raise CurdnetError(f"The data set has no {split} cases.")
        drafter = Drafter.load(model or run.path(MODEL), device, encoders)
        options, learned = options or DraftOptions(), set[int]()
        if isinstance(drafter, TrainedModel):
            options = options.checked(drafter.organs, drafter.settings.decoding.decode)
            artifacts = _predictions(split, options)
            learned = set() if split == "train" else set(drafter.familiarity.seen.tolist())
        else:
            language = dataset.language if dataset.language in LANGUAGES else None
            options = drafter.checked(replace(options, language=options.language or language))
            artifacts = {"grounded": directory.predictions(split)}
        if unknown := sorted({case.organ for case in cases} - set(drafter.organs)):
            progress.warn(f"The model was not trained on these organs: {', '.join(unknown)}.")
        if (options.language or drafter.language) != dataset.language:
            progress.warn("The model writes another language than this data set's reports.")

        rows: dict[str, list[dict[str, Any]]] = {decode: [] for decode in artifacts}
        frames, flagged, stated = {}, 0, {}
        for case, exam, drafts in _drafted(drafter, cases, options, [*rows], progress):
            similar = drafter.similar(exam, 1)[0] if drafter.bank else None
            nearest = similar and {"id": similar.id, "report": similar.report}
            for draft in drafts:
                rows[draft.decode].append({"id": case.id} | asdict(draft) | {"nearest": nearest})
            flagged += is_flagged(drafts[0].warnings)
            stated[case.id] = drafts[0].organ, bool(drafts[0].lesions)
            if learned:
                frames[case] = exam.encoding.keys
            if overlay:
                shown = drafts[0].lesions + drafts[0].asked
                write_overlays(overlay, exam.files.images, shown, drafter.mask_box, case.id)

        seen = dict.fromkeys(showing_any(frames, learned))
        settings = _settings(drafter.id, options, subset)
        for decode, artifact in artifacts.items():
            with run.publish(artifact, settings=settings | {"decode": decode}, inputs=inputs) as to:
                files.write_jsonl(to, (r | {"trained_on": r["id"] in seen} for r in rows[decode]))
        if drafter.finder:
            document = {
                "format_version": SHORTCUTS_VERSION,
                "cases": _shortcut_check(drafter, cases, stated, dataset.language, progress),
                "outlined": _outlined_lesions(drafter, dataset, split, learned, progress),
            }
            with run.publish(directory.shortcuts(split), settings=settings, inputs=inputs) as to:
                files.write_json(to, document)
    if seen:
        progress.warn(seen_message([*seen], split, "The model"))
    path = str(run.path(directory.predictions(split)))
    return SplitResult(path, split, len(cases), str(options.decode), flagged, [*seen])


def _predictions(split: str, options: DraftOptions) -> dict[str, Artifact]:
    """By decoding. Consensus drafts come with grounded ones, since the same pass gives both."""
    artifacts = {str(options.decode): directory.predictions(split)}
    if options.decode == "grounded":
        artifacts["consensus"] = directory.predictions(split, "consensus")
    return artifacts


def _settings(model: str, options: DraftOptions, organs: list[str] | None) -> dict[str, Any]:
    settings = {"decode": options.decode, "organ": options.organ, "organs": organs or []}
    return (
        settings
        | {"model_id": model}
        | ({"language": options.language} if options.language else {})
    )


def _drafted(
    drafter: Drafter,
    cases: Sequence[Case],
    options: DraftOptions,
    decodings: Sequence[str],
    progress: Progress,
) -> Iterator[tuple[Case, Exam, list[Draft]]]:
    """CURDNet takes cases in batches, from the features that training has cached.

    Of several `decodings`, all but the last are grounded.
    """
    if not isinstance(drafter, TrainedModel):
        for case in progress.track(cases, len(cases), "Drafting"):
            exam = drafter.examine(case.images)
            yield case, exam, [drafter.draft(exam, options)]
        return
    store = FeatureStore(
        drafter.network.backbone, drafter.settings.image, drafter.hardware, progress
    )
    store.fill(cases)
    done = 0
    for batch in in_batches(progress.track(store.stream(cases), len(cases), "Drafting")):
        own = cases[done : (done := done + len(batch))]
        encodings = encode(drafter.network, batch, drafter.hardware)
        exams = list(map(Exam, (gather_exam(case.images) for case in own), encodings))
        assessed = drafter.assess(exams, replace(options, decode=decodings[-1]))
        for case, exam, found in zip(own, exams, assessed, strict=True):
            yield case, exam, [drafter.write(found, replace(options, decode=d)) for d in decodings]


def _shortcut_check(
    drafter: Drafter,
    cases: Sequence[Case],
    stated: Mapping[str, tuple[str, bool]],
    language: str,
    progress: Progress,
) -> list[dict[str, Any]]:
    """`stated` has each case's drafted organ, and whether a lesion was found in it as it is."""
    shuffled = sorted(cases, key=lambda case: files.digest(["shortcut", case.id]))
    sample = [
        case
        for organ in sorted({case.organ for case in cases})
        for case in [case for case in shuffled if case.organ == organ][:_SHORTCUT_CASES]
    ]
    reader, rows = FindingsReader(language, drafter.lexicon), []
    for seed, case in enumerate(progress.track(sample, len(sample), "Checking for shortcuts")):
        images, (organ, as_is) = [*map(Path, case.images)], stated[case.id]
        normal = LESION not in reader.read(case.report, case.organ)
        painted = shortcut_check.painted_out(drafter, images, organ)
        drawn = shortcut_check.with_calipers(drafter, images, organ, seed) if normal else None
        rows.append({"id": case.id, "as_is": as_is, "painted_out": painted, "drawn": drawn})
    return rows


def _outlined_lesions(
    drafter: Drafter, dataset: Dataset, split: str, learned: set[int], progress: Progress
) -> list[dict[str, Any]]:
    scans = held_out = [s for s in dataset.outlined if s.split == split]
    if isinstance(drafter, TrainedModel):
        image = drafter.settings.image
        scans = [s for s in scans if learned.isdisjoint(read_pixels(Path(s.image), image).keys)]
    scans = [s for s in scans if not (drafter.finder and scan_key(s) in drafter.finder.tuned_on)]
    if seen := len(held_out) - len(scans):
        progress.warn(
            f"The model was trained on {seen} outlined {split} scans. Scores leave them out."
        )
    rows = []
    for scan in progress.track(scans, len(scans), "Finding lesions in outlined scans"):
        search = drafter.find_lesions([Path(scan.image)], scan.organ)
        rows.append({"id": scan.id, "lesions": [*map(asdict, search.lesions if search else [])]})
    return rows
