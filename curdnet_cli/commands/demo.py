"""`curdnet demo`."""

import os
import shlex
from typing import Annotated

import typer
from rich.table import Table

from curdnet_cli.commands.console import DEFAULT_RUN, JsonOption, RunOption, out, print_json
from curdnet_cli.commands.pipeline import pipeline_document, print_pipeline
from curdnet_cli.commands.terminal import TerminalProgress

EXAMPLE = "curdnet demo --run runs/demo"


def command(
    language: Annotated[str, typer.Option(help="Of the reports: en or zh.")] = "en",
    cases: Annotated[int, typer.Option(min=30, max=100_000, help="How many to simulate.")] = 450,
    seed: Annotated[int, typer.Option(min=0, help="Seeds the scans.")] = 0,
    run: RunOption = DEFAULT_RUN,
    as_json: JsonOption = False,
) -> None:
    """Simulate scans, run the whole pipeline on them, and show drafts beside the truth."""
    from curdnet_cli.run.directory import Run
    from curdnet_cli.stages.demo import DESCRIPTION, run_demo

    progress = TerminalProgress()
    progress.note(DESCRIPTION)
    result, examples = run_demo(Run(run), cases, seed, language, progress)
    if as_json:
        about = {"simulated": True, "note": DESCRIPTION, "examples": examples}
        print_json(pipeline_document(result) | about)
        return
    print_pipeline(result, run)
    table = Table("Case", "Draft", "Truth", title="Simulated test cases", show_lines=True)
    for example in examples:
        table.add_row(f"{example['id']}\n{example['organ']}", example["draft"], example["truth"])
    out.print(table)
    out.print(DESCRIPTION, soft_wrap=True)
    images = shlex.join(os.path.relpath(image) for image in examples[0]["images"])
    out.print(f"Next: curdnet generate --run {run} {images}", soft_wrap=True)
    out.print(f"  or: curdnet serve --run {run}", soft_wrap=True)
