"""Like lesions, through the command, the Python API and the server."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import curdnet_cli
from curdnet_cli.demo.phantom import SimulatedLesion, draw_scan
from curdnet_cli.drafting.drafter import Drafter
from curdnet_cli.room import pictures
from tests.in_process import call
from tests.served_room import pixels, refusal, wait_for


@pytest.fixture
def scan(tmp_path):
    """Draws a thyroid lesion, and gives its file and its box."""
    rng = np.random.default_rng(0)

    def scan(kind):
        drawn = draw_scan("thyroid", SimulatedLesion(kind, "left", 0.26, 0.18), rng)
        drawn.image.save(path := tmp_path / f"{rng.integers(10**9)}.png")
        return path, {"image": 0, "box": [int(edge) for edge in drawn.box]}

    return scan


def like(api, case, box, **query):
    url = f"/api/cases/{case['id']}/similar-lesions"
    return api.post(url, json=box | {"organ": "thyroid"} | query)


def test_the_command_and_python_list_training_lesions_of_the_same_organ(trained_run, dataset, scan):
    path, _ = scan("cyst")
    listed = call("retrieve", path, "--lesion", 1, "--k", 3, "--run", trained_run)["results"]
    model = curdnet_cli.load(trained_run / "model")
    assert [one.id for one in model.retrieve([path], 3, lesion=1)] == [x["id"] for x in listed]
    assert [x["score"] for x in listed] == sorted((x["score"] for x in listed), reverse=True)
    cases = {case.id: case for case in dataset.split("train", ["thyroid"])}
    assert len(listed) == 3
    for one in listed:
        image = cases[one["id"]].images[one["image"]]
        assert "lesion" in curdnet_cli.read_findings(one["report"], "thyroid")
        assert Path(image).is_file() and one["box"][0] < one["box"][2]
    with pytest.raises(curdnet_cli.CurdnetError, match=r"no lesion 77. Its lesions .* are: 1"):
        model.retrieve([path], lesion=77)


def test_signed_lesions_are_found_by_their_kind_until_they_are_withdrawn(open_api, scan):
    api = open_api(drafter=Drafter.load("built-in"))
    signed = {}
    for kind in "cyst", "solid":
        path, box = scan(kind)
        signed[kind] = api.sign(api.draft([path], organ="thyroid"), "A nodule.", boxes=[box])

    def found(kind, count, **query):
        path, box = scan(kind)
        case = api.draft([path])
        wait_for(lambda: len(like(api, case, box, **query).json()["results"]) == count)
        return like(api, case, box, **query).json()["results"]

    for kind, case in signed.items():
        first, _ = found(kind, 2)
        assert first["id"] == case["id"]
    (url,) = first["images"]
    left, top, right, _ = signed["solid"]["boxes"][0]["box"]
    assert pixels(api.get(url))[top, (left + right) // 2].tolist() == [255, 165, 0]
    assert found("cyst", 0, organ="liver") == []

    api.sign(signed["cyst"], "Normal.", boxes=[])
    assert [one["id"] for one in found("cyst", 1)] == [signed["solid"]["id"]]
    api.remove(signed["solid"], by="Signer").raise_for_status()
    assert found("solid", 0) == []


def test_a_box_outside_the_frame_and_a_model_with_no_finder_are_refused(open_api, drafter, scan):
    path, box = scan("cyst")
    api = open_api()
    case = api.draft([path])
    assert refusal(like(api, case, box | {"box": [0, 0, 9999, 9]})) == (422, "bad_box")
    api = open_api(drafter=type(drafter)(replace(drafter.bundle, finder=None)))
    assert refusal(like(api, case, box)) == (409, "no_finder")


def test_a_prepared_case_finds_its_past_images_ready(api, scans, monkeypatch):
    pictures._without_text.cache_clear()
    case = api.draft(scans[0])
    assert api.post(f"/api/cases/{case['id']}/prepare").status_code == 204
    monkeypatch.setattr(pictures, "scan_only", lambda _: pytest.fail("It was not prepared."))
    urls = [url for past in api.results(f"cases/{case['id']}/similar") for url in past["images"]]
    assert len(urls) >= 5 and all(pixels(api.get(url)).any() for url in urls)
    boxed = pixels(api.get(f"{urls[0]}&box=40&box=40&box=80&box=80"))
    assert boxed[40, 60].tolist() == [255, 165, 0] != pixels(api.get(urls[0]))[40, 60].tolist()
