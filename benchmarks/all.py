"""Every figure of the docs, one job at a time. Finished jobs are not run again.

python -m benchmarks.all DATA OUT [JOB...]

DATA holds usreport/ and outlined/. OUT gets the runs, each job's JSON, and tables.md.
"""

import sys
from pathlib import Path
from typing import Any

from benchmarks.measure import timed
from benchmarks.tables import render
from curdnet_cli.storage import files


def jobs(data: Path, out: Path) -> dict[str, list[Any]]:
    usreport, fast, best = data / "usreport", out / "fast", out / "best"
    scans = [usreport / f"Thyroid_report/176040_{view}.jpeg" for view in (1, 2)]
    outlined = [part for path in sorted(data.glob("outlined/*/")) for part in ("--outlines", path)]
    preset = ["benchmarks.presets", *outlined, usreport]
    ablate = ["curdnet_cli", "ablate", "--seeds", 3, "--epochs", 3, "--run", fast]
    return {
        "fast": [*preset, fast],
        "grounded": ["benchmarks.grounded", fast],
        "evidence": ["benchmarks.evidence", fast, data / "outlined/poland"],
        "finder": ["benchmarks.finder", fast, "--split", "test"],
        "descriptors": ["benchmarks.descriptors", fast, "--split", "test"],
        "similar": ["benchmarks.similar", fast],
        "growing": ["benchmarks.growing", fast],
        "speed": ["benchmarks.speed", fast],
        "server": ["benchmarks.server", fast, *scans],
        "hospital": ["benchmarks.hospital", fast],
        "fast-trust": ["benchmarks.trust", fast],
        "best": [*preset, best, "--preset", "best", "--greedy"],
        "best-grounded": ["benchmarks.grounded", best],
        "best-recall": ["benchmarks.recall", best],
        "best-1": [*preset, out / "best-1", "--preset", "best", "--seed", 1],
        "best-seeds": ["benchmarks.seeds", best, out / "best-1"],
        "best-trust": ["benchmarks.trust", best, out / "best-1"],
        "fast-resplit": [*preset, out / "fast-resplit", "--resplit", 1],
        "best-resplit": [*preset, out / "best-resplit", "--preset", "best", "--resplit", 1],
        "ablation": [*ablate, "--config", Path(__file__).with_name("ablation.toml"), "--json"],
        "paper": ["benchmarks.paper", usreport, out / "paper", "--backbone", "resnet50"],
        "scaling": ["benchmarks.scaling", usreport],
        "index-scaling": ["benchmarks.index_scaling"],
        "scoring": ["benchmarks.scoring", fast],
        "ranking": ["benchmarks.ranking"],
        "findings": ["benchmarks.findings", usreport],
        "read-labels": ["benchmarks.read_labels", usreport],
        "read-images": ["benchmarks.read_images"],
    }


def main(data: Path, out: Path, chosen: list[str]) -> None:
    known = jobs(data, out)
    if unknown := set(chosen) - set(known):
        raise SystemExit(f"There is no job {', '.join(unknown)}. There are: {', '.join(known)}.")
    for name in chosen or known:
        if not (out / f"{name}.json").exists():
            print(f"Running {name}", file=sys.stderr)
            files.write_json(out / f"{name}.json", timed([sys.executable, "-m", *known[name]]).json)
    results = {path.stem: files.read_json(path) for path in out.glob("*.json")}
    files.write_text(out / "tables.md", render(results))


if __name__ == "__main__":
    if len(sys.argv) < 3:
        raise SystemExit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
