"""What grounded drafts get wrong, beside consensus drafts of the same model.

python -m benchmarks.grounded RUN [SPLIT]

It reads the predictions that `curdnet generate --split SPLIT` wrote. SPLIT is test by default.
"""

import json
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from curdnet_cli.corpus.cases import Case
from curdnet_cli.run import directory
from curdnet_cli.run.dataset import read_dataset
from curdnet_cli.run.directory import Run
from curdnet_cli.scoring.draft_errors import calibration_statistic, error_statistic
from curdnet_cli.scoring.text import bleu4
from curdnet_cli.storage import files
from curdnet_cli.text.findings import FindingsReader
from curdnet_cli.text.words import Segmenter

# Deliberately not the filter that the phrasebook uses, which would pass its own output. It is
# broad, down to single characters, so read the clauses that it lists.
PAST = re.compile(
    r"术|(?<![横纵])切|摘|移植|消融|[化放治]疗|癌|(?<![a-z])ca(?![a-z])|史|曾|既往|原[区有]|残|假体|穿刺|活检|病理"
    r"|患者|自[述诉]|复[查发]|[前上]次|较前|变化|新[发增]|仍|餐后"
    r"|\b(?:history|status|post-?(?:op|surg)|\w+ectomy|surg|resect|ablat|\w*therap|treat|biops|implant"
    r"|cancer|carcinoma|known|prior|previous|compar|stable|unchanged|interval|again|since|patient)",
    re.IGNORECASE,
)
CLAUSE = re.compile(r"[^，。；：,.;:\n]+")

Draft = Mapping[str, Any]


def score(
    cases: Sequence[Case],
    drafts: Sequence[Draft],
    references: Sequence[str],
    reader: FindingsReader,
    segmenter: Segmenter,
) -> dict[str, Any]:
    texts = [draft["report"] for draft in drafts]
    said = [reader.read(text, case.organ) for text, case in zip(texts, cases, strict=True)]
    true = [reader.read(case.report, case.organ) for case in cases]
    chances = [
        next(
            (f["probability"] for f in draft["findings"] if f["finding"] == "lesion"), float("nan")
        )
        for draft in drafts
    ]
    errors = error_statistic(texts, said, true)
    calibration = calibration_statistic(chances, ["lesion" in findings for findings in true])
    _, clean, one_sided, named, right = map(int, errors.rows.sum(axis=0))
    gaps = calibration.rows.sum(axis=0, keepdims=True)
    return {
        "cases": len(cases),
        "tell_of_the_past": sum(bool(PAST.search(text)) for text in texts),
        "one_sided_lesions": one_sided,
        "side_named": named,
        "side_right": right,
        "with_an_error": len(cases) - clean,
        "lesion_calibration": float(calibration.score(gaps)["lesion_calibration"][0]),
        "bleu4": bleu4([*map(segmenter.words, texts)], [*map(segmenter.words, references)]),
    }


def measure(path: Path, split: str = "test") -> dict[str, Any]:
    run = Run(path)
    dataset = read_dataset(run)
    if run.require(directory.predictions(split)).settings["decode"] != "grounded":
        raise SystemExit(f"Run `curdnet generate --split {split} --decode grounded` first.")
    reader = FindingsReader(dataset.language)
    segmenter = Segmenter(dataset.language, dataset.dictionary)
    results: dict[str, Any] = {"split": split}
    for name, beside in (("grounded", None), ("consensus", "consensus")):
        artifact = directory.predictions(split, beside)
        run.require(artifact)
        drafts = {row["id"]: row for row in files.read_jsonl(run.path(artifact))}
        drafted = [case for case in dataset.split(split) if case.id in drafts]
        organs: dict[str, list[Case]] = {}
        for case in drafted:
            organs.setdefault(case.organ, []).append(case)
        results[name] = {
            organ: score(
                cases,
                [drafts[case.id] for case in cases],
                [dataset.reference(case) for case in cases],
                reader,
                segmenter,
            )
            for organ, cases in (organs | {"all": drafted}).items()
        }
        clauses = {c for draft in drafts.values() for c in CLAUSE.findall(draft["report"])}
        results[f"{name}_clauses_of_the_past"] = sorted(filter(PAST.search, clauses))
    before, after = (results[name]["all"]["with_an_error"] for name in ("consensus", "grounded"))
    return results | {"fewer_drafts_with_an_error": 1 - after / before if before else None}


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        raise SystemExit(__doc__)
    print(json.dumps(measure(Path(sys.argv[1]), *sys.argv[2:]), ensure_ascii=False, indent=1))
