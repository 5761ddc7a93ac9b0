"""ReportGenerator (section 3.3): a transformer encoder over visual tokens, and a decoder."""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from curdnet_cli.model.settings import GeneratorSettings

KeysAndValues = Tensor  # (2, rows, heads, length, head width)


class Attention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm = nn.LayerNorm(width)
        self.query = nn.Linear(width, width)
        self.key_value = nn.Linear(width, 2 * width)
        self.out = nn.Linear(width, width)

    def keys_and_values(self, source: Tensor) -> KeysAndValues:
        return self.key_value(source).unflatten(-1, (2, self.heads, -1)).permute(2, 0, 3, 1, 4)

    def forward(
        self, x: Tensor, source: KeysAndValues, mask: Tensor | None = None, causal: bool = False
    ) -> Tensor:
        query = self.query(x).unflatten(-1, (self.heads, -1)).transpose(1, 2)
        if self.training and x.is_cpu:
            mixed = _plain_attention(query, source, mask, causal)
        else:
            mixed = F.scaled_dot_product_attention(
                query, source[0], source[1], mask, is_causal=causal
            )
        return self.out(mixed.transpose(1, 2).flatten(2))


def _plain_attention(
    query: Tensor, source: KeysAndValues, mask: Tensor | None, causal: bool
) -> Tensor:
    """On a CPU, the fused kernel's backward pass is ten times slower on sequences this short."""
    scores = query @ source[0].mT / math.sqrt(query.shape[-1])
    if causal:
        mask = torch.ones(scores.shape[-2:], dtype=torch.bool).tril()
    if mask is not None:
        scores = scores.masked_fill(~mask, -torch.inf)
    return scores.softmax(dim=-1) @ source[1]


class Layer(nn.Module):
    """A pre-norm transformer layer. A decoder's layer also attends to the images."""

    def __init__(self, settings: GeneratorSettings, decoder: bool) -> None:
        super().__init__()
        width = settings.width
        self.own = Attention(width, settings.heads)
        if decoder:
            self.cross = Attention(width, settings.heads)
        self.feedforward = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, settings.feedforward),
            nn.ReLU(),
            nn.Linear(settings.feedforward, width),
        )
        self.dropout = settings.dropout

    def encode(self, x: Tensor, mask: Tensor | None) -> Tensor:
        normed = self.own.norm(x)
        x = self._add(x, self.own(normed, self.own.keys_and_values(normed), mask))
        return self._add(x, self.feedforward(x))

    def decode(
        self, x: Tensor, images: KeysAndValues, mask: Tensor | None, past: KeysAndValues | None
    ) -> tuple[Tensor, KeysAndValues]:
        normed = self.own.norm(x)
        own = self.own.keys_and_values(normed)
        if past is not None:
            own = torch.cat([past, own], dim=3)
        x = self._add(x, self.own(normed, own, causal=past is None))
        x = self._add(x, self.cross(self.cross.norm(x), images, mask))
        return self._add(x, self.feedforward(x)), own

    def _add(self, x: Tensor, update: Tensor) -> Tensor:
        return x + (F.dropout(update, self.dropout) if self.training else update)


@dataclass
class DecoderState:
    """The key-value cache: one row for each report that is being written."""

    images: list[KeysAndValues]
    mask: Tensor | None  # (rows, 1, 1, visual tokens), None where no row is padded
    past: list[KeysAndValues | None]
    position: int = 0

    def select(self, rows: Tensor) -> "DecoderState":
        return DecoderState(
            [images.index_select(1, rows) for images in self.images],
            None if self.mask is None else self.mask[rows],
            [None if past is None else past.index_select(1, rows) for past in self.past],
            self.position,
        )


class ReportGenerator(nn.Module):
    def __init__(self, settings: GeneratorSettings, vocabulary_size: int) -> None:
        super().__init__()
        self.encoder = nn.ModuleList(Layer(settings, False) for _ in range(settings.layers))
        self.encoder_norm = nn.LayerNorm(settings.width)
        self.embedding = nn.Embedding(vocabulary_size, settings.width)
        self.decoder = nn.ModuleList(Layer(settings, True) for _ in range(settings.layers))
        self.decoder_norm = nn.LayerNorm(settings.width)
        self.logits = nn.Linear(settings.width, vocabulary_size)

    def lay_out_for_decoding(self) -> None:
        """Store weights by column. On a CPU, that halves a product with a few dozen rows."""
        for module in self.modules():
            if isinstance(module, nn.Linear):
                module.weight.data = module.weight.data.T.contiguous().T

    def start(self, visual: Tensor, present: Tensor) -> DecoderState:
        """Encode (cases, tokens, width) visual tokens, of which `present` are not padding."""
        mask = None if present.all() else present[:, None, None]
        for layer in self.encoder:
            visual = layer.encode(visual, mask)  # type: ignore[operator]
        memory = self.encoder_norm(visual)
        images = [layer.cross.keys_and_values(memory) for layer in self.decoder]  # type: ignore[operator, union-attr]
        return DecoderState(images, mask, [None] * len(images))

    def forward(self, embedded: Tensor, state: DecoderState) -> Tensor:
        """The hidden state after each token. Give whole reports at once, or a token at a time."""
        x = embedded + _sinusoids(state.position, embedded)  # (rows, length, width)
        for i, layer in enumerate(self.decoder):
            x, state.past[i] = layer.decode(x, state.images[i], state.mask, state.past[i])  # type: ignore[operator]
        state.position += x.shape[1]
        return self.decoder_norm(x)


def _sinusoids(start: int, like: Tensor) -> Tensor:
    length, half = like.shape[1], like.shape[2] // 2
    rates = torch.exp(torch.arange(half, device=like.device) * (-math.log(10_000) / half))
    angles = torch.arange(start, start + length, device=like.device)[:, None] * rates
    return torch.cat([angles.sin(), angles.cos()], dim=-1)
