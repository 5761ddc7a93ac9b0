"""`curdnet report-metrics`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer
from rich import box
from rich.measure import Measurement
from rich.table import Table

from curdnet_cli.commands.console import DEFAULT_RUN, JsonOption, RunOption, out, print_json, warn
from curdnet_cli.commands.index_dataset import parse_columns
from curdnet_cli.commands.terminal import TerminalProgress
from curdnet_cli.errors import CurdnetError

EXAMPLE = "curdnet report-metrics --compare runs/plain runs/no-matcher"

_STYLES = {"ours": "bold", "minor": "dim", "quoted": "italic"}


def command(
    more: Annotated[list[Path] | None, typer.Argument(hidden=True, metavar="RUN")] = None,
    predictions: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Score this JSON Lines, JSON, CSV or Excel file of ids and reports, "
            "in place of the run's own drafts. It needs no model.",
        ),
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ROLE=NAME",
            help="Read the id or the report of files of predictions from this column. Repeatable.",
        ),
    ] = None,
    compare: Annotated[
        list[Path] | None,
        typer.Option(metavar="RUN...", help="Add a paired test against these runs or files."),
    ] = None,
    split: Annotated[str, typer.Option(help="The split to score: test, val or train.")] = "test",
    lexicon: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Read findings with this lexicon, not the model's own."),
    ] = None,
    meteor: Annotated[bool, typer.Option(help="Compute METEOR, which needs Java.")] = True,
    meteor_timeout: Annotated[
        float,
        typer.Option(min=1, max=86400, metavar="SECONDS", help="How long Java may stay silent."),
    ] = 60,
    html: Annotated[bool, typer.Option(help="Write the HTML report, with its figures.")] = True,
    run: RunOption = DEFAULT_RUN,
    as_json: JsonOption = False,
) -> None:
    """Score drafts beside the controls and the published figures, and write metrics/."""
    if more and not compare:
        raise CurdnetError(f"'{more[0]}' needs an option before it: --predictions or --compare.")
    from curdnet_cli.run.directory import METRICS, Run
    from curdnet_cli.stages.metrics import MetricsOptions, report_metrics

    others = (*(compare or ()), *(more or ()))
    if column and not (predictions or compare):
        raise CurdnetError("--column goes with a file of predictions. Give --predictions FILE.")
    options = MetricsOptions(
        split, predictions, others, lexicon, meteor, meteor_timeout, html, parse_columns(column)
    )
    document = report_metrics(Run(run), options, TerminalProgress())
    if as_json:
        print_metrics_warnings(document)
        print_json(document)
    else:
        print_metrics(document, Run(run).path(METRICS))


def print_metrics_warnings(document: Mapping[str, Any]) -> None:
    for warning in document["warnings"]:
        warn(warning["message"])


def print_metrics(document: Mapping[str, Any], folder: Path) -> None:
    """The tables and their legend, then warnings on standard error, then what was written."""
    from curdnet_cli.report.tables import all_tables, legend

    for table in all_tables(document, brief=True):
        shown = Table(box=box.HORIZONTALS, show_edge=False, padding=0)
        for place, heading in enumerate(table.header):
            shown.add_column(heading, justify="right" if place else "left", no_wrap=True)
        for section in table.sections:
            for row in section:
                shown.add_row(*row.cells, style=_STYLES.get(row.kind))
            shown.add_section()
        # A narrow terminal may wrap the lines, but Rich must not cut digits off to fit it.
        shown.width = Measurement.get(out, out.options.update_width(1000), shown).maximum
        out.print(table.title, style="bold underline", soft_wrap=True)
        out.print(shown, crop=False)
        out.print(f"{table.note}\n" if table.note else "", style="dim", soft_wrap=True)
    out.print("\n".join(legend(document)), style="dim")
    out.print(f"Signature: {document['signature']}", soft_wrap=True)
    print_metrics_warnings(document)
    out.print(f"Wrote {', '.join(document['files'])} in {folder}.", soft_wrap=True)
