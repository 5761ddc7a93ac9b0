"""A run with a matcher's embeddings that are known, so that every score can be worked out."""

import numpy as np

from curdnet_cli.corpus.cases import Case, Dataset
from curdnet_cli.run.dataset import write_dataset
from curdnet_cli.run.directory import DATASET, TRAINING, Run
from curdnet_cli.run.embeddings import Embeddings, write_embeddings

CONDITIONS = [
    ("thyroid", "No thyroid nodule, size {}."),
    ("thyroid", "A thyroid nodule, size {}."),
    ("liver", "No liver cyst, size {}."),
    ("liver", "A liver cyst, size {}."),
]


def make_run(root, each=3, *, matcher=True, language="en", conditions=CONDITIONS):
    """`each` test cases of each condition, and every report is different.

    Trained, a case is nearest to itself and then to its condition. Untrained, it is the reverse.
    """
    rows = [(organ, text.format(n)) for organ, text in conditions for n in range(each)]
    cases = [
        Case(f"c{i}", organ, "test", (f"/{i}.png",), (str(i),), report, report, organ)
        for i, (organ, report) in enumerate(rows)
    ]
    run = Run(root)
    write_dataset(run, Dataset(tuple(cases), language), {})
    points = np.hstack([np.eye(len(conditions)).repeat(each, 0), np.eye(len(cases))]) / 2**0.5
    ids = [case.id for case in cases]
    with run.publish(TRAINING, settings={"matcher": matcher}, inputs=[DATASET]) as folder:
        write_embeddings(folder, "test", "trained", Embeddings(ids, points, points))
        write_embeddings(folder, "test", "untrained", Embeddings(ids, points, -points))
    return run
