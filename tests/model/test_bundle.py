import json
import shutil
from pathlib import Path

import pytest

import curdnet_cli


@pytest.fixture
def bundle(trained_run, tmp_path):
    return shutil.copytree(trained_run / "model", tmp_path / "model")


def test_a_bundle_holds_only_safetensors_and_json(bundle):
    suffixes = {path.suffix for path in bundle.rglob("*") if path.is_file()}
    assert suffixes == {".json", ".jsonl", ".safetensors"}


@pytest.mark.parametrize(
    "name", ["weights.safetensors", "tokenizer.json", "bank/cases.json", "manifest.json"]
)
@pytest.mark.parametrize("damage", ["flip", "cut", "remove"])
def test_a_damaged_file_is_named(bundle, name, damage):
    data = bytearray((bundle / name).read_bytes())
    data[len(data) // 2] ^= 0x40
    (bundle / name).write_bytes(data if damage == "flip" else data[:100])
    if damage == "remove":
        (bundle / name).unlink()
    with pytest.raises(curdnet_cli.CurdnetError, match=name):
        curdnet_cli.load(bundle)


def test_a_newer_format_is_refused(bundle):
    manifest = json.loads((bundle / "manifest.json").read_text())
    (bundle / "manifest.json").write_text(json.dumps(manifest | {"format_version": 99}))
    with pytest.raises(curdnet_cli.CurdnetError, match=r"format version 99.*Upgrade"):
        curdnet_cli.load(bundle)


def test_removing_the_bank_keeps_the_identity(bundle):
    before = curdnet_cli.load(bundle).id
    shutil.rmtree(bundle / "bank")
    assert curdnet_cli.load(bundle).id == before


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="needs Linux's list of mappings")
def test_a_loaded_bundle_keeps_no_file_mapped(bundle):
    model = curdnet_cli.load(bundle)
    assert model.id and str(bundle) not in Path("/proc/self/maps").read_text()
