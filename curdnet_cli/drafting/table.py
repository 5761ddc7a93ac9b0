"""Drafts for a table of cases that have no reports yet."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

from curdnet_cli.corpus.tables.reader import read_unreported
from curdnet_cli.drafting.drafter import Drafter
from curdnet_cli.drafting.options import DraftOptions
from curdnet_cli.drafting.results import Draft
from curdnet_cli.errors import CurdnetError
from curdnet_cli.progress import Progress
from curdnet_cli.storage import files
from curdnet_cli.storage.spreadsheet import write_csv


def draft_table(
    drafter: Drafter,
    table: Path,
    columns: Mapping[str, str],
    images: Path | None,
    organ: str | None,
    decode: str | None,
    output: Path | None,
    progress: Progress,
) -> list[tuple[str, Draft]]:
    options = drafter.checked(DraftOptions(organ, decode))
    if output and output.suffix.lower() not in (".csv", ".jsonl"):
        raise CurdnetError(f"--output must name a .csv or .jsonl file, not {output}.")
    if output and output.exists() and output.samefile(table):
        raise CurdnetError("--output would overwrite the table of cases. Name another file.")
    cases = read_unreported(table, columns, images)
    drafts, problems = [], []
    for name, paths in progress.track(cases, len(cases), "Drafting"):
        try:
            drafts.append((name, drafter.draft(drafter.examine(paths), options)))
        except CurdnetError as error:
            problems.append(f"\n  case {name}: {error}")
    if problems:
        raise CurdnetError(f"Mend or remove these cases of {table}:{''.join(problems)}")
    if output and output.suffix.lower() == ".jsonl":
        files.write_jsonl(output, ({"id": name} | asdict(draft) for name, draft in drafts))
    elif output:
        header = ["id", "organ", "draft", "doubtful", "to_check", "warnings"]
        write_csv(output, header, [_row(name, draft) for name, draft in drafts])
    return drafts


def _row(name: str, draft: Draft) -> list[str]:
    return [
        name,
        draft.organ,
        draft.report,
        "\n".join(sentence.text.strip() for sentence in draft.sentences if sentence.doubtful),
        ", ".join(item.finding for item in draft.to_check),
        "\n".join(notice.message for notice in draft.warnings),
    ]
