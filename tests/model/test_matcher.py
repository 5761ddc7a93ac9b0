import numpy as np
import pytest
import torch

from curdnet_cli.model.matcher import ReportMatcher
from curdnet_cli.model.settings import MatcherSettings


def test_the_loss_is_equations_1_to_8():
    torch.manual_seed(0)
    matcher = ReportMatcher(MatcherSettings(joint_width=4, train_text_encoder=True), 6, 5, 0)
    matcher.text = torch.nn.Identity()  # so that the batch below is the [CLS] states
    pooled, states = torch.randn(3, 2, 6).mean(dim=1), torch.randn(3, 5)

    def embed(features, layer):
        projected = features.numpy() @ layer.weight.detach().numpy().T + layer.bias.detach().numpy()
        return projected / np.linalg.norm(projected, axis=1, keepdims=True)

    images, texts = embed(pooled, matcher.image_projection), embed(states, matcher.text_projection)
    odds = np.exp(images @ texts.T / 0.07)
    to_text = -np.mean([np.log(odds[i, i] / odds[i].sum()) for i in range(3)])
    to_image = -np.mean([np.log(odds[i, i] / odds[:, i].sum()) for i in range(3)])
    assert to_text != pytest.approx(to_image)

    loss = matcher.loss(matcher.embed_images(pooled), matcher.embed_reports(states), torch.eye(3))
    assert loss.item() == pytest.approx((to_text + to_image) / 2, rel=1e-5)
