"""`curdnet pipeline`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from curdnet_cli.commands import index_dataset as indexing
from curdnet_cli.commands import train as training
from curdnet_cli.commands.console import (
    DEFAULT_RUN,
    DeviceOption,
    JsonOption,
    RunOption,
    out,
    print_json,
)
from curdnet_cli.commands.judge import print_verdicts
from curdnet_cli.commands.report_metrics import print_metrics, print_metrics_warnings
from curdnet_cli.commands.terminal import TerminalProgress
from curdnet_cli.run.directory import METRICS, Run
from curdnet_cli.scoring.judge.options import JudgeOptions

if TYPE_CHECKING:
    from curdnet_cli.stages.pipeline import PipelineResult

EXAMPLE = "curdnet pipeline data/usreport --run runs/benchmark"


def command(
    path: indexing.SourceArgument,
    column: indexing.ColumnOption = None,
    images: indexing.ImagesOption = None,
    outlines: indexing.OutlinesOption = None,
    encoding: indexing.EncodingOption = None,
    section: indexing.SectionOption = None,
    skip_bad: indexing.SkipBadOption = False,
    organs: training.OrgansOption = None,
    sampler: training.SamplerOption = None,
    no_matcher: training.NoMatcherOption = False,
    preset: training.PresetOption = None,
    backbone: training.BackboneOption = None,
    epochs: training.EpochsOption = None,
    seed: training.SeedOption = None,
    config: training.ConfigOption = None,
    encoders: training.EncodersOption = None,
    endpoint: Annotated[
        str | None,
        typer.Option(help="An OpenAI-compatible server for the judge to send reports to."),
    ] = None,
    llm: Annotated[str | None, typer.Option(help="The model's name on that server.")] = None,
    limit: Annotated[int | None, typer.Option(help="Judge a sample of this many queries.")] = None,
    device: DeviceOption = None,
    run: RunOption = DEFAULT_RUN,
    as_json: JsonOption = False,
) -> None:
    """Run every stage in order, skipping those that are up to date.

    With no training options, a model that was trained on the same data is kept.
    """
    from curdnet_cli.stages.indexing import IndexOptions
    from curdnet_cli.stages.pipeline import run_pipeline

    flags: dict[str, Any] = {"sampler": sampler, "backbone": backbone, "epochs": epochs}
    result = run_pipeline(
        Run(run),
        path,
        IndexOptions(
            indexing.parse_columns(column),
            images,
            skip_bad,
            outlines=outlines or (),
            encoding=encoding,
            sections=section or (),
        ),
        training.train_options(preset, config, organs, no_matcher, device, seed=seed, **flags),
        JudgeOptions(endpoint=endpoint, llm=llm, limit=limit),
        TerminalProgress(),
    )
    if as_json:
        print_json(pipeline_document(result))
    else:
        print_pipeline(result, run)


def pipeline_document(result: "PipelineResult") -> dict[str, Any]:
    indexing.print_index_warnings(result.index)
    print_metrics_warnings(result.metrics)
    return {
        "dataset": indexing.index_document(result.index),
        "training": asdict(result.training),
        "judge": result.verdicts,
        "metrics": result.metrics,
        "skipped": result.skipped,
    }


def print_pipeline(result: "PipelineResult", run: Path) -> None:
    indexing.print_index(result.index)
    training.print_training(result.training)
    print_metrics(result.metrics, Run(run).path(METRICS))
    for verdicts in result.verdicts.values():
        print_verdicts(verdicts)
    if result.skipped:
        out.print(f"Already up to date: {', '.join(result.skipped)}.", soft_wrap=True)
    out.print(f"Open {Run(run).path(METRICS) / 'report.html'} for the figures.", soft_wrap=True)
