import pytest

from curdnet_cli.drafting.drafter import Drafter
from curdnet_cli.drafting.options import DraftOptions
from curdnet_cli.model.bundle import read_bundle
from curdnet_cli.run.dataset import read_dataset
from curdnet_cli.run.directory import Run


@pytest.mark.parametrize("decode", ["greedy", "beam", "consensus"])
def test_a_draft_that_reaches_the_length_limit_says_so(trained_run, decode):
    images = read_dataset(Run(trained_run)).split("test")[0].images

    def codes(**settings):
        bundle = read_bundle(trained_run / "model")
        bundle.network.settings = bundle.network.settings.changed({"neighbours": 0} | settings)
        drafter = Drafter(bundle)
        return [
            n.code
            for n in drafter.draft(drafter.examine(images), DraftOptions(decode=decode)).warnings
        ]

    assert "cut_short" in codes(max_tokens=1)
    assert "cut_short" not in codes()
