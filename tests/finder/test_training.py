"""The finder is trained once where calipers give every lesion away, and then shown other scans."""

import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageOps
from safetensors.torch import load, save

from curdnet_cli.corpus.cases import OutlinedScan
from curdnet_cli.demo.phantom import normal_tissue_box, with_calipers
from curdnet_cli.errors import CurdnetError
from curdnet_cli.finder import scored_exams
from curdnet_cli.finder.calibration import Weights
from curdnet_cli.finder.marks import find_marks
from curdnet_cli.finder.network import LesionFinder
from curdnet_cli.finder.search import find_lesions, outline_at, search_frames
from curdnet_cli.finder.sightings import score_frames
from curdnet_cli.finder.spots import overlap
from curdnet_cli.finder.views import ViewStore
from curdnet_cli.model.bundle import StoredFinder
from curdnet_cli.progress import Progress
from curdnet_cli.storage.files import file_digest
from tests.finder_scans import ORGAN, centre_is_in, scan, train, write_exams


class Warnings(Progress):
    def __init__(self):
        self.said = []

    def warn(self, message):
        self.said.append(message)


@pytest.fixture(scope="module")
def exams(tmp_path_factory):
    return write_exams(tmp_path_factory.mktemp("exams"), 100, calipers=True)


@pytest.fixture(scope="module")
def finder(exams):
    return train(exams)


@pytest.fixture(scope="module")
def lesions():
    rng = np.random.default_rng(1)
    return [scan(True, rng) for _ in range(20)]


@pytest.fixture(scope="module")
def normals():
    rng = np.random.default_rng(2)
    return [scan(False, rng).image for _ in range(20)]


def search(finder, *images):
    return search_frames(finder, [(f"{i}.png", 0, image) for i, image in enumerate(images)], ORGAN)


def boxed(finder, scans):
    found = [search(finder, drawn.image).lesions for drawn in scans]
    return sum(bool(f) and centre_is_in(f[0].box, s.box) for f, s in zip(found, scans, strict=True))


def test_it_finds_lesions_that_have_no_calipers(finder, lesions):
    assert boxed(finder, lesions) >= 18


def test_calipers_on_normal_tissue_make_no_lesion(finder, normals):
    rng = np.random.default_rng(3)
    marked = [with_calipers(image, normal_tissue_box(ORGAN, rng)) for image in normals]
    assert sum(search(finder, image).lesions != [] for image in marked) <= 2


def test_a_lesion_tells_whether_calipers_lie_on_it(finder, lesions):
    drawn = lesions[0]
    (plain,) = search(finder, drawn.image).lesions
    (marked,) = search(finder, with_calipers(drawn.image, drawn.box)).lesions
    assert marked.calipers and not plain.calipers


def test_normal_frames_neither_hide_a_lesion_nor_add_up_to_one(finder, lesions, normals):
    found = search(finder, *normals[:5], lesions[0].image, *normals[5:10])
    assert [lesion.image for lesion in found.lesions] == ["5.png"]
    assert found.probability == found.lesions[0].probability > 0.5
    assert search(finder, *normals[:12]).probability < 0.5


def test_a_box_is_in_the_pixels_of_the_users_picture(finder, lesions):
    drawn = lesions[1]
    screen = Image.new("L", (1200, 800))
    screen.paste(drawn.image.resize((576, 576)), (500, 100))
    expected = 3 * np.array(drawn.box) + (500, 100, 500, 100)
    assert np.abs(search(finder, screen).lesions[0].box - expected).max() < 45


def test_a_lesion_that_shows_for_a_second_of_a_loop_is_one_lesion(
    finder, lesions, normals, tmp_path
):
    pages = [normals[0]] * 60 + [lesions[0].image] * 30 + [normals[1]] * 60
    pages[0].save(tmp_path / "loop.tif", save_all=True, append_images=pages[1:])
    (lesion,) = find_lesions(finder, [tmp_path / "loop.tif"], ORGAN, None).lesions
    assert 60 <= lesion.frame < 90 and lesion.image == str(tmp_path / "loop.tif")


