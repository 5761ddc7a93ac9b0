"""What Winograd's method saves in a training step of `fast`'s trained layers, in fp32.

python -m benchmarks.winograd
"""

import copy
import json

import timm
import torch

from benchmarks.measure import machine, median_seconds
from curdnet_cli.model.winograd import use_winograd


def main() -> None:
    plain = timm.create_model("resnet18").layer3.to(memory_format=torch.channels_last)
    winograd = copy.deepcopy(plain)
    use_winograd(winograd)
    # A batch of 30 cases, cropped as training crops their cached features.
    maps = torch.randn(60, 128, 18, 28).contiguous(memory_format=torch.channels_last)
    seconds = {
        name: median_seconds(lambda layers=layers: layers(maps).sum().backward(), 5)
        for name, layers in {"plain": plain, "winograd": winograd}.items()
    }
    print(json.dumps({"machine": machine(), "seconds": seconds}))


if __name__ == "__main__":
    main()
