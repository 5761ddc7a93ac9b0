"""What may be written of a lesion, and which organ an exam shows."""

import csv
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from curdnet_cli.corpus.cases import OutlinedScan
from curdnet_cli.errors import CurdnetError
from curdnet_cli.finder.descriptors import Record, fit_descriptors, lowest_limit
from curdnet_cli.finder.measures import MEASURES, measure
from curdnet_cli.finder.network import DescriptorHead, LesionFinder
from curdnet_cli.finder.organs import recognise_organ
from curdnet_cli.finder.scored_exams import ScoredExam
from curdnet_cli.finder.search import find_lesions, sweep
from curdnet_cli.finder.settings import TINY_FINDER, FinderSettings
from curdnet_cli.finder.sightings import ScoredFrame, Sighting, score_frames
from curdnet_cli.finder.spots import Spot
from curdnet_cli.finder.tissue import read_tissue
from curdnet_cli.finder.tuned_file import starting_finder
from curdnet_cli.progress import SILENT

SQUARE = np.array([(0.4, 0.3), (0.6, 0.3), (0.6, 0.5), (0.4, 0.5)])


@pytest.fixture
def finder():
    return LesionFinder.untrained(TINY_FINDER)


@pytest.fixture(scope="module")
def shipped():
    return starting_finder(FinderSettings())


def inputs(sign):
    return np.r_[np.zeros(1), np.full(MEASURES - 1, sign), np.zeros(2)]


def lesions(count, signal, seed, source="here"):
    """Every other one is irregular, and its measures lie `signal` above the rest's."""
    rng, exams = np.random.default_rng(seed), []
    for number in range(count):
        columns = {"shape": "irregular" if number % 2 else "oval"}
        name, box = f"{seed}/{number}", (40, 30, 60, 50)
        scan = OutlinedScan(name, source, "mammary", "val", "", name, (box,), descriptors=columns)
        measures = rng.normal(signal * (number % 2 - 0.5), 1, MEASURES)
        seen = Sighting(Spot(SQUARE, 3), (0, 0, 100, 100), rng.random(2), np.ones(2), measures)
        exams.append(
            ScoredExam(scan, [ScoredFrame(name, 0, [seen], np.zeros(1), 0, np.zeros(0), 0, ())])
        )
    return exams


def test_a_value_is_written_only_if_the_head_can_tell_it(finder):
    fit_descriptors(finder, lesions(100, 0, 0), lesions(100, 0, 1), SILENT)
    written, choices = finder.describe("mammary", inputs(5))
    assert not written and set(choices["shape"]) == {"regular", "irregular"}

    fit_descriptors(finder, lesions(100, 1, 0), lesions(100, 1, 1), SILENT)
    for sign, value in (1, "irregular"), (-1, "regular"):
        written, choices = finder.describe("mammary", inputs(sign))
        assert written["shape"].value == choices["shape"][0] == value
    assert finder.describe("thyroid", inputs(1)) == ({}, {})


def test_a_hospital_keeps_a_limit_until_its_own_lesions_speak_against_it(finder):
    fit_descriptors(finder, lesions(100, 1, 0), [], SILENT)
    fit_descriptors(finder, [], lesions(6, 1, 1), SILENT)
    assert "shape" in finder.describe("mammary", inputs(1))[0]
    fit_descriptors(finder, [], lesions(40, -1, 2), SILENT)
    assert "shape" not in finder.describe("mammary", inputs(1))[0]


def test_each_guard_withholds_a_value_that_is_right_on_the_whole():
    right = np.arange(400) < 360
    record = Record(np.where(right, 0.9, 0.6), right, np.full(400, "a"), np.full(30, 0.6))
    assert lowest_limit("circumscribed", record) == 0.9
    for changed in (
        {"confidence": np.full(400, 0.9)},  # it is only the commonest answer
        {"cancers": np.r_[0.95, 0.95, np.zeros(28)]},
        {  # one small hospital disagrees
            "confidence": np.where(np.arange(400) < 365, 0.9, 0.6),
            "sources": np.where(np.arange(400) < 350, "a", "b"),
        },
    ):
        assert lowest_limit("circumscribed", record._replace(**changed)) is None, changed


def test_a_head_of_a_version_2_bundle_only_ranks_the_choices(finder):
    head = DescriptorHead(organ="mammary", name="shape", values=["regular", "irregular"])
    finder.set_descriptor(head, torch.tensor([[0, 9.0], [0, 9], [0, 0]]))
    stored = finder.stored()
    del stored.spec["descriptors"][0]["written_from"], stored.spec["told_apart"]
    restored = LesionFinder.restore(stored)
    described = restored.describe("mammary", np.r_[np.full(MEASURES, -9), 1, 1])
    assert described == ({}, {"shape": ("irregular", "regular")})
    with pytest.raises(CurdnetError, match="cannot tell organs apart"):
        recognise_organ(restored, [])


def test_a_frame_that_was_squashed_to_a_square_makes_no_lesion_tall():
    noise = np.random.default_rng(0).integers(60, 200, (300, 400), np.uint8)
    spot = Spot(SQUARE * (1, 1.2), 3)
    for size, sign in ((400, 300), -1), ((300, 300), 0), ((300, 400), 1):
        view = read_tissue(Image.fromarray(noise).resize(size))
        assert np.sign(measure(view, spot, size)[0]) == sign
    speck = replace(spot, outline=np.zeros((4, 2)))
    assert np.isfinite(measure(read_tissue(Image.new("L", (1, 1))), speck, (1, 1))).all()


def test_no_birads_5_mass_is_called_regular_and_circumscribed(shipped, shared):
    folder = shared / "data/outlined/poland"
    rows = csv.DictReader((folder / "scans.csv").read_text().splitlines())
    images = [folder / row["image"] for row in rows if row["birads"] == "5"]
    found = [one for i in images for one in find_lesions(shipped, [i], "mammary", None).lesions[:1]]
    values = [{value.value for value in one.descriptors.values()} for one in found]
    assert not any({"regular", "circumscribed"} <= one for one in values)
    assert sum("not_circumscribed" in one for one in values) > len(images) / 3
    assert all(len(one.choices) == 6 for one in found)


@pytest.mark.parametrize(
    ("source", "organ"), [("egypt", "mammary"), ("colombia", "thyroid"), ("aul", None)]
)
def test_the_organ_is_told_at_hospitals_that_it_has_not_seen(shipped, shared, source, organ):
    images = sorted((shared / "data/outlined" / source / "images").iterdir())
    frames = score_frames(shipped, sweep(images[:: len(images) // 20], None), "", None)
    told = [recognise_organ(shipped, [frame]) for frame in frames]
    assert told.count(organ) >= (0.7 if organ else 0.9) * len(told)
    assert recognise_organ(shipped, frames) == organ
