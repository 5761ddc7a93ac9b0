"""The `index-dataset` stage: check a source of cases, split it, and write `dataset/`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from curdnet_cli.corpus.benchmark import benchmark_files, read_benchmark
from curdnet_cli.corpus.cases import SPLITS, UNSPECIFIED_ORGAN, Case, Dataset
from curdnet_cli.corpus.checks import (
    Digests,
    check_entries,
    check_images,
    shared_images,
    split_notices,
)
from curdnet_cli.corpus.clusters import cluster_reports
from curdnet_cli.corpus.entries import Entry, Problem, Source, in_order, list_problems, some
from curdnet_cli.corpus.splits import assign_splits, by_patient, divided_patients
from curdnet_cli.errors import CurdnetError, Notice
from curdnet_cli.progress import SILENT, Progress
from curdnet_cli.run.dataset import write_dataset
from curdnet_cli.run.directory import DATASET, Run
from curdnet_cli.storage import files
from curdnet_cli.text.language import detect_language
from curdnet_cli.text.masking import mask_report

DICTIONARY = "key_technical_words.txt"
_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".json", ".jsonl")


@dataclass(frozen=True)
class IndexOptions:
    columns: Mapping[str, str] = field(default_factory=dict)
    """The header to read for a role, such as {"report": "Findings"}."""
    images_dir: Path | None = None
    skip_bad: bool = False
    seed: int = 0
    resplit: bool = False
    """Draw new splits, ignoring the source's and those of the last index."""


@dataclass(frozen=True)
class IndexResult:
    dataset: Dataset
    folder: Path
    columns: dict[str, list[str]]
    skipped: list[Problem]
    unmatched_files: list[Path]
    shared_images: list[list[str]]
    notices: list[Notice]

    @property
    def counts(self) -> dict[str, dict[str, int]]:
        """Cases by organ and split."""
        held = Counter((case.organ, case.split) for case in self.dataset.cases)
        return {organ: {s: held[organ, s] for s in SPLITS} for organ in self.dataset.organs}


def index_dataset(
    run: Run, path: Path, options: IndexOptions | None = None, progress: Progress = SILENT
) -> IndexResult:
    """Index the benchmark's folder or a table. The run changes only if this succeeds."""
    options = options or IndexOptions()
    source = _read_source(path, options, progress)
    with run.lock():
        last = {} if options.resplit else _last_splits(run)
        given = {} if options.resplit else {e.id: e.split for e in source.entries if e.split}
        fixed = last | given
        digests, image_problems = check_images(source.entries, progress)
        problems = source.problems + check_entries(source.entries) + image_problems
        problems = in_order(problems + divided_patients(source.entries, fixed))
        bad = {problem.place for problem in problems}
        entries = [entry for entry in source.entries if entry.place not in bad]
        if not entries and not problems:
            raise CurdnetError(f"{path} holds no cases.")
        if problems and not (options.skip_bad and entries):
            for notice in source.notices:
                progress.warn(notice.message)
            way_out = "Fix them, or pass --skip-bad to go on without those rows."
            raise CurdnetError(
                f"{list_problems(path, problems)}\nNothing was indexed. "
                + (way_out if entries else "No row can be used.")
            )
        cases = _cases(entries, assign_splits(entries, fixed, options.seed), digests, options.seed)
        language = detect_language(case.masked for case in cases)
        dataset = Dataset(tuple(cases), language, source.dictionary, source.benchmark)
        skipped = [
            {"where": str(p.place), "id": p.id, "problem": p.message, "split": last.get(p.id)}
            for p in problems
        ]
        write_dataset(run, dataset, _settings(path, options), skipped)
    shared = shared_images(cases, digests)
    notices = source.notices + split_notices(cases, shared)
    return IndexResult(
        dataset,
        run.path(DATASET),
        source.columns,
        problems,
        source.unmatched_files,
        shared,
        notices,
    )


