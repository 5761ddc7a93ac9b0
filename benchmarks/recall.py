"""METEOR and BLEU-4 of consensus drafts with another `recall_weight`, with no new training.

python -m benchmarks.recall RUN [--recall-weight 3] [--split val|test]

It takes the lesions from the drafts that `curdnet generate --split` wrote.
"""

import argparse
import json
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchmarks.measure import curdnet
from curdnet_cli.drafting.encoding import encode, in_batches
from curdnet_cli.drafting.trained import TrainedModel
from curdnet_cli.model.bundle import read_bundle
from curdnet_cli.run import directory
from curdnet_cli.run.dataset import read_dataset
from curdnet_cli.run.directory import Run
from curdnet_cli.storage import files
from curdnet_cli.training.features import FeatureStore


def measure(run: Path, recall_weight: float, split: str) -> Any:
    model, rows = TrainedModel(read_bundle(Run(run).path(directory.MODEL))), []
    settings = model.decoder.settings.changed({"recall_weight": recall_weight})
    decoder, cases = replace(model.decoder, settings=settings), read_dataset(Run(run)).split(split)
    drafts = {
        row["id"]: row for row in files.read_jsonl(Run(run).path(directory.predictions(split)))
    }
    store = FeatureStore(model.network.backbone, model.settings.image, model.hardware)
    for batch in in_batches(store.stream(cases)):
        own = [drafts[case.id] for case in cases[len(rows) : len(rows) + len(batch)]]
        encodings, organs = encode(model.network, batch, model.hardware), [d["organ"] for d in own]
        for draft, decoded in zip(own, decoder.decode(encodings, organs, "consensus"), strict=True):
            (lesion,) = (f["probability"] for f in draft["findings"] if f["finding"] == "lesion")
            sides = {one["side"] for one in draft["lesions"]}
            report = decoder.informed(decoded, draft["organ"], lesion, sides).report
            rows.append({"id": draft["id"], "report": "".join(report.words)})
    with tempfile.TemporaryDirectory() as folder:
        files.write_jsonl(path := Path(folder, "recall.jsonl"), rows)
        options = "--split", split, "--output", Path(folder, "scores"), "--no-html"
        return curdnet(run, "report-metrics", f"recall={path}", *options).json


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--recall-weight", type=float, default=3.0)
    parser.add_argument("--split", choices=("val", "test"), default="test")
    print(json.dumps(measure(**vars(parser.parse_args()))))
