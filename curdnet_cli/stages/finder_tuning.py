"""The `train-finder` stage: the long training whose result ships with curdnet."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file

from curdnet_cli.corpus.cases import Dataset, OutlinedScan
from curdnet_cli.errors import CurdnetError
from curdnet_cli.finder.adapters import add_adapters
from curdnet_cli.finder.calibrating import calibrate
from curdnet_cli.finder.descriptors import fit_descriptors, said_of
from curdnet_cli.finder.labels import (
    LabelledExam,
    LabelledView,
    labelled_exams,
    outlined_view,
    scan_key,
)
from curdnet_cli.finder.mark_training import train_caliper_detector
from curdnet_cli.finder.network import LesionFinder
from curdnet_cli.finder.organ_training import MOST_VIEWS, fit_organ_head
from curdnet_cli.finder.scored_exams import ScoredExam, score_val
from curdnet_cli.finder.tuned_file import read_tuned, write_heads, write_tuned
from curdnet_cli.finder.tuning import Tuning
from curdnet_cli.model.hardware import Hardware
from curdnet_cli.model.threads import map_in_threads
from curdnet_cli.progress import Progress
from curdnet_cli.run.dataset import read_dataset
from curdnet_cli.run.directory import Run
from curdnet_cli.storage import files
from curdnet_cli.text.findings import FindingsReader
from curdnet_cli.training.options import TrainOptions, chosen_settings
from curdnet_cli.training.settings import Settings

_MOST_DESCRIBED = 250  # scans of one organ or set, those with the most columns first


@dataclass(frozen=True)
class TuningOptions:
    out: Path
    sources: Sequence[str]
    """With none, every outlined set of the run."""
    steps: int
    training: TrainOptions


def tune_finder(run: Run, options: TuningOptions, progress: Progress) -> list[OutlinedScan]:
    """Write the tuned finder, and return the scans that it learned from.

    The run's reports teach it nothing. Its val exams set the thresholds.
    """
    settings, encoders = chosen_settings(options.training), options.training.encoders
    hardware = Hardware.choose(options.training.device, settings.precision)
    with run.working():
        dataset = read_dataset(run)
        scans, mask = _scans(dataset, options.sources), settings.image.mask_box
        torch.manual_seed(settings.seed)
        base = LesionFinder.untrained(settings.finder, encoders, outlines=True)
        finder, sources, looks = (
            deepcopy(base).run_on(hardware),
            dict[str, list[LabelledView]](),
            [],
        )
        read = map_in_threads(lambda scan: outlined_view(scan, mask), scans)
        for scan, (tissue, view) in zip(
            scans, progress.track(read, len(scans), "Reading outlined scans"), strict=True
        ):
            sources.setdefault(scan.source, []).append(view)
            looks.append(tissue.appearance)

        plan = [
            [scan.image_digest for scan in scans],
            settings.finder.flat(),
            settings.seed,
            options.steps,
            mask,
        ]
        checkpoint = run.root / "finder-checkpoints" / f"{files.digest(plan)[:16]}.safetensors"
        assert finder.outliner
        add_adapters(finder.encoder)
        tuning = Tuning(
            finder.encoder, finder.head, finder.outliner, [*sources.values()], settings.seed
        )
        checkpoint.parent.mkdir(exist_ok=True)
        tuning.run(options.steps, progress, checkpoint)
        finder.organs = sorted({scan.organ for scan in scans})
        finder.tuned_on = frozenset(map(scan_key, scans))
        for frames in "all", "exams":
            finder.keep_reference(frames, torch.from_numpy(np.stack(looks)))

        exams = _val_exams(dataset, finder, settings)
        calibrate(finder, score_val(finder, exams, mask, None, progress), settings.seed, progress)
        # Whoever uses it as it is has a scanner that it has never seen.
        finder.calibration = finder.calibration.for_any_scanner()
        write_tuned(options.out, finder, base, options.steps, scans)
        fit_small_heads(options.out, base, dataset, settings, hardware, progress)
        checkpoint.unlink(missing_ok=True)
    return scans


def fit_small_heads(
    path: Path,
    base: LesionFinder,
    dataset: Dataset,
    settings: Settings,
    hardware: Hardware,
    progress: Progress,
) -> None:
    """Write the descriptors and the organ head beside the tuned file, which stays as it is.

    They learn from the scans that it was tuned on. Val's exams and the other sets only judge them.
    """
    finder, mask = read_tuned(path, base, heads=False).run_on(hardware), settings.image.mask_box
    learned, others = dict[str, list[OutlinedScan]](), dict[str, list[OutlinedScan]]()
    for scan in sorted(dataset.outlined, key=scan_key):
        if scan_key(scan) in finder.tuned_on:
            learned.setdefault(scan.organ, []).append(scan)
        elif scan.split != "test" and finder.knows(scan.organ):
            others.setdefault(scan.source, []).append(scan)

    def scored(groups: dict[str, list[OutlinedScan]]) -> list[ScoredExam]:
        richest = (sorted(group, key=lambda s: -len(said_of(s))) for group in groups.values())
        sample = [scan for group in richest for scan in group[:_MOST_DESCRIBED]]
        return score_val(finder, sample, mask, None, progress)

    val = score_val(finder, _val_exams(dataset, finder, settings), mask, None, progress)
    val += scored(others)
    fit_descriptors(finder, scored(learned), val, progress)
    views = {
        organ: [outlined_view(scan, mask)[1] for scan in scans[:MOST_VIEWS]]
        for organ, scans in learned.items()
    }
    fit_organ_head(finder, views, val, settings.seed, progress)
    write_heads(path, finder)


def _val_exams(dataset: Dataset, finder: LesionFinder, settings: Settings) -> list[LabelledExam]:
    lexicon = Path(settings.targets.lexicon) if settings.targets.lexicon else None
    reader = FindingsReader(dataset.language, lexicon)
    return labelled_exams(dataset.split("val", finder.organs or ()), reader)


def train_calipers(run: Run, options: TuningOptions, progress: Progress) -> list[OutlinedScan]:
    """Write a caliper detector, and return the scans that marks were drawn on."""
    scans, seed = _scans(read_dataset(run), options.sources), chosen_settings(options.training).seed
    weights = train_caliper_detector(scans, options.steps, seed, progress).state_dict()
    with files.replacing(options.out) as scratch:
        save_file({name: tensor.contiguous() for name, tensor in weights.items()}, scratch)
    return scans


def _scans(dataset: Dataset, sources: Sequence[str]) -> list[OutlinedScan]:
    known = sorted({scan.source for scan in dataset.outlined})
    if not known or set(sources) - set(known):
        raise CurdnetError(
            f"The run's outlined sets are: {', '.join(known) or 'none'}. Add the ones to learn "
            "from with `curdnet index-dataset PATH --outlines TABLE_OR_FOLDER`."
        )
    return [s for s in dataset.outlined if s.source in (sources or known) and s.split != "test"]