def _read_source(path: Path, options: IndexOptions, progress: Progress) -> Source:
    if not path.exists():
        raise CurdnetError(f"{path} does not exist. Give the benchmark's folder or a table.")
    if annotations := benchmark_files(path):
        if options.columns or options.images_dir:
            raise CurdnetError(f"{path} is the benchmark, which takes no --column or --images.")
        source = read_benchmark(annotations)
    else:
        from curdnet_cli.corpus.tables.reader import read_table  # pandas is slow to import

        source = read_table(_table_in(path), options.columns, options.images_dir, progress)
    dictionary = (path if path.is_dir() else path.parent) / DICTIONARY
    if dictionary.is_file():
        try:
            lines = map(str.strip, dictionary.read_text("utf-8-sig").splitlines())
        except UnicodeError as error:
            raise CurdnetError(f"{dictionary} is not UTF-8. Save it again as that.") from error
        source.dictionary = tuple(filter(None, lines))
    elif source.benchmark:
        message = f"{dictionary} is missing, so scores will not be comparable with published ones."
        source.notices.append(Notice("no_dictionary", message))
    return source


def _table_in(path: Path) -> Path:
    """A folder stands for the one table in it."""
    if not path.is_dir():
        return path
    inside = sorted(each for each in path.iterdir() if not each.name.startswith((".", "~$")))
    tables = [each for each in inside if each.suffix.lower() in _TABLE_SUFFIXES]
    if len(tables) == 1:
        return tables[0]
    if choices := tables or [each for each in inside if benchmark_files(each)]:
        raise CurdnetError(f"{path} is not a data set itself. Give one of: {some(choices, 10)}.")
    raise CurdnetError(
        f"{path} holds neither the benchmark's files, such as new_Thyroid2.json, nor a table. "
        "Give a table of cases, and the folder of its images with --images DIR."
    )


def _last_splits(run: Run) -> dict[str, str]:
    """The splits of the last index, those of cases that it had to skip included."""
    try:
        if run.record(DATASET) is None:
            return {}
        paths = [run.path(DATASET) / name for name in ("skipped.jsonl", "cases.jsonl")]
        rows = [row for path in paths if path.exists() for row in files.read_jsonl(path)]
        return {row["id"]: row["split"] for row in rows if row["split"] in SPLITS}
    except (CurdnetError, KeyError, TypeError) as error:
        raise CurdnetError(
            f"The splits of the last index in {run.path(DATASET)} cannot be read ({error}). "
            "Delete that folder to index afresh."
        ) from error


def _cases(
    entries: Sequence[Entry], splits: Mapping[str, str], digests: Mapping[Path, Digests], seed: int
) -> list[Case]:
    # A digest of a name or a record number could be reversed by trying them all, so a patient is
    # known by the digest of their first case's id.
    patients = {
        group[0].patient: files.digest(["patient", min(entry.id for entry in group)])[:16]
        for group in by_patient(entries)
        if group[0].patient
    }
    masked = {report: mask_report(report) for report in {entry.report for entry in entries}}
    cases = [
        Case(
            id=entry.id,
            organ=entry.organ,
            split=splits[entry.id],
            images=tuple(map(str, entry.images)),
            image_digests=tuple(digests[image].file for image in entry.images),
            report=entry.report,
            masked=masked[entry.report],
            group=entry.organ,
            patient=patients.get(entry.patient or ""),
        )
        for entry in entries
    ]
    if any(case.organ != UNSPECIFIED_ORGAN for case in cases):
        return cases
    training = [case.masked for case in cases if case.split == "train"]
    groups = cluster_reports([case.masked for case in cases], training, seed)
    return [replace(case, group=group) for case, group in zip(cases, groups, strict=True)]


def _settings(path: Path, options: IndexOptions) -> dict[str, Any]:
    images = options.images_dir and str(options.images_dir.resolve())
    return vars(options) | {
        "source": str(path.resolve()),
        "columns": dict(options.columns),
        "images_dir": images,
    }
