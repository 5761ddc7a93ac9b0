"""What `report-metrics` makes of a finder: the shortcut check, and boxes against outlines."""

from dataclasses import dataclass, field

from curdnet_cli.corpus.cases import Dataset
from curdnet_cli.errors import CurdnetError, Notice
from curdnet_cli.progress import Progress
from curdnet_cli.run import directory
from curdnet_cli.run.directory import Run
from curdnet_cli.scoring.boxes import ScoredScan, StatedBox, score_scan
from curdnet_cli.scoring.shortcuts import Trial
from curdnet_cli.stages.systems import made_with_drafts
from curdnet_cli.storage import files

FORMAT_VERSION = 1


@dataclass(frozen=True)
class FinderChecks:
    trials: list[Trial] = field(default_factory=list)
    scans: list[ScoredScan] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)


def read_finder_checks(run: Run, dataset: Dataset, split: str, progress: Progress) -> FinderChecks:
    """They are empty unless a model with a finder drafted the split."""
    artifact = directory.shortcuts(split)
    if not made_with_drafts(run, split, artifact):
        return FinderChecks()
    stored = files.read_json(run.path(artifact))
    files.check_version(stored.get("format_version"), FORMAT_VERSION, run.path(artifact))
    trials = [Trial(c["id"], c["as_is"], c["painted_out"], c["drawn"]) for c in stored["cases"]]
    outlined, rows = {scan.id: scan for scan in dataset.outlined}, stored["outlined"]
    scans = []
    try:
        for row in progress.track(rows, len(rows), "Scoring boxes"):
            boxes = [StatedBox(lesion["box"], lesion["probability"]) for lesion in row["lesions"]]
            scans.append(score_scan(outlined[row["id"]], boxes))
    except CurdnetError as error:
        message = f"Boxes are not scored. {error} If the scans have moved, index them again."
        return FinderChecks(trials, [], [Notice("no_outlines", message)])
    return FinderChecks(trials, scans)
