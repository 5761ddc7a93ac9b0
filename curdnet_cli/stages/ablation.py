"""The paper's Table 2: the generator with and without the matcher and EchoDice."""

from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from curdnet_cli.corpus.cases import Dataset
from curdnet_cli.errors import CurdnetError
from curdnet_cli.progress import Progress
from curdnet_cli.run.dataset import read_dataset, write_dataset
from curdnet_cli.run.directory import ABLATION, DATASET, Run
from curdnet_cli.run.lexicon import run_lexicon
from curdnet_cli.scoring.meteor import MeteorError
from curdnet_cli.scoring.split import compare_drafts, score_drafts
from curdnet_cli.stages.generation import draft_split, is_drafted
from curdnet_cli.stages.systems import read_drafts
from curdnet_cli.stages.training import TrainOptions, chosen_settings, train
from curdnet_cli.storage import files

FORMAT_VERSION = 1
ROWS = {
    "plain": {"matcher": False, "sampler": "random"},
    "matcher": {"matcher": True, "sampler": "random"},
    "echodice": {"matcher": False, "sampler": "echodice"},
    "both": {"matcher": True, "sampler": "echodice"},
}
METRICS = {
    "bleu1": "BLEU-1",
    "bleu4": "BLEU-4",
    "meteor": "METEOR",
    "rouge_l": "ROUGE-L",
    "findings_mean": "Findings",
}


def ablate(
    run: Run, options: TrainOptions, seeds: int, split: str, meteor: bool, progress: Progress
) -> dict[str, Any]:
    """Each row and seed is a run of its own, so finished ones are skipped and one is resumed."""
    settings = chosen_settings(options)
    if fixed := {"matcher", "sampler", "neighbours"} & set(options.overrides):
        raise CurdnetError(f"The ablation sets {', '.join(sorted(fixed))} itself.")
    chosen = list(range(settings.seed, settings.seed + seeds))
    drafts: dict[str, list[dict[str, str]]] = {row: [] for row in ROWS}
    # The table is about the paper's generator, whose words grounded drafts do not use.
    decode = "consensus" if settings.decode == "grounded" else settings.decode
    with run.working():
        dataset = read_dataset(run)
        if not dataset.split(split):
            raise CurdnetError(f"The data set has no {split} cases. Choose another --split.")
        lexicon = Path(settings.lexicon) if settings.lexicon else run_lexicon(run)
        common = {**options.overrides, "neighbours": 0, "decode": decode, "finder": False}
        common["lexicon"] = lexicon and str(lexicon)
        for seed in chosen:
            for row, parts in ROWS.items():
                progress.note(f"Row '{row}', seed {seed}")
                overrides = {**common, **parts, "seed": seed}
                own = TrainOptions(
                    options.preset or "fast", overrides, resume=True, device=options.device
                )
                drafts[row].append(
                    _drafts(run, run.ablation_run(row, seed), dataset, own, split, progress)
                )
        try:
            organs = _table(dataset, split, drafts, lexicon, meteor)
        except MeteorError as error:
            progress.warn(f"METEOR was not computed: {error}")
            organs = _table(dataset, split, drafts, lexicon, False)
        about: dict[str, Any] = {"split": split, "seeds": chosen, "decode": decode}
        about["lexicon"] = lexicon and files.file_digest(lexicon)
        about |= {"preset": options.preset or "fast", "overrides": dict(options.overrides)}
        document = {"format_version": FORMAT_VERSION, **about, "organs": organs}
        with run.publish(ABLATION, settings=about, inputs=[DATASET]) as path:
            files.write_json(path, document)
    return document


def _drafts(
    run: Run, row: Run, dataset: Dataset, options: TrainOptions, split: str, progress: Progress
) -> dict[str, str]:
    write_dataset(row, dataset, run.require(DATASET).settings)
    train(row, options, progress)
    if not is_drafted(row, split):
        draft_split(row, split, device=options.device, progress=progress)
    return read_drafts(row, split)


def _table(
    dataset: Dataset,
    split: str,
    drafts: dict[str, list[dict[str, str]]],
    lexicon: Path | None,
    meteor: bool,
) -> dict[str, Any]:
    """By organ, row and metric: the seeds' scores, their mean and spread, and a test on plain."""
    organs: dict[str, Any] = {}
    for row, seeds in drafts.items():
        scores = [
            score_drafts(dataset, split, s, lexicon=lexicon, meteor=meteor, intervals=False)
            for s in seeds
        ]
        tests = {}
        if row != "plain":
            tests = compare_drafts(
                dataset, split, seeds, drafts["plain"], lexicon=lexicon, meteor=meteor
            )
        for organ in scores[0]:
            cells = organs.setdefault(organ, {}).setdefault(row, {})
            for metric in METRICS:
                values = [score[organ][metric] for score in scores]
                if None not in values:
                    cells[metric] = {
                        "seeds": values,
                        "mean": fmean(values),
                        "sd": stdev(values) if len(values) > 1 else None,
                        "against_plain": tests.get(organ, {}).get(metric),
                    }
    return organs
