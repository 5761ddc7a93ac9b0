"""`curdnet index-dataset`."""

from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.table import Table

from curdnet_cli.commands.console import DEFAULT_RUN, JsonOption, RunOption, out, print_json, warn
from curdnet_cli.commands.terminal import TerminalProgress
from curdnet_cli.corpus.cases import SPLITS
from curdnet_cli.corpus.entries import counted, printable
from curdnet_cli.errors import CurdnetError

if TYPE_CHECKING:
    from curdnet_cli.stages.indexing import IndexResult

EXAMPLE = "curdnet index-dataset exams.xlsx --images dicom/ --column report=Findings"

SourceArgument = Annotated[
    Path, typer.Argument(help="The benchmark's folder, or a CSV, TSV, Excel or JSON table.")
]
ColumnOption = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="ROLE=NAME",
        help="Read a role (id, report, image, folder, organ, patient, split, accession) from this "
        "column. Repeatable. NAME may be a list with commas, or empty to read none.",
    ),
]
ImagesOption = Annotated[
    Path | None,
    typer.Option(
        "--images",
        metavar="DIR",
        help="Where the images are. With no image column, a tree of DICOM files to join on "
        "accession numbers, or a folder for each id.",
    ),
]
SkipBadOption = Annotated[
    bool, typer.Option("--skip-bad", help="Go on without rows that have problems, and record them.")
]


def command(
    path: SourceArgument,
    column: ColumnOption = None,
    images: ImagesOption = None,
    skip_bad: SkipBadOption = False,
    resplit: Annotated[
        bool, typer.Option("--resplit", help="Draw new splits, ignoring given and earlier ones.")
    ] = False,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="The seed of the splits.")] = 0,
    run: RunOption = DEFAULT_RUN,
    as_json: JsonOption = False,
) -> None:
    """Check the benchmark or a table of cases, split it, and write dataset/."""
    from curdnet_cli.run.directory import Run
    from curdnet_cli.stages.indexing import IndexOptions, index_dataset

    options = IndexOptions(parse_columns(column), images, skip_bad, seed, resplit)
    result = index_dataset(Run(run), path, options, TerminalProgress())
    if as_json:
        print_index_warnings(result)
        print_json(index_document(result))
    else:
        print_index(result)


def parse_columns(pairs: list[str] | None) -> dict[str, str]:
    """`--column` values as a mapping. A role that is given twice gets both names."""
    columns: dict[str, str] = {}
    for pair in pairs or ():
        role, equals, name = pair.partition("=")
        if not equals:
            raise CurdnetError(f"--column takes ROLE=NAME, such as report=Findings, not '{pair}'.")
        role = role.strip().lower()
        columns[role] = f"{columns[role]},{name}" if role in columns else name
    return columns


def print_index_warnings(result: "IndexResult") -> None:
    for problem in result.skipped:
        warn(f"Skipped {problem}")
    for notice in result.notices:
        warn(notice.message)


def print_index(result: "IndexResult") -> None:
    """Warnings on standard error, then what was indexed."""
    print_index_warnings(result)
    cases = result.dataset.cases
    if result.columns:
        roles = (f"{role}={','.join(names)}" for role, names in result.columns.items())
        out.print(f"Columns: {'  '.join(roles)}", soft_wrap=True)
    table = Table("organ")
    for heading in (*SPLITS, "total"):
        table.add_column(heading, justify="right")
    rows = [(organ, [*held.values()]) for organ, held in result.counts.items()]
    if len(rows) > 1:
        rows.append(("all", [len(result.dataset.split(split)) for split in SPLITS]))
    for organ, counts in rows:
        table.add_row(organ, *(f"{count:,}" for count in (*counts, sum(counts))))
    out.print(table)
    if clusters := Counter(c.group for c in cases if c.group != c.organ and c.split == "train"):
        sizes = ", ".join(f"{size:,}" for _, size in clusters.most_common())
        out.print(
            f"There is no organ column, so batches are balanced over "
            f"{counted(len(clusters), 'cluster')} of the training reports ({sizes} cases).",
            soft_wrap=True,
        )
    images = sum(len(case.images) for case in cases)
    out.print(
        f"Indexed {counted(len(cases), 'case')} with {counted(images, 'image')} "
        f"(language: {result.dataset.language}) in {result.folder}.",
        soft_wrap=True,
    )
    if skipped := {problem.place for problem in result.skipped}:
        record = result.folder / "skipped.jsonl"
        out.print(f"Skipped {counted(len(skipped), 'row')}, listed in {record}.", soft_wrap=True)


def index_document(result: "IndexResult") -> dict[str, Any]:
    cases = result.dataset.cases
    return {
        "dataset": str(result.folder),
        "cases": len(cases),
        "images": sum(len(case.images) for case in cases),
        "language": result.dataset.language,
        "counts": result.counts,
        "groups": Counter(case.group for case in cases),
        "columns": result.columns,
        "skipped": [
            {"where": str(problem.place), "id": problem.id, "problem": problem.message}
            for problem in result.skipped
        ],
        "unmatched_files": [printable(path) for path in result.unmatched_files],
        "images_across_splits": result.shared_images,
        "warnings": [asdict(notice) for notice in result.notices],
    }
