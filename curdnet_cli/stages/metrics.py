"""`metrics/`: a split's scores in every format, and the HTML report."""

import shutil
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from curdnet_cli.errors import CurdnetError
from curdnet_cli.progress import SILENT, Progress
from curdnet_cli.report import formats
from curdnet_cli.report.evidence import DIRECTIONS, Evidence
from curdnet_cli.report.examples import CASES_HEADER, scored_cases
from curdnet_cli.report.overlays import Gallery, galleries
from curdnet_cli.run import directory
from curdnet_cli.run.dataset import read_dataset
from curdnet_cli.run.directory import DATASET, METRICS, MODEL, TRAINING, Artifact, Run
from curdnet_cli.run.embeddings import read_embeddings
from curdnet_cli.run.history import read_history
from curdnet_cli.run.lexicon import run_lexicon
from curdnet_cli.scoring.assessment import FORMAT_VERSION, assess
from curdnet_cli.scoring.boxes import BOXES_HEADER, box_scores
from curdnet_cli.scoring.meteor import TIMEOUT_SECONDS
from curdnet_cli.scoring.shortcuts import shortcut_scores
from curdnet_cli.scoring.split import Split
from curdnet_cli.stages.finder_checks import FinderChecks, read_finder_checks
from curdnet_cli.stages.systems import file_system, made_with_drafts, other_system, own_system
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
    """In place of the one that the run's model was trained with."""
    meteor: bool = True
    meteor_timeout: float = TIMEOUT_SECONDS
    html: bool = True
    columns: Mapping[str, str] = field(default_factory=dict)
    """The headers of `id` and `report` in files of predictions."""


def report_metrics(
    run: Run, options: MetricsOptions, progress: Progress = SILENT
) -> dict[str, Any]:
    """Score a split's drafts and write `metrics/`. Returns what its `metrics.json` holds."""
    with run.working():
        dataset = read_dataset(run)
        split = Split(dataset, options.split, options.lexicon or run_lexicon(run))
        if options.predictions is None:
            system = own_system(run, dataset, split.name)
            checks = read_finder_checks(run, dataset, split.name, progress)
            inputs = [directory.predictions(split.name)]
        else:
            system = file_system(options.predictions, dataset, options.columns, progress)
            checks, inputs = FinderChecks(), []
        others = [
            other_system(path, split, options.columns, progress)
            for path in dict.fromkeys(options.compare)
        ]
        timeout = options.meteor_timeout if options.meteor else None
        document = assess(split, system, others, meteor_timeout=timeout, progress=progress)
        for organ, scores in document["organs"].items():
            scores["shortcuts"] = shortcut_scores(split, organ, checks.trials)
        document["boxes"] = box_scores(checks.scans)
        document["warnings"] += map(asdict, checks.notices)
        cases = scored_cases(split, split.arrange(system.drafts))

        settings = _settings(run, options)
        with run.publish(METRICS, settings=settings, inputs=[DATASET, *inputs]) as folder:
            files.write_text(folder / "metrics.md", formats.markdown(document))
            files.write_text(folder / "metrics.tex", formats.latex(document))
            write_csv(folder / "metrics.csv", formats.SCORES_HEADER, formats.score_rows(document))
            write_csv(folder / "cases.csv", CASES_HEADER, (case.row() for case in cases))
            if checks.scans:
                write_csv(folder / "boxes.csv", BOXES_HEADER, (scan.row() for scan in checks.scans))
            if options.html:
                from curdnet_cli.report.page import render_page

                evidence, pictures = _evidence(run, options), _galleries(run, options, checks)
                page = render_page(document, split, cases, evidence, pictures, progress)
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


def _settings(run: Run, options: MetricsOptions) -> dict[str, Any]:
    shown: list[Artifact] = [TRAINING, *(directory.verdicts(options.split, d) for d in DIRECTIONS)]
    beside = [directory.predictions(options.split, "consensus"), directory.shortcuts(options.split)]
    lexicon = options.lexicon or run_lexicon(run)
    return {
        "split": options.split,
        "predictions": options.predictions and files.file_digest(options.predictions),
        "columns": dict(options.columns),
        "compare": [[str(path), _drafts_digest(path, options.split)] for path in options.compare],
        "lexicon": lexicon and files.file_digest(lexicon),
        "meteor": options.meteor and shutil.which("java") is not None,
        "html": options.html,
        # Not inputs, since the report is made without them, but it is out of date once they come.
        "figures": {a.path: run.require(a).digest for a in shown if run.is_current(a)},
        "beside": {
            a.path: run.require(a).digest for a in beside if made_with_drafts(run, options.split, a)
        },
    }


def _drafts_digest(path: Path, split: str) -> str:
    return files.file_digest(path if path.is_file() else path / directory.predictions(split).path)


def _galleries(run: Run, options: MetricsOptions, checks: FinderChecks) -> list[Gallery] | str:
    """Pictures of hits and misses, or why there are none."""
    if checks.notices:
        return checks.notices[0].message
    if not checks.scans:
        return (
            f"Boxes need outlined {options.split} scans and a model with a finder. Run "
            f"`{DATASET.command} --outlines TABLE_OR_FOLDER`, `{MODEL.command}` and "
            f"`{directory.shortcuts(options.split).command}`."
        )
    if not (_drafted_by_own_model(run, options) and (model := run.record(MODEL))):
        return "These boxes are another model's, so the mask_box that hides names is not known."
    try:
        return galleries(checks.scans, tuple(model.settings.get("mask_box") or ()) or None)
    except CurdnetError as error:
        return str(error)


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
