"""The model bundle: safetensors and JSON that work when copied alone to another machine."""

import shutil
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.numpy import load as load_arrays
from safetensors.numpy import save as arrays_to_bytes
from safetensors.torch import load, save

from curdnet_cli.errors import CurdnetError
from curdnet_cli.model.backbone import Backbone, BackboneSpec
from curdnet_cli.model.bank import Bank, BankLesions, DistinctReports
from curdnet_cli.model.calibration import Calibration, FindingCurve
from curdnet_cli.model.candidate import Candidate
from curdnet_cli.model.familiarity import Familiarity
from curdnet_cli.model.manifest import BANK, FORMAT_VERSION, has_bank, read_manifest, write_manifest
from curdnet_cli.model.network import CURDNet, Outputs
from curdnet_cli.model.settings import ModelSettings
from curdnet_cli.model.vocabulary import Vocabulary
from curdnet_cli.storage import files
from curdnet_cli.version import __version__

TEXT_ENCODER = "text-encoder"
LEXICON = "lexicon.toml"
_FINDER = "finder.safetensors"
_PHRASEBOOK = "phrasebook.json"
_TRAINED_ENCODER = "matcher.text.encoder."


@dataclass(frozen=True)
class StoredFinder:
    """The lesion finder as a bundle holds it. `LesionFinder.restore` rebuilds it."""

    spec: dict[str, Any]
    weights: dict[str, torch.Tensor]


@dataclass(frozen=True)
class Bundle:
    network: CURDNet
    language: str
    dictionary: tuple[str, ...]
    lexicon: Path | None
    prevalence: dict[str, float]
    """The share of an organ's training cases with each finding, by `organ/finding`."""
    familiarity: Familiarity | None = None
    bank: Bank | None = None
    phrasebook: dict[str, Any] | None = None
    """The hospital's wording, in the form that `Phrasebook.to_json` gives."""
    calibration: Calibration = field(default_factory=dict)
    finder: StoredFinder | None = None
    min_patients: int = 1
    """How many training patients share each of a stored bundle's tokens, at the least."""
    id: str = ""
    folder: Path | None = None


def write_bundle(folder: Path, bundle: Bundle) -> str:
    """Fill an empty folder, and return the model's id."""
    network, familiarity = bundle.network, bundle.familiarity
    assert familiarity is not None
    weights = {
        name: tensor.cpu().contiguous()
        for name, tensor in network.state_dict().items()
        if not name.startswith(_TRAINED_ENCODER)
    }
    (folder / "weights.safetensors").write_bytes(save(weights))
    tensors = {name: getattr(familiarity, name) for name in ("centre", "whitening", "seen")}
    (folder / "familiarity.safetensors").write_bytes(save(tensors))
    tokenizer = {"phrases": network.vocabulary.phrases, "dictionary": bundle.dictionary}
    files.write_json(folder / "tokenizer.json", tokenizer)
    files.write_json(folder / _PHRASEBOOK, bundle.phrasebook)
    if bundle.finder:
        (folder / _FINDER).write_bytes(save(bundle.finder.weights))
    if bundle.lexicon:
        shutil.copyfile(bundle.lexicon, folder / LEXICON)
    if network.matcher and network.settings.matcher.train_text_encoder:
        text: Any = network.matcher.text
        text.encoder.save(str(folder / TEXT_ENCODER), create_model_card=False)
    if bundle.bank:
        _write_bank(folder / BANK, bundle.bank)
    about = {
        "format_version": FORMAT_VERSION,
        "curdnet_version": __version__,
        "settings": network.settings.flat(),
        "language": bundle.language,
        "backbone": asdict(network.backbone.spec),
        "outputs": asdict(network.outputs),
        "prevalence": bundle.prevalence,
        "calibration": dict(bundle.calibration),
        "finder": bundle.finder and bundle.finder.spec,
        "limits": [familiarity.distance_limit, familiarity.mixed_limit],
    }
    return write_manifest(folder, about)


def read_bundle(folder: Path) -> Bundle:
    manifest = read_manifest(folder)
    settings = ModelSettings.stored(manifest["settings"])
    tokenizer = files.read_json(folder / "tokenizer.json")
    with torch.random.fork_rng(devices=[]):  # loading a model leaves the caller's seed alone
        backbone = Backbone(BackboneSpec(**manifest["backbone"]), settings.backbone)
        vocabulary, outputs = Vocabulary(tokenizer["phrases"]), Outputs(**manifest["outputs"])
        network = CURDNet(settings, backbone, vocabulary, outputs)
    spec = manifest.get("finder")
    finder = StoredFinder(spec, _tensors(folder / _FINDER)) if spec else None
    try:
        network.load_state_dict(_tensors(folder / "weights.safetensors"))
    except RuntimeError as error:
        raise CurdnetError(f"The weights in {folder} do not fit its network: {error}") from error
    tensors = _tensors(folder / "familiarity.safetensors")
    return Bundle(
        network.eval(),
        manifest["language"],
        tuple(tokenizer["dictionary"]),
        folder / LEXICON if LEXICON in manifest["files"] else None,
        manifest["prevalence"],
        Familiarity(tensors["centre"], tensors["whitening"], tensors["seen"], *manifest["limits"]),
        _read_bank(folder / BANK) if has_bank(manifest) else None,
        files.read_json(folder / _PHRASEBOOK) if _PHRASEBOOK in manifest["files"] else None,
        {name: FindingCurve(*curve) for name, curve in manifest.get("calibration", {}).items()},
        finder,
        manifest["settings"].get("min_patients", 1),
        manifest["model_id"],
        folder,
    )


def _tensors(path: Path) -> dict[str, torch.Tensor]:
    """Read and not mapped, since Windows cannot replace a file that is mapped."""
    return load(path.read_bytes())


def _write_bank(folder: Path, bank: Bank) -> None:
    distinct = bank.distinct
    rows = (
        {"organ": organ, "words": candidate.words, "findings": sorted(candidate.findings)}
        for organ, candidate in zip(distinct.organs, distinct.candidates, strict=True)
    )
    files.write_jsonl(folder / "wordings.jsonl", rows)
    cases = {"ids": bank.ids, "reports": bank.reports, "wordings": bank.report_rows}
    files.write_json(folder / "cases.json", cases)
    arrays = {"wordings": distinct.embeddings, "images": bank.embeddings}
    if bank.lesions:
        arrays |= {"lesion_places": bank.lesions.places, "lesions": bank.lesions.embeddings}
    (folder / "embeddings.safetensors").write_bytes(arrays_to_bytes(arrays))


def _read_bank(folder: Path) -> Bank:
    rows = files.read_jsonl(folder / "wordings.jsonl")
    cases = files.read_json(folder / "cases.json")
    arrays = load_arrays((folder / "embeddings.safetensors").read_bytes())
    distinct = DistinctReports(
        [Candidate(tuple(row["words"]), frozenset(row["findings"])) for row in rows],
        [row["organ"] for row in rows],
        np.bincount(cases["wordings"]),
        arrays["wordings"],
    )
    lesions = (
        BankLesions(arrays["lesion_places"], arrays["lesions"]) if "lesions" in arrays else None
    )
    listed = cases["ids"], cases["reports"], cases["wordings"]
    return Bank(distinct, *listed, arrays["images"], lesions)
