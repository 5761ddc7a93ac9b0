"""The batches that each sampler would draw: their mix of groups, and a picture of them."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from curdnet_cli.corpus.echodice import STRATEGIES, EchoDice
from curdnet_cli.report.figures import FONTS

TITLES = {
    "echodice": "EchoDice, up-sampling",
    "echodice-down": "EchoDice, down-sampling",
    "echodice-mild": "EchoDice, mild",
    "random": "Random, the natural mix",
}
_BATCHES_PICTURED = 60


@dataclass(frozen=True)
class Preview:
    """One sampler's first batches. The dictionaries are by group, largest first."""

    strategy: str
    k: int | None
    steps_per_epoch: int
    batches: list[list[int]]
    share: dict[str, float]
    """Each group's share of `batches`."""
    epoch_draws: dict[str, int]
    epoch_cases: dict[str, int]
    """How many different cases the first epoch's draws are."""


def group_sizes(groups: Sequence[str]) -> dict[str, int]:
    return dict(Counter(sorted(groups)).most_common())


def preview_samplers(
    groups: Sequence[str], *, batch_size: int, k: int | None, seed: int, batches: int
) -> dict[str, Preview]:
    names = list(group_sizes(groups))
    previews = {}
    for strategy in STRATEGIES:
        dice = EchoDice(groups, strategy=strategy, batch_size=batch_size, k=k, seed=seed)
        drawn = [dice.batch(step) for step in range(batches)]
        counts = Counter(groups[case] for batch in drawn for case in batch)
        epoch = [case for step in range(dice.steps_per_epoch) for case in dice.batch(step)]
        draws = Counter(groups[case] for case in epoch)
        distinct = Counter(groups[case] for case in set(epoch))
        previews[strategy] = Preview(
            strategy=strategy,
            k=dice.k,
            steps_per_epoch=dice.steps_per_epoch,
            batches=drawn,
            share={name: counts[name] / counts.total() for name in names},
            epoch_draws={name: draws[name] for name in names},
            epoch_cases={name: distinct[name] for name in names},
        )
    return previews


def draw_batches(path: Path, groups: Sequence[str], previews: Sequence[Preview]) -> None:
    """For each sampler: its batches, a cell to a case, above what a whole epoch draws."""
    sizes = group_sizes(groups)
    rank = {name: place for place, name in enumerate(sizes)}
    colours = (
        colormaps["tab10"](range(len(sizes)))
        if len(sizes) <= 10
        else colormaps["turbo"](np.linspace(0, 1, len(sizes)))
    )
    total = len(previews[0].batches)
    rows = min(total, _BATCHES_PICTURED)

    with rc_context({"font.family": FONTS, "text.parse_math": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        heights = [0.11 * max(rows, 6), 0.25 * len(sizes)]
        figure = Figure(figsize=(13, 2.1 + sum(heights)), layout="constrained")
        top, bottom = figure.subplots(
            2, len(previews), sharex="row", sharey="row", squeeze=False, height_ratios=heights
        )
        for grid, bars, preview in zip(top, bottom, previews, strict=True):
            cells = [sorted(rank[groups[case]] for case in b) for b in preview.batches[:rows]]
            _draw_cells(grid, colours[np.array(cells)])
            grid.set_title(TITLES[preview.strategy] + (f" (k = {preview.k})" if preview.k else ""))
            _draw_epoch(bars, preview, sizes, colours)
        top[0].set_ylabel("Batch" if rows == total else f"Batch (first {rows} of {total:,})")
        key = [
            Patch(color="grey", label="drawn"),
            Patch(color="grey", alpha=0.35, label="drawn again"),
            Patch(fill=False, label="training cases"),
        ]
        figure.legend(handles=key, loc="outside lower center", ncols=len(key), frameon=False)
        figure.savefig(path, dpi=130)


def _draw_cells(axes: Axes, colours: np.ndarray) -> None:
    rows, columns, _ = colours.shape
    edges = "white" if columns <= 64 else "none"
    x, y = np.arange(columns + 1), np.arange(rows + 1) + 0.5
    axes.pcolormesh(x, y, colours, edgecolors=edges, linewidth=0.4)
    axes.set(xlabel="Cases, sorted by group", ylim=(rows + 0.5, 0.5), frame_on=False)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))


def _draw_epoch(axes: Axes, preview: Preview, sizes: dict[str, int], colours: np.ndarray) -> None:
    names = [name if len(name) <= 24 else f"{name[:23]}…" for name in sizes]
    places = range(len(names))
    axes.barh(places, list(preview.epoch_draws.values()), color=colours, alpha=0.35)
    axes.barh(places, list(preview.epoch_cases.values()), color=colours)
    axes.barh(places, list(sizes.values()), fill=False, linewidth=0.8)
    axes.set_yticks(places, names)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.set_xlabel(f"Cases in an epoch of {preview.steps_per_epoch:,} batches")
    axes.spines[["top", "right"]].set_visible(False)
