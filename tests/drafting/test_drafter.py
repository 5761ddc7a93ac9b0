from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from curdnet_cli.drafting.drafter import Drafter
from curdnet_cli.drafting.options import DraftOptions
from curdnet_cli.drafting.trained import TrainedModel
from curdnet_cli.finder.calibration import Weights
from curdnet_cli.finder.marks import find_marks, shipped_detector
from curdnet_cli.imaging.images import read_frame
from curdnet_cli.model.bundle import read_bundle
from curdnet_cli.model.consensus import Pool
from curdnet_cli.run.dataset import read_dataset
from curdnet_cli.run.directory import Run


@pytest.mark.parametrize("decode", ["greedy", "beam", "consensus"])
def test_a_draft_that_reaches_the_length_limit_says_so(trained_run, decode):
    images = read_dataset(Run(trained_run)).split("test")[0].images

    def codes(**settings):
        bundle = read_bundle(trained_run / "model")
        bundle.network.settings = bundle.network.settings.changed({"neighbours": 0} | settings)
        drafter = TrainedModel(bundle)
        return [
            n.code
            for n in drafter.draft(drafter.examine(images), DraftOptions(decode=decode)).warnings
        ]

    assert "cut_short" in codes(max_tokens=1)
    assert "cut_short" not in codes()


def test_where_curdnet_is_undecided_the_finder_decides_the_consensus(trained_run):
    drafter, options = Drafter.load(trained_run / "model"), DraftOptions(decode="consensus")
    cases = [c for c in read_dataset(Run(trained_run)).split("test") if c.organ == "thyroid"]
    exams = drafter.assess([drafter.examine(case.images) for case in cases], options)
    plainest = sorted(exams, key=lambda exam: exam.settled.probabilities["lesion"])
    normal, lesion = plainest[0], plainest[-1]
    pool = Pool([normal.decoded.report, lesion.decoded.report], np.array([0.5, 0.5]))
    undecided = replace(normal.decoded, pool=pool, probabilities={"lesion": 0.5})
    drafts = [drafter.write(replace(e, decoded=undecided), options) for e in (normal, lesion)]
    stated = ["lesion" in drafter.decoder.reader.read(d.report, "thyroid") for d in drafts]
    assert stated == [False, True]


def test_a_grounded_draft_asks_the_generator_only_if_there_are_no_past_reports(trained_run):
    drafter, asked = Drafter.load(trained_run / "model"), []
    images = read_dataset(Run(trained_run)).split("test")[0].images
    drafter.network.generator.logits.register_forward_hook(lambda *_: asked.append(True))
    assert drafter.draft(drafter.examine(images)).report and not asked
    exported = type(drafter)(replace(drafter.bundle, bank=None))
    assert exported.draft(exported.examine(images)).report and asked


def test_a_still_with_no_calipers_passes_each_network_once(trained_run, monkeypatch):
    drafter, passes = Drafter.load(trained_run / "model"), Counter()
    heard = drafter.finder.calibration.own_scanner.model_copy(
        update={"weights": Weights(opinion=1)}
    )
    drafter.finder.calibration = drafter.finder.calibration.model_copy(
        update={"own_scanner": heard}
    )
    networks = drafter.network.backbone, drafter.finder.encoder, shipped_detector()
    scans = (Path(i) for c in read_dataset(Run(trained_run)).split("test") for i in c.images)
    path = next(
        path
        for path in scans
        if not find_marks(read_frame(path, 0)).crosses
        and drafter.draft(drafter.examine([path])).lesions
    )
    for network in networks:

        def counted(frames, forward=network.forward, network=network):
            passes[network] += len(frames)
            return forward(frames)

        monkeypatch.setattr(network, "forward", counted)
    exam = drafter.examine([path])
    draft = drafter.draft(exam)
    assert [passes[network] for network in networks] == [1, 1, 1]
    afresh = drafter.find_lesions([path], draft.organ)
    assert draft.lesions[0].probability == pytest.approx(afresh.probability, abs=1e-3)
