"""Simulated exams for the lesion finder's tests."""

import numpy as np

from curdnet_cli.corpus.cases import Case
from curdnet_cli.demo.phantom import SimulatedLesion, draw_scan, with_calipers
from curdnet_cli.finder.labels import LabelledExam
from curdnet_cli.finder.settings import TINY_FINDER
from curdnet_cli.finder.training import train_finder
from curdnet_cli.model.hardware import Hardware
from curdnet_cli.storage.files import file_digest

ORGAN = "mammary"


def scan(lesion, rng):
    kind, side = rng.choice(["solid", "cyst"]), rng.choice(["left", "right"])
    drawn = (
        SimulatedLesion(kind, side, rng.uniform(0.2, 0.28), rng.uniform(0.15, 0.2))
        if lesion
        else None
    )
    return draw_scan(ORGAN, drawn, rng)


def write_exams(folder, count, calipers):
    """Every other exam has a lesion. With `calipers`, lesions alone have them."""
    rng, exams = np.random.default_rng(0), []
    for number in range(count):
        drawn, path = scan(number % 2, rng), folder / f"{number}.png"
        (with_calipers(drawn.image, drawn.box) if calipers and drawn.box else drawn.image).save(
            path
        )
        split = "val" if number < 0.3 * count else "train"
        case = Case(str(number), ORGAN, split, (str(path),), (file_digest(path),), "", "", ORGAN)
        exams.append(LabelledExam(case, bool(drawn.box)))
    return exams


def train(exams, scans=(), seed=0, views=200, **options):
    settings = TINY_FINDER.changed({"finder_views": views})
    trained = train_finder(exams, scans, settings, None, Hardware.choose("cpu"), seed, **options)
    return trained and trained.finder


def centre_is_in(box, other):
    x, y = (box[0] + box[2]) / 2, (box[1] + box[3]) / 2
    return other[0] < x < other[2] and other[1] < y < other[3]
