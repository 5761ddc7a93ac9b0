"""`curdnet retrieve`."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.table import Table

from curdnet_cli.errors import CurdnetError
from curdnet_cli.run.directory import Run
from curdnet_cli.terminal.console import out, print_json, warn
from curdnet_cli.terminal.options import (
    DEFAULT_RUN,
    DeviceOption,
    EncodersOption,
    JsonOption,
    ModelOption,
    RunOption,
)

EXAMPLE = 'curdnet retrieve --text "a cyst in the left lobe" --k 3'


def command(
    images: Annotated[
        list[Path] | None, typer.Argument(help="One case's images, or their folder.")
    ] = None,
    text: Annotated[str | None, typer.Option(help="Find images that fit this text.")] = None,
    lesion: Annotated[
        int | None, typer.Option(help="Find lesions like the one of this number in the draft.")
    ] = None,
    split: Annotated[str | None, typer.Option(help="Rank val or test against itself.")] = None,
    direction: Annotated[str, typer.Option(help="With --split: i2t or t2i.")] = "i2t",
    k: Annotated[int, typer.Option("--k", min=1, help="How many cases to list.")] = 5,
    model: ModelOption = None,
    encoders: EncodersOption = None,
    device: DeviceOption = None,
    run: RunOption = DEFAULT_RUN,
    as_json: JsonOption = False,
) -> None:
    """Find similar training cases by images, a lesion or text, or rank a whole split."""
    if [bool(images), text is not None, split is not None].count(True) != 1:
        raise CurdnetError("Give one of: a case's images, --text, or --split.")
    if lesion is not None and not images:
        raise CurdnetError("--lesion names a lesion in a case's images, so give those.")
    if split is not None:
        from curdnet_cli.stages.retrieval import rank_split

        if model:
            raise CurdnetError("--split ranks with the run's own model, so it takes no --model.")
        ranking = rank_split(Run(run), split.lower(), direction.lower(), k)
        for warning in ranking["warnings"]:
            warn(warning["message"])
        (print_json if as_json else print_ranking)(ranking)
        return

    bundle = Run(run).bundle(model)  # before the slow import, so that a mistake shows at once
    from curdnet_cli.drafting.drafter import Drafter
    from curdnet_cli.model.bank import SimilarCase, SimilarLesion

    drafter, notices = Drafter.load(bundle, device), []
    results: Sequence[SimilarCase]
    if images:
        notices = drafter.notices(exam := drafter.examine(images))
        results = (
            drafter.similar(exam, k) if lesion is None else drafter.similar_lesions(exam, lesion, k)
        )
    else:
        results = drafter.search(text or "", k, encoders)
    for notice in notices:
        warn(notice.message)
    if as_json:
        print_json({"results": [*map(asdict, results)], "warnings": [*map(asdict, notices)]})
        return
    for case in results:
        out.print(f"{case.score:.3f}  {case.id} ({case.organ})", style="bold")
        if isinstance(case, SimilarLesion):
            out.print(f"Image {case.image}, frame {case.frame}, box {list(case.box)}")
        out.print(case.report, soft_wrap=True)


def print_ranking(ranking: Mapping[str, Any]) -> None:
    title = f"Recall at K: {ranking['cases']:,} {ranking['split']} cases, {ranking['direction']}"
    depths = list(ranking["trained"]["recall"]["case"])
    table = Table("Matcher", "Finds", *(f"K={k}" for k in depths), title=title)
    for state in ("trained", "untrained"):
        for kind, meaning in (("case", "the case itself"), ("report", "the same report")):
            recall = ranking[state]["recall"][kind]
            table.add_row(state, meaning, *(f"{recall[k]:.3f}" for k in depths))
    out.print(table)
