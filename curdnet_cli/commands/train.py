"""`curdnet train`."""

import os
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from curdnet_cli.commands.console import (
    DEFAULT_RUN,
    DeviceOption,
    JsonOption,
    RunOption,
    out,
    print_json,
)
from curdnet_cli.commands.terminal import TerminalProgress
from curdnet_cli.corpus.echodice import STRATEGIES
from curdnet_cli.model.pretrained import ENCODERS_VARIABLE

if TYPE_CHECKING:
    from curdnet_cli.stages.training import TrainOptions, TrainResult

EXAMPLE = "curdnet train --organs all --sampler echodice --preset fast"


def _use_encoders(folder: Path | None) -> Path | None:
    if folder:
        os.environ[ENCODERS_VARIABLE] = str(folder)
    return folder


PresetOption = Annotated[str | None, typer.Option(help="fast (the default), best or paper.")]
OrgansOption = Annotated[str | None, typer.Option(help="all, or a list such as thyroid,liver.")]
SamplerOption = Annotated[
    str | None, typer.Option(help=f"{', '.join(STRATEGIES)} or your own FILE.py:NAME.")
]
NoMatcherOption = Annotated[bool, typer.Option("--no-matcher", help="Train the generator alone.")]
BackboneOption = Annotated[str | None, typer.Option(help="A timm model name, or a folder.")]
EpochsOption = Annotated[int | None, typer.Option(help="The most epochs to train for.")]
SeedOption = Annotated[int | None, typer.Option(help="Seeds weights, batches and augmentation.")]
ConfigOption = Annotated[
    Path | None, typer.Option(help="A TOML or JSON file that overrides any of the settings.")
]
EncodersOption = Annotated[
    Path | None,
    typer.Option(
        envvar=ENCODERS_VARIABLE,
        callback=_use_encoders,
        help="Take pretrained encoders from this `fetch-encoders` folder, not from the hub.",
    ),
]


def command(
    organs: OrgansOption = None,
    sampler: SamplerOption = None,
    no_matcher: NoMatcherOption = False,
    preset: PresetOption = None,
    backbone: BackboneOption = None,
    epochs: EpochsOption = None,
    seed: SeedOption = None,
    batch_size: Annotated[int | None, typer.Option(help="Cases in a batch.")] = None,
    k: Annotated[int | None, typer.Option(help="Organs in a batch.")] = None,
    config: ConfigOption = None,
    init: Annotated[Path | None, typer.Option(help="Adapt this trained model bundle.")] = None,
    encoders: EncodersOption = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on from the checkpoint.")] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Start afresh, even if up to date or unfinished.")
    ] = False,
    device: DeviceOption = None,
    run: RunOption = DEFAULT_RUN,
    as_json: JsonOption = False,
) -> None:
    """Train ReportMatcher and ReportGenerator, then the lesion finder, and write model/."""
    from curdnet_cli.run.directory import Run
    from curdnet_cli.stages.training import train

    options = train_options(
        preset,
        config,
        organs,
        no_matcher,
        device,
        sampler=sampler,
        backbone=backbone,
        epochs=epochs,
        seed=seed,
        batch_size=batch_size,
        k=k,
        init=init and str(init),
    )
    result = train(Run(run), replace(options, resume=resume, force=force), TerminalProgress())
    if result and as_json:
        print_json(asdict(result))
    elif result:
        print_training(result)


def train_options(
    preset: str | None,
    config: Path | None,
    organs: str | None,
    no_matcher: bool,
    device: str | None = None,
    **flags: Any,
) -> "TrainOptions":
    """Flags win over the settings file, and that wins over the preset."""
    from curdnet_cli.stages.training import TrainOptions
    from curdnet_cli.training.settings import read_config

    overrides = read_config(config) if config else {}
    overrides |= {name: value for name, value in flags.items() if value is not None}
    if no_matcher:
        overrides["matcher"] = False
    if organs is not None:
        overrides["organs"] = organs
    if isinstance(listed := overrides.get("organs"), str):
        names = [name.strip() for name in listed.replace("，", ",").split(",")]
        overrides["organs"] = [name for name in names if name.lower() not in ("", "all")]
    return TrainOptions(preset, overrides, device=device)


def print_training(result: "TrainResult") -> None:
    val = result.epochs[result.best_epoch - 1]["val"]
    state = "Wrote" if result.trained else "Already up to date (--force trains again):"
    out.print(
        f"{state} {result.model} (model {result.model_id}, epoch {result.best_epoch} of "
        f"{len(result.epochs)}, val BLEU-4 {val['bleu4']:.3f})",
        soft_wrap=True,
    )
