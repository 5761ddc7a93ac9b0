"""CURDNet's second opinion on a frame, which the lesion finder weighs beside the tissue.

CURDNet has learned this hospital's frames as a whole, with their Doppler boxes and labels. It has
also learned that calipers mean a lesion, so it is shown each frame without them.
"""

from collections.abc import Callable, Mapping

import torch
from PIL import Image
from torch import Tensor

from curdnet_cli.model.frames import as_pixels
from curdnet_cli.model.hardware import Hardware
from curdnet_cli.model.network import CURDNet

SecondOpinion = Callable[[Image.Image, str], float]
"""From a frame and its organ to the logit of a lesion, or to 0 where nothing is known."""


def second_opinion(
    network: CURDNet, hardware: Hardware, known: Mapping[int, Tensor]
) -> SecondOpinion:
    """`network` is in eval mode. `known` has the findings' logits of frames that it has seen."""

    @torch.no_grad()
    def logit(frame: Image.Image, organ: str) -> float:
        findings, name = network.outputs.findings, f"{organ}/lesion"
        if network.findings_head is None or name not in findings:
            return 0.0
        pixels = as_pixels([frame], network.settings.image)
        if (logits := known.get(pixels.keys[0])) is None:
            frozen = network.backbone.frozen_features(pixels.values, hardware).to(hardware.device)
            logits = network.findings_head(network(frozen, [1]).case)[0]
        return float(logits[findings.index(name)])

    return logit
