"""ReportMatcher (section 3.2, equations 1 to 8): images and reports in one space."""

import math
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from curdnet_cli.model.settings import MatcherSettings

_HIDDEN = 256
_ALIKE = 8  # reports of about one length that go through a trained text encoder together


@dataclass(frozen=True)
class ReportBatch:
    """Reports as the text side reads them. Each pair of ids and offsets is a bag to a report."""

    texts: list[str]
    words: tuple[Tensor, Tensor]
    clauses: tuple[Tensor, Tensor]
    clause_features: Tensor  # (distinct clauses, encoder width), from the frozen text encoder


class FrozenText(nn.Module):
    """Equations 3 and 4 made cheap: each distinct clause goes through the encoder only once.

    A general encoder barely tells left from right, so a learned bag of words is added.
    """

    def __init__(self, encoder_width: int, words: int) -> None:
        super().__init__()
        self.words = nn.EmbeddingBag(words, _HIDDEN, mode="sum")
        nn.init.normal_(self.words.weight, std=0.05)
        self.clause = None
        if encoder_width:
            self.clause = nn.Sequential(
                nn.LayerNorm(encoder_width), nn.Linear(encoder_width, _HIDDEN), nn.GELU()
            )
        self.norm = nn.LayerNorm(_HIDDEN)

    def forward(self, reports: ReportBatch) -> Tensor:
        device = self.words.weight.device
        text = self.words(*(part.to(device) for part in reports.words))
        if self.clause is not None:
            ids, offsets = (part.to(device) for part in reports.clauses)
            clauses = self.clause(reports.clause_features.to(device)).float()
            text = text + 0.3 * F.embedding_bag(ids, clauses, offsets, mode="sum")
        return self.norm(text)


class TrainedText(nn.Module):
    """Equations 3 and 4 as published: the [CLS] state of a Sentence-BERT that is trained too."""

    def __init__(self, encoder: Any) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, reports: ReportBatch) -> Tensor:
        # A few reports are several times as long as the rest, and go apart to save padding.
        order = torch.tensor([len(text) for text in reports.texts]).argsort(stable=True)
        parts = [self._encode([reports.texts[i] for i in rows]) for rows in order.split(_ALIKE)]
        return torch.cat(parts)[order.argsort()]

    def _encode(self, texts: list[str]) -> Tensor:
        inputs = self.encoder.preprocess(texts)
        device = self.encoder.device
        inputs = {k: v.to(device) if isinstance(v, Tensor) else v for k, v in inputs.items()}
        return self.encoder(inputs)["sentence_embedding"]


class ReportMatcher(nn.Module):
    def __init__(
        self, settings: MatcherSettings, image_width: int, encoder_width: int, words: int
    ) -> None:
        super().__init__()
        self.image_projection = nn.Linear(image_width, settings.joint_width)
        # A trained text encoder is large and slow to import, so it is attached only when needed.
        self.text: nn.Module | None = None
        if not settings.train_text_encoder:
            self.text, encoder_width = FrozenText(encoder_width, words), _HIDDEN
        self.text_projection = nn.Linear(encoder_width, settings.joint_width)
        self.log_scale = nn.Parameter(torch.tensor(math.log(1 / 0.07)))

    @property
    def scale(self) -> Tensor:
        """The inverse of the temperature."""
        return self.log_scale.exp().clamp(max=100)

    def embed_images(self, cases: Tensor) -> Tensor:
        """Equations 1 and 2, from features that are already pooled over each case's images."""
        return F.normalize(self.image_projection(cases).float(), dim=-1)

    def embed_reports(self, reports: ReportBatch) -> Tensor:
        """Equations 3 to 5."""
        assert self.text is not None
        return F.normalize(self.text_projection(self.text(reports)).float(), dim=-1)

    def loss(self, images: Tensor, reports: Tensor, matches: Tensor) -> Tensor:
        """Equations 6 to 8, which are this with the identity for `matches`.

        Reports past the last image are extra candidates for the images, and query nothing.
        """
        logits = self.scale * images @ reports.T  # (images, reports)
        paired = len(images)
        to_text = _cross_entropy(logits, matches)
        to_image = _cross_entropy(logits[:, :paired].T, matches[:, :paired].T)
        return (to_text + to_image) / 2


def _cross_entropy(logits: Tensor, matches: Tensor) -> Tensor:
    return F.cross_entropy(logits, matches / matches.sum(dim=1, keepdim=True))
