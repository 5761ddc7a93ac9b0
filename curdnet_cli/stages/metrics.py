"""`metrics/`: a split's scores in every format, and the HTML report."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from curdnet_cli.corpus.cases import Dataset
from curdnet_cli.errors import CurdnetError
from curdnet_cli.progress import SILENT, Progress
from curdnet_cli.report import formats
from curdnet_cli.report.evidence import DIRECTIONS, Evidence
from curdnet_cli.report.examples import CASES_HEADER, scored_cases
from curdnet_cli.run import directory
from curdnet_cli.run.dataset import read_dataset
from curdnet_cli.run.directory import DATASET, METRICS, MODEL, TRAINING, Artifact, Run
from curdnet_cli.run.embeddings import read_embeddings
from curdnet_cli.run.history import read_history
from curdnet_cli.scoring.assessment import FORMAT_VERSION, System, assess
from curdnet_cli.scoring.meteor import TIMEOUT_SECONDS
from curdnet_cli.scoring.split import Split
from curdnet_cli.storage import files
from curdnet_cli.storage.spreadsheet import write_csv


@dataclass(frozen=True)
class MetricsOptions:
    split: str = "test"
    predictions: Path | None = None
    """Anyone's predictions, in place of the run's own."""
    compare: tuple[Path, ...] = ()
    """Other runs, or files of predictions."""
    lexicon: Path | None = None
    meteor: bool = True
    meteor_timeout: float = TIMEOUT_SECONDS
    html: bool = True


def report_metrics(
    run: Run, options: MetricsOptions, progress: Progress = SILENT
) -> dict[str, Any]:
    """Score a split's drafts and write `metrics/`. Returns what its `metrics.json` holds."""
    run.require(DATASET)  # before the lock, which would make the run's folder
    with run.lock():
        dataset = read_dataset(run)
        split = Split(dataset, options.split, options.lexicon)
        if options.predictions is None:
            system, inputs = (
                _own_system(run, dataset, split.name),
                [directory.predictions(split.name)],
            )
        else:
            system, inputs = _file_system(options.predictions, dataset, progress), []
        others = [_other_system(path, split, progress) for path in dict.fromkeys(options.compare)]
        timeout = options.meteor_timeout if options.meteor else None
        document = assess(split, system, others, meteor_timeout=timeout, progress=progress)
        cases = scored_cases(split, split.arrange(system.drafts))

        settings = _settings(run, options)
        with run.publish(METRICS, settings=settings, inputs=[DATASET, *inputs]) as folder:
            files.write_text(folder / "metrics.md", formats.markdown(document))
            files.write_text(folder / "metrics.tex", formats.latex(document))
            write_csv(folder / "metrics.csv", formats.SCORES_HEADER, formats.score_rows(document))
            write_csv(folder / "cases.csv", CASES_HEADER, (case.row() for case in cases))
            if options.html:
                from curdnet_cli.report.page import render_page

                page = render_page(document, split, cases, _evidence(run, options), progress)
                files.write_text(folder / "report.html", page)
            document["files"] = sorted(["metrics.json", *(path.name for path in folder.iterdir())])
            files.write_json(folder / "metrics.json", document)
    return document


def metrics_are_current(run: Run, options: MetricsOptions) -> bool:
    """Whether `report_metrics` would write again what `metrics/` holds, figures included."""
    return run.is_current(METRICS, _settings(run, options))


def read_metrics(run: Run) -> dict[str, Any]:
    run.require(METRICS)
    path = run.path(METRICS) / "metrics.json"
    document = files.read_json(path)
    files.check_version(document.get("format_version"), FORMAT_VERSION, path)
    return document


def read_drafts(run: Run, split: str) -> dict[str, str]:
    """A run's own drafts of a split, by case id."""
    return {row["id"]: row["report"] for row in _own_rows(run, split)}


def _own_rows(run: Run, split: str) -> list[dict[str, Any]]:
    run.require(directory.predictions(split))
    return files.read_jsonl(run.path(directory.predictions(split)))


def _own_system(run: Run, dataset: Dataset, split: str) -> System:
    try:
        rows = _own_rows(run, split)
    except CurdnetError as error:
        hint = "To score drafts that were made elsewhere, give --predictions FILE."
        raise CurdnetError(f"{error} {hint}") from error
    nearest = {}
    if all(row.get("nearest") for row in rows):
        training = {case.id: case for case in dataset.split("train")}
        for row in rows:
            # The bank may hold a report masked otherwise than the benchmark's references are.
            case, report = training.get(row["nearest"]["id"]), row["nearest"]["report"]
            nearest[row["id"]] = case.report if case and case.masked == report else report
    return System(str(run.root), {row["id"]: row["report"] for row in rows}, nearest)


def _file_system(path: Path, dataset: Dataset, progress: Progress) -> System:
    from curdnet_cli.scoring.prediction_files import read_predictions  # pandas is slow to import

    return System(str(path), read_predictions(path, dataset, progress))


def _other_system(path: Path, split: Split, progress: Progress) -> System:
    if path.is_file():
        return _file_system(path, split.dataset, progress)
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


def _settings(run: Run, options: MetricsOptions) -> dict[str, Any]:
    shown: list[Artifact] = [TRAINING, *(directory.verdicts(options.split, d) for d in DIRECTIONS)]
    return {
        "split": options.split,
        "predictions": options.predictions and files.file_digest(options.predictions),
        "compare": [[str(path), _drafts_digest(path, options.split)] for path in options.compare],
        "lexicon": options.lexicon and files.file_digest(options.lexicon),
        "meteor": options.meteor and shutil.which("java") is not None,
        "html": options.html,
        # Not inputs, since the report is made without them, but it is out of date once they come.
        "figures": {a.path: run.require(a).digest for a in shown if run.is_current(a)},
    }


def _drafts_digest(path: Path, split: str) -> str:
    return files.file_digest(path if path.is_file() else path / directory.predictions(split).path)


def _evidence(run: Run, options: MetricsOptions) -> Evidence:
    """What the run holds about the model that made the drafts, and why anything is missing."""
    split = options.split
    if not _drafted_by_own_model(run, options):
        return Evidence.absent(
            "These drafts were not made by this run's model, so there is no training to show. "
            f"Run `{TRAINING.command}` and `{directory.predictions(split).command}`, then "
            f"`{METRICS.command}` without --predictions."
        )
    try:
        history = read_history(run)
    except CurdnetError as error:
        return Evidence.absent(str(error))
    if split == "train":
        reason = "The matcher is shown for val and test. Choose one with --split."
        return Evidence.absent(reason, history)
    try:
        spaces = {state: read_embeddings(run, split, state) for state in ("untrained", "trained")}
    except CurdnetError as error:
        return Evidence.absent(str(error), history)

    from curdnet_cli.stages.judging import read_verdicts

    verdicts: dict[str, dict[str, Any] | str] = {}
    for direction in DIRECTIONS:
        try:
            verdicts[direction] = read_verdicts(run, split, direction)
        except CurdnetError as error:
            verdicts[direction] = f"{error} Then run `{METRICS.command}` again."
    return Evidence(history, spaces, verdicts)


def _drafted_by_own_model(run: Run, options: MetricsOptions) -> bool:
    if options.predictions is not None:
        return False
    drafter = run.require(directory.predictions(options.split)).settings["model_id"]
    manifest = run.path(MODEL) / "manifest.json"
    return manifest.is_file() and files.read_json(manifest).get("model_id") == drafter
