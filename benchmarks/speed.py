"""Drafting speed, as ratios within one run.

python -m benchmarks.speed RUN
"""

import json
import statistics
import sys
import tempfile
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import timm
import torch
from PIL import Image
from torch import nn
from transformers import BartConfig, BartForConditionalGeneration
from transformers.modeling_outputs import BaseModelOutput

from benchmarks.measure import curdnet, machine, median_seconds, timed
from curdnet_cli.corpus.cases import Case, Dataset
from curdnet_cli.drafting import decoding
from curdnet_cli.drafting.drafter import Drafter
from curdnet_cli.drafting.encoding import padded_tokens
from curdnet_cli.drafting.results import Draft
from curdnet_cli.model.frames import read_pixels
from curdnet_cli.model.settings import ImageSettings
from curdnet_cli.model.vocabulary import END
from curdnet_cli.run.dataset import read_dataset
from curdnet_cli.run.directory import MODEL, Run
from curdnet_cli.text.words import Segmenter


def timed_draft(drafter: Drafter, images: Sequence[str]) -> tuple[Draft, float]:
    start = time.perf_counter()
    draft = drafter.draft(drafter.examine(images))
    return draft, time.perf_counter() - start


def normal_images(drafter: Drafter, cases: list[Case]) -> list[str]:
    reader = drafter.decoder.reader
    normal = (c for c in cases if c.organ == "mammary" and not reader.read(c.report, c.organ))
    return [image for case in normal for image in case.images]


def by_frames(drafter: Drafter, cases: list[Case]) -> dict[int, float]:
    """Seconds for an exam of so many stills, which come from cases with no lesion."""
    images = normal_images(drafter, cases)
    return {n: timed_draft(drafter, images[n : 2 * n])[1] for n in (2, 12, 60)}


def long_exam(drafter: Drafter, cases: list[Case]) -> dict[str, float]:
    """60 normal frames, enlarged to a scanner's screen, against the backbones' forward passes."""
    with tempfile.TemporaryDirectory() as folder:
        for number, image in enumerate(normal_images(drafter, cases)[-60:]):
            Image.open(image).resize((1024, 768)).save(Path(folder, f"{number}.jpg"), quality=92)
        seconds = statistics.median(timed_draft(drafter, [folder])[1] for _ in range(3))
    encoder, backbone, image = (
        drafter.finder.encoder,
        drafter.network.backbone,
        drafter.settings.image,
    )
    scans = torch.randint(256, (60, *encoder.size[::-1]), dtype=torch.uint8).split(12)
    frames = torch.randint(256, (60, image.height, image.width, 3), dtype=torch.uint8).split(12)
    finder = median_seconds(lambda: [*map(encoder, scans)], 3)
    own = median_seconds(
        lambda: [backbone(backbone.frozen_features(part, drafter.hardware)) for part in frames], 3
    )
    return {
        "seconds": seconds,
        "finder_backbone_seconds": finder,
        "curdnet_backbone_seconds": own,
        "ratio_to_the_finders": seconds / finder,
        "ratio_to_both": seconds / (finder + own),
    }


def one_draft(drafter: Drafter, dataset: Dataset, cases: list[Case]) -> dict[str, Any]:
    """Against fp32 ResNet101 and the paper's decoder, writing the same drafts a word at a time."""
    segmenter = Segmenter(dataset.language, dataset.dictionary)
    vocabulary = len(
        {word for case in dataset.split("train") for word in segmenter.words(case.report)}
    )
    # Each case is timed once, since the labels that were read are remembered.
    drafts, ours = zip(*(timed_draft(drafter, case.images) for case in cases), strict=True)
    lengths = [len(segmenter.words(draft.report)) + 1 for draft in drafts]
    backbone = timm.create_model("resnet101").eval()
    transformer = nn.Transformer(512, 8, 3, 3, 512, batch_first=True).eval()
    into, embed, out = (
        nn.Linear(2048, 512),
        nn.Embedding(vocabulary, 512),
        nn.Linear(512, vocabulary),
    )
    square = ImageSettings(height=224, width=224, crop_to_scan=False)

    def plain(case: Case, length: int) -> None:
        pixels = torch.cat([read_pixels(Path(path), square).values for path in case.images])
        maps = backbone.forward_features(pixels.permute(0, 3, 1, 2).contiguous() / 255)
        memory = transformer.encoder(into(maps.mean(dim=0).flatten(1).T[None]))
        tokens = torch.zeros(1, 1, dtype=torch.long)
        for step in range(1, length + 1):
            mask = nn.Transformer.generate_square_subsequent_mask(step)
            hidden = transformer.decoder(embed(tokens), memory, mask, tgt_is_causal=True)
            tokens = torch.cat([tokens, out(hidden[:, -1:]).argmax(dim=-1)], dim=1)

    theirs = [median_seconds(partial(plain, *pair), 1) for pair in zip(cases, lengths, strict=True)]
    results = {}
    # Labels are read only where there is a lesion.
    for name, wanted in {"all": (True, False), "lesion": (True,), "no_lesion": (False,)}.items():
        chosen = [i for i, draft in enumerate(drafts) if bool(draft.lesions) in wanted]
        own, other = (statistics.fmean(times[i] for i in chosen) for times in (ours, theirs))
        results[name] = {
            "cases": len(chosen),
            "seconds": own,
            "plain_seconds": other,
            "ratio": other / own,
        }
    return results


