"""`curdnet judge`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from curdnet_cli.commands.console import DEFAULT_RUN, JsonOption, RunOption, out, print_json
from curdnet_cli.commands.terminal import TerminalProgress
from curdnet_cli.scoring.judge.options import JudgeOptions

EXAMPLE = "curdnet judge --direction i2t --limit 100 --endpoint http://127.0.0.1:8080/v1 --llm NAME"


def command(
    direction: Annotated[
        str, typer.Option(metavar="i2t|t2i", help="Image to text, or text to image.")
    ] = JudgeOptions.direction,
    k: Annotated[
        int, typer.Option("--k", help="How many of the top and of the bottom to judge.")
    ] = JudgeOptions.k,
    limit: Annotated[
        int | None, typer.Option(help="Judge a fixed random sample of this many queries.")
    ] = None,
    split: Annotated[
        str, typer.Option(metavar="val|test", help="The split to rank.")
    ] = JudgeOptions.split,
    endpoint: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help="An OpenAI-compatible server to send reports to. "
            "Its key, if it has one, comes from CURDNET_LLM_API_KEY.",
        ),
    ] = None,
    llm: Annotated[
        str | None, typer.Option(metavar="NAME", help="The model's name on that server.")
    ] = None,
    prompt: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Your own instructions for the model.")
    ] = None,
    concurrency: Annotated[
        int, typer.Option(help="The most requests in flight at once.")
    ] = JudgeOptions.concurrency,
    timeout: Annotated[
        float, typer.Option(help="Seconds to wait for one reply.")
    ] = JudgeOptions.timeout,
    retry_unreadable: Annotated[
        bool,
        typer.Option("--retry-unreadable", help="Ask again where a cached answer was unreadable."),
    ] = False,
    lexicon: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A lexicon for the built-in judge, not the model's own."),
    ] = None,
    run: RunOption = DEFAULT_RUN,
    as_json: JsonOption = False,
) -> None:
    """Score the matcher's ranking with ReportJudger, before and after training.

    With no --endpoint, a built-in judge compares organ and findings.
    """
    from curdnet_cli.run.directory import Run
    from curdnet_cli.stages.judging import judge_split

    options = JudgeOptions(
        direction=direction.lower(),
        split=split.lower(),
        k=k,
        limit=limit,
        endpoint=endpoint,
        llm=llm,
        prompt=prompt,
        lexicon=lexicon,
        concurrency=concurrency,
        timeout=timeout,
        retry_unreadable=retry_unreadable,
    )
    verdicts = judge_split(Run(run), options, TerminalProgress())
    (print_json if as_json else print_verdicts)(verdicts)


def print_verdicts(verdicts: Mapping[str, Any]) -> None:
    from rich import box
    from rich.table import Table

    from curdnet_cli.scoring.judge.control_pairs import describe_controls

    way = {"i2t": "image to text", "t2i": "text to image"}[verdicts["direction"]]
    name = "LLM-" if verdicts["judge"] == "llm" else ""
    table = Table(
        "Organ", title=f"Share judged relevant: {verdicts['split']}, {way}", box=box.SIMPLE_HEAD
    )
    ends = [f"{state}\n{name}{end}@K" for state in ("Trained", "Untrained") for end in "TB"]
    for heading in ("Queries", "K", *ends, "Random\npairs"):
        table.add_column(heading, justify="right")
    table.collapse_padding = True
    groups = [("all", verdicts), *verdicts["organs"].items()]
    for organ, scores in groups[1:] if len(groups) == 2 else groups:
        for row, k in enumerate(scores["trained"]["by_k"]):
            cells = [
                _share(scores[state]["by_k"][k][end])
                for state in ("trained", "untrained")
                for end in ("top", "bottom")
            ]
            if row == 0:
                table.add_row(organ, str(scores["queries"]), k, *cells, _share(scores["random"]))
            else:
                table.add_row("", "", k, *cells)
    out.print(table)
    out.print("T@K is the top K, and should be high. B@K is the bottom K, and should be low.")
    out.print(verdicts["note"], soft_wrap=True)
    if controls := verdicts["controls"]:
        outcome = "passed" if controls["passed"] else "FAILED"
        out.print(f"Controls {outcome}: {describe_controls(controls)}.", soft_wrap=True)
        pairs = verdicts["pairs"]
        out.print(f"Unreadable answers: {pairs['unreadable']} of {pairs['total']} pairs.")


def _share(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.3f}"
