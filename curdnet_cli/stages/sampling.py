"""`sampling/`: a preview of the batches that training would draw."""

from dataclasses import asdict
from typing import Any

from curdnet_cli.corpus.echodice import check_strategy
from curdnet_cli.errors import CurdnetError
from curdnet_cli.report.batches import draw_batches, group_sizes, preview_samplers
from curdnet_cli.run.dataset import read_dataset
from curdnet_cli.run.directory import DATASET, SAMPLING, Run
from curdnet_cli.storage import files

FORMAT_VERSION = 1
MAX_DRAWS = 1_000_000


def sample_preview(
    run: Run, *, sampler: str, batch_size: int, k: int | None, batches: int, seed: int
) -> dict[str, Any]:
    """Compare all samplers, and list the batches of `sampler`. Returns what it writes."""
    check_strategy(sampler)
    if batches < 1 or batches * batch_size > MAX_DRAWS:
        raise CurdnetError(
            f"A preview draws from 1 batch up to {MAX_DRAWS:,} cases in all, not {batches:,} "
            f"batches of {batch_size:,}. Change --batches or --batch-size."
        )
    with run.working():
        cases = read_dataset(run).split("train")
        groups = [case.group for case in cases]
        previews = preview_samplers(groups, batch_size=batch_size, k=k, seed=seed, batches=batches)
        settings = {"sampler": sampler, "batch_size": batch_size, "k": k, "seed": seed}
        document = {
            "format_version": FORMAT_VERSION,
            **settings,
            "k": previews[sampler].k,
            "groups": group_sizes(groups),
            "samplers": {
                name: {
                    key: value
                    for key, value in asdict(preview).items()
                    if key not in ("strategy", "batches")
                }
                for name, preview in previews.items()
            },
            "batches": [
                [{"id": cases[i].id, "organ": cases[i].organ, "group": groups[i]} for i in batch]
                for batch in previews[sampler].batches
            ],
        }
        settings["batches"] = batches
        with run.publish(SAMPLING, settings=settings, inputs=[DATASET]) as folder:
            files.write_json(folder / "batches.json", document)
            draw_batches(folder / "batches.png", groups, list(previews.values()))
    return document | {"picture": str(run.path(SAMPLING) / "batches.png")}
