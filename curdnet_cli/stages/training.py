"""The `train` stage: from `dataset/` to `model/` and `training/`."""

import shutil
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from accelerate import Accelerator

from curdnet_cli.errors import CurdnetError
from curdnet_cli.model.bundle import write_bundle
from curdnet_cli.model.hardware import Hardware, keep_freed_memory
from curdnet_cli.model.manifest import read_manifest
from curdnet_cli.model.settings import BackboneSettings, GeneratorSettings, MatcherSettings
from curdnet_cli.progress import SILENT, Progress
from curdnet_cli.run.dataset import read_dataset
from curdnet_cli.run.directory import DATASET, MODEL, TRAINING, Run
from curdnet_cli.run.embeddings import write_embeddings
from curdnet_cli.run.history import Epoch, read_history, write_history
from curdnet_cli.storage import files
from curdnet_cli.text.organs import canonical_organ
from curdnet_cli.training.checkpoint import Checkpoints, Position
from curdnet_cli.training.evaluation import finished_bundle, split_embeddings
from curdnet_cli.training.loop import Trainer, new_accelerator
from curdnet_cli.training.settings import Settings, preset
from curdnet_cli.training.setup import Setup, set_up

# What a model's weights depend on, and so what `--init` cannot change.
_SHAPE = {
    *BackboneSettings.model_fields,
    *GeneratorSettings.model_fields,
    *MatcherSettings.model_fields,
}
_SHAPE -= {"precision", "dropout", "max_tokens", "matcher"}


@dataclass(frozen=True)
class TrainOptions:
    preset: str | None = None
    overrides: Mapping[str, Any] = field(default_factory=dict)
    resume: bool = False
    force: bool = False


@dataclass(frozen=True)
class TrainResult:
    model: str
    model_id: str
    trained: bool
    """False if the model was up to date."""
    best_epoch: int
    epochs: list[Epoch]


def chosen_settings(options: TrainOptions, unfinished: Mapping[str, Any] | None = None) -> Settings:
    """A preset, or else the settings being resumed or adapted, and then the overrides."""
    init = options.overrides.get("init")
    parent = read_manifest(Path(init))["settings"] if init and isinstance(init, str) else None
    if options.preset is None and unfinished:
        base = Settings.stored(unfinished)
    elif parent:
        # Adapting takes smaller steps than training from the start.
        rates = {name: parent[name] / 3 for name in ("learning_rate", "encoder_learning_rate")}
        own = {name: getattr(Settings(), name) for name in ("organs", "lexicon", "k", "max_tokens")}
        inherited = preset(options.preset) if options.preset else Settings().changed(parent | rates)
        base = inherited.changed(own | {name: parent[name] for name in _SHAPE})
    else:
        base = preset(options.preset or "fast")
    settings = base.changed(options.overrides)
    for name in sorted(_SHAPE) if parent else ():
        if parent and getattr(settings, name) != parent[name]:
            raise CurdnetError(f"--init keeps the model's {name}, which is {parent[name]}.")
    return settings.changed({"organs": sorted(set(map(canonical_organ, settings.organs)))})


def train(run: Run, options: TrainOptions, progress: Progress = SILENT) -> TrainResult | None:
    """Returns None on all processes but the first."""
    digest, checkpoints = run.require(DATASET).digest, Checkpoints(run.checkpoints)
    plan = None if options.force else checkpoints.plan()
    settings = chosen_settings(options, _resumed(run, options, plan, digest))
    recorded = _recorded(settings)
    if not options.force and all(
        run.is_current(part, recorded, _upgraded) for part in (MODEL, TRAINING)
    ):
        return _result(run, trained=False)

    accelerator = new_accelerator(settings)
    main = accelerator.is_main_process
    with run.lock() if main else nullcontext():
        going_on = plan is not None and checkpoints.state.exists()
        if plan and going_on:
            _check_resumable(run, plan, recorded, digest, options.resume)
        accelerator.wait_for_everyone()
        if main and not going_on:
            checkpoints.begin(recorded, digest)
        try:
            _train(run, settings, recorded, accelerator, progress if main else SILENT)
        except CurdnetError:
            if main and not checkpoints.state.exists():
                checkpoints.clear()
            raise
        accelerator.end_training()
        return _result(run, trained=True) if main else None


def _resumed(
    run: Run, options: TrainOptions, plan: Mapping[str, Any] | None, dataset: str
) -> dict[str, Any] | None:
    """The settings that resuming takes over. Those for other data, such as the demo's, never."""
    if options.resume and plan and plan["dataset"] == dataset:
        last = plan["settings"]
    elif options.resume and not options.overrides and run.is_current(MODEL):
        last = run.require(MODEL).settings
    else:
        return None
    return last