def test_two_lesions_of_a_loop_stay_two(finder, lesions):
    frames = [lesions[0].image] * 3 + [ImageOps.mirror(lesions[0].image)] * 3
    found = search_frames(finder, [("loop", i, frame) for i, frame in enumerate(frames)], ORGAN)
    assert sorted(lesion.frame // 3 for lesion in found.lesions) == [0, 1]


def test_another_scanner_is_unfamiliar_and_a_long_exam_is_not(finder, normals):
    other = normals[0].crop((20, 20, 170, 130)).resize((640, 400)).point(lambda v: v**1.2 / 3)
    assert search(finder, other).unfamiliar
    assert not search(finder, *normals).unfamiliar


@pytest.mark.parametrize("size", [(1, 1), (5, 900), (300, 200)])
def test_a_blank_picture_is_unfamiliar(finder, size):
    assert search(finder, Image.new("RGB", size)).unfamiliar


def test_it_is_restored_from_json_and_safetensors(finder, lesions):
    stored = finder.stored()
    spec, weights = json.loads(json.dumps(stored.spec)), load(save(stored.weights))
    image = lesions[0].image
    restored = LesionFinder.restore(StoredFinder(spec, weights)).run_on(finder.encoder.hardware)
    assert search(restored, image) == search(finder, image)
    with pytest.raises(CurdnetError, match="record is damaged"):
        LesionFinder.restore(StoredFinder(spec | {"calibration": 3}, weights))
    weights.popitem()
    with pytest.raises(CurdnetError, match="weights do not fit"):
        LesionFinder.restore(StoredFinder(spec, weights))


def test_reports_alone_teach_it_where_no_scan_has_calipers(lesions, normals, tmp_path):
    finder = train(write_exams(tmp_path, 80, calipers=False), views=112)
    assert sum(search(finder, drawn.image).lesions != [] for drawn in lesions) >= 17
    assert sum(search(finder, image).lesions != [] for image in normals) <= 3


def test_a_few_outlines_train_it_repeatably_and_leave_its_parent_alone(finder, lesions, tmp_path):
    scans = []
    for number, drawn in enumerate(lesions[:2]):
        drawn.image.save(path := tmp_path / f"{number}.png")
        scans.append(
            OutlinedScan(
                path.stem, "set", ORGAN, "train", str(path), file_digest(path), (drawn.box,)
            )
        )
    before, warnings = save(finder.stored().weights), Warnings()
    first, second = (train([], scans, views=16, parent=finder, progress=warnings) for _ in range(2))
    assert (
        save(first.stored().weights)
        == save(second.stored().weights)
        != before
        == save(finder.stored().weights)
    )
    assert "probabilities and thresholds are rough" in warnings.said[0]
    assert boxed(first, lesions) >= 16


@pytest.mark.parametrize("lesion", [True, False])
def test_one_kind_of_report_trains_no_finder(exams, lesion):
    warnings = Warnings()
    assert train([replace(exam, lesion=lesion) for exam in exams], progress=warnings) is None
    assert "no lesion finder is trained" in warnings.said[0]


def test_curdnet_is_asked_without_the_calipers_and_heard_only_on_its_own_scanner(finder, lesions):
    listening, own = LesionFinder.restore(finder.stored()), finder.calibration.own_scanner
    heard = own.model_copy(update={"weights": Weights(opinion=1)})
    listening.calibration = finder.calibration.model_copy(update={"own_scanner": heard})
    marked, shown = with_calipers(lesions[0].image, lesions[0].box), []
    foreign = marked.crop((20, 20, 170, 130)).resize((640, 400)).point(lambda v: v**1.2 / 3)

    def chance(frame, logit):
        asked = search_frames(
            listening, [("a", 0, frame)], ORGAN, lambda f, _: shown.append(f) or logit
        )
        return asked.probability

    assert chance(marked, -3) < chance(marked, 3)
    assert chance(foreign, -3) == chance(foreign, 3)
    assert find_marks(marked).crosses and not find_marks(shown[0]).crosses


def test_a_long_exam_gives_its_lesion_from_the_frames_that_curdnet_suspects(
    finder, exams, monkeypatch
):
    monkeypatch.setattr(scored_exams, "_MOST_FRAMES", 40)
    normal = [exam.case for exam in exams if not exam.lesion][:19]
    long, marked = [], set()
    for exam in [exam for exam in exams if exam.lesion][:10]:
        cases = [*normal, exam.case]
        images, digests = zip(*((*c.images, *c.image_digests) for c in cases), strict=True)
        long.append(replace(exam, case=replace(exam.case, images=images, image_digests=digests)))
        marked.add(Image.open(images[-1]).convert("RGB").tobytes())

    seen = scored_exams.score_suspected(
        finder, long, None, lambda frame, _: float(frame.tobytes() in marked), Progress()
    )
    assert len(seen) == 10 > len(scored_exams.score_val(finder, long, None, None, Progress()))
    for exam in seen:
        assert len(exam.frames) == 4 and exam.frames[0].image == exam.example.case.images[-1]


def test_a_point_on_a_lesion_outlines_it(finder, lesions):
    drawn = lesions[2]
    point = np.reshape(drawn.box, (2, 2)).mean(axis=0)
    (lesion,) = outline_at(finder, ("a.png", 0, drawn.image), point, ORGAN).lesions
    assert overlap(lesion.box, drawn.box) > 0.4 and lesion.image == "a.png"


def test_a_click_on_a_new_scanner_writes_no_descriptor_of_the_tissue(finder, lesions):
    described, drawn = {"orientation": "parallel", "margin": "circumscribed"}, lesions[2]
    sure = LesionFinder.restore(finder.stored())
    sure.describe = lambda *_: (described, described)
    point = np.reshape(drawn.box, (2, 2)).mean(axis=0)
    for limit, written in (np.inf, {*described}), (0, {"orientation"}):
        sure.calibration = finder.calibration.model_copy(update={"new_scanner_from": limit})
        (lesion,) = outline_at(sure, ("a.png", 0, drawn.image), point, ORGAN).lesions
        assert lesion.descriptors.keys() == written


def test_a_frame_scores_the_same_alone_and_in_a_batch(finder, lesions):
    frames = [(f"{i}.png", 0, drawn.image) for i, drawn in enumerate(lesions[:9])]
    for frame, scored in zip(frames, score_frames(finder, frames, ORGAN, None), strict=True):
        (alone,) = score_frames(finder, [frame], ORGAN, None)
        assert (scored.image, scored.sightings[0].box) == (alone.image, alone.sightings[0].box)
        assert scored.sightings[0].spot.tissue == pytest.approx(
            alone.sightings[0].spot.tissue, 0.02
        )


def test_each_of_two_views_is_searched(finder, lesions, normals):
    drawn, side = lesions[0], lesions[0].image.width
    frame = Image.new("L", (2 * side, side))
    frame.paste(ImageOps.flip(normals[0]))
    frame.paste(drawn.image, (side, 0))
    boxes = [np.subtract(x.box, (side, 0, side, 0)) for x in search(finder, frame).lesions]
    assert any(centre_is_in(box, drawn.box) for box in boxes)


def test_tissue_under_an_elastogram_is_neither_a_lesion_nor_clear(finder, normals):
    noise = np.random.default_rng(0).integers(256, size=(6, 6), dtype=np.uint8)
    hues = Image.fromarray(noise).resize(normals[0].size, Image.Resampling.BICUBIC)
    colours = Image.merge("HSV", [hues, *[Image.new("L", hues.size, 255)] * 2]).convert("RGB")
    found = search(finder, Image.blend(normals[0].convert("RGB"), colours, 0.6))
    assert not found.lesions and not found.clear


@pytest.mark.parametrize(("views", "made"), [(10_000, 24), (5, 5)])
def test_progress_through_the_views_keeps_pace_with_the_work(finder, exams, views, made):
    class Totals(Progress):
        def track(self, items, total, label):
            totals.append(total)
            return iter(items)

    totals = []
    normal = [exam for exam in exams if not exam.lesion][:4]
    bags = ViewStore(finder.encoder, None, 0, Totals()).augmented(normal, [], views)
    assert sum(totals) == len(bags) == made