def decoding_rate(drafter: Drafter, cases: list[Case]) -> dict[str, Any]:
    """Greedy decoding against a BART of the same size that ends each report at the same token."""
    network, settings, decoder = drafter.network, drafter.settings, drafter.decoder
    exams = [drafter.examine(case.images).encoding for case in cases]
    organs = torch.tensor([drafter.organs.index(decoder.likeliest_organ(exam)) for exam in exams])
    (tokens, present), starts = padded_tokens(exams), network.start_tokens(organs)
    sizes = {
        "layers": settings.generator.layers,
        "attention_heads": settings.generator.heads,
        "ffn_dim": settings.generator.feedforward,
    }
    config = {f"{side}_{k}": v for side in ("encoder", "decoder") for k, v in sizes.items()}
    special = {
        "eos_token_id": END,
        "pad_token_id": 1,
        "decoder_start_token_id": 2,
        "bos_token_id": 2,
    }
    bart = BartForConditionalGeneration(
        BartConfig(
            vocab_size=len(network.vocabulary),
            d_model=settings.generator.width,
            forced_eos_token_id=None,
            **config,
            **special,
        )
    ).eval()

    def ours(rows: slice) -> list[list[int]]:
        state = network.generator.start(tokens[rows], present[rows])
        return decoding.greedy(
            network.generator, state, starts[rows], settings.generator.max_tokens
        )

    lengths = torch.tensor([len(report) for report in ours(slice(None))])

    def theirs(rows: slice) -> None:
        def end_in_time(written: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
            scores[:, END] = torch.where(lengths[rows] < written.shape[1], 1e9, -1e9)
            return scores

        memory = bart.get_encoder()(inputs_embeds=tokens[rows]).last_hidden_state
        bart.generate(
            encoder_outputs=BaseModelOutput(memory),
            logits_processor=[end_in_time],
            max_new_tokens=settings.generator.max_tokens,
            num_beams=1,
            do_sample=False,
        )

    rates = {}
    for size in (1, 32):
        batches = [slice(start, start + size) for start in range(0, len(cases), size)]
        own, other = (
            median_seconds(lambda f=f, b=batches: list(map(f, b)), 3) for f in (ours, theirs)
        )
        rates[f"batch_{size}"] = {
            "reports_per_second": len(cases) / own,
            "transformers_reports_per_second": len(cases) / other,
            "ratio": other / own,
        }
    return rates


def cold_start(run: Path, case: Case) -> dict[str, float]:
    pairs = [
        (
            curdnet(run, "generate", *case.images),
            timed([sys.executable, "-c", "import torch, timm"]),
        )
        for _ in range(3)
    ]
    ours, theirs = (statistics.median(t.seconds for t in side) for side in zip(*pairs, strict=True))
    return {"seconds": ours, "import_seconds": theirs, "ratio": ours / theirs}


@torch.inference_mode()
def measure(run: Path) -> dict[str, Any]:
    dataset, drafter = read_dataset(Run(run)), Drafter.load(Run(run).path(MODEL), "cpu")
    val = dataset.split("val")
    # These warm the model up, and the first with a lesion loads the reader of labels.
    marked = next(case for case in val[1:] if timed_draft(drafter, case.images)[0].lesions)
    return {
        "machine": machine(),
        "one_draft": one_draft(drafter, dataset, val[:: -len(val) // 20][:20]),
        "by_frames": by_frames(drafter, val),
        "long_exam": long_exam(drafter, val),
        "decoding": decoding_rate(drafter, val[:: len(val) // 64][:64]),
        "cold_start": cold_start(run, marked),
    }


if __name__ == "__main__":
    print(json.dumps(measure(Path(sys.argv[1]))))