def _recorded(settings: Settings) -> dict[str, Any]:
    """The settings, with the content of the files that they name."""
    sources = {}
    if settings.init:
        sources["init_id"] = read_manifest(Path(settings.init))["model_id"]
    if settings.lexicon and Path(settings.lexicon).is_file():
        sources["lexicon_digest"] = files.file_digest(Path(settings.lexicon))
    return settings.model_dump() | sources


def _upgraded(recorded: Mapping[str, Any]) -> dict[str, Any]:
    """An earlier release's record, as this one would write it."""
    return {**recorded, **Settings.stored(recorded).model_dump()}


def _check_resumable(
    run: Run, plan: Mapping[str, Any], settings: Mapping[str, Any], dataset: str, resume: bool
) -> None:
    way_out = f"To start again, delete {run.checkpoints} or pass --force to `curdnet train`"
    if not resume:
        raise CurdnetError(
            "This run holds an unfinished training. Go on with `curdnet train --resume`. "
            f"{way_out}."
        )
    if plan["dataset"] != dataset:
        raise CurdnetError(f"The data set has changed since the unfinished training. {way_out}.")
    for name, value in _upgraded(plan["settings"]).items():
        if files.digest(settings.get(name)) != files.digest(value):
            raise CurdnetError(
                f"The unfinished training has {name} = {value}, not {settings.get(name)}. "
                f"Resume with the same settings. {way_out}."
            )


def _train(
    run: Run,
    settings: Settings,
    recorded: dict[str, Any],
    accelerator: Accelerator,
    progress: Progress,
) -> None:
    checkpoints = Checkpoints(run.checkpoints)
    hardware = Hardware.choose(accelerator.device, settings.precision)
    with accelerator.local_main_process_first():
        setup = set_up(read_dataset(run), settings, hardware, progress)
        keep_freed_memory()
        progress.note(
            f"Training on {len(setup.splits['train']):,} cases with {settings.backbone}"
            f"{'' if settings.pretrained else ' (random weights)'}, "
            f"on {hardware.device.type} in {hardware.precision}"
        )
        setup.store.fill(case for cases in setup.splits.values() for case in cases)
        if setup.train_store is not setup.store:
            setup.train_store.fill(setup.splits["train"])
        if accelerator.is_main_process and not checkpoints.state.exists():
            _warn_of_seen_cases(setup, progress)
            _write_embeddings(setup, checkpoints.folder, "untrained", progress)

    trainer = Trainer(setup, accelerator, checkpoints, progress)
    finite = trainer.fit()
    if not accelerator.is_main_process:
        return
    if trainer.best:
        _publish(run, setup, recorded, trainer.position, progress)
    checkpoints.clear()
    if not finite:
        kept = f"The best model, of epoch {trainer.position.best_epoch}, is in {run.path(MODEL)}."
        raise CurdnetError(
            f"The loss became NaN at step {trainer.position.step + 1}, so training stopped. "
            f"{kept if trainer.best else 'No epoch had ended, and no model was replaced.'} "
            'Try a lower learning_rate, or precision = "fp32", in --config.'
        )


def _warn_of_seen_cases(setup: Setup, progress: Progress) -> None:
    if setup.parent and (familiarity := setup.parent.familiarity):
        for split in ("val", "test"):
            cases = setup.splits[split]
            if ids := [c.id for c in cases if familiarity.has_seen(setup.store.frames(c).keys)]:
                progress.warn(seen_message(ids, split, "The model given to --init"))


def seen_message(ids: list[str], split: str, model: str) -> str:
    listed = ", ".join(ids[:5]) + ", ..." * (len(ids) > 5)
    return (
        f"{model} was trained on images of {len(ids)} {split} cases ({listed}). "
        "Scores on them flatter it."
    )


def _write_embeddings(setup: Setup, folder: Path, state: str, progress: Progress) -> None:
    for split in ("val", "test"):
        if setup.settings.matcher and setup.splits[split]:
            write_embeddings(folder, split, state, split_embeddings(setup, split, progress))


def _publish(
    run: Run, setup: Setup, recorded: dict[str, Any], position: Position, progress: Progress
) -> None:
    bundle = finished_bundle(setup, progress)
    _write_embeddings(setup, run.checkpoints, "trained", progress)
    with run.publish(MODEL, settings=recorded, inputs=[DATASET]) as folder:
        model_id = write_bundle(folder, bundle)
        if kept := run.keep_model(unless=model_id):
            progress.note(f"The model that this one replaces is kept in {kept}")
    with run.publish(TRAINING, settings=recorded, inputs=[DATASET, MODEL]) as folder:
        write_history(folder, position.history, position.best_epoch)
        for embeddings in run.checkpoints.glob("[!.]*.npz"):
            shutil.copy(embeddings, folder)


def _result(run: Run, trained: bool) -> TrainResult:
    history, path = read_history(run), run.path(MODEL)
    model_id = read_manifest(path)["model_id"]
    return TrainResult(str(path), model_id, trained, history["best_epoch"], history["epochs"])
