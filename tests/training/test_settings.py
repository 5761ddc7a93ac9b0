import re
from pathlib import Path

import pytest

from curdnet_cli import CurdnetError
from curdnet_cli.training.settings import Settings, read_config


def test_the_docs_list_every_setting():
    page = (Path(__file__).parents[2] / "docs/settings.md").read_text("utf-8")
    assert re.findall(r"^\| `(\w+)` \|", page, re.M) == list(Settings.model_fields)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.toml", b"batch_size = 12\nlearning_rate = 1e-4\n"),
        ("b.TOML", b"\xef\xbb\xbf\r\nBatch-Size=12\r\n\r\nLEARNING_RATE = 0.0001"),
        ("c.JSON", b'{"batch_size": 12, "learning_rate": 1e-4}'),
    ],
)
def test_a_settings_file_as_people_save_it(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert read_config(tmp_path / name) == {"batch_size": 12, "learning_rate": 1e-4}


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"k": -1}, "k: "),
        ({"epochs": 0}, "epochs: .*greater than or equal to 1"),
        ({"epochs": True}, "epochs: .*integer"),
        ({"learning_rate": float("nan")}, "learning_rate"),
        ({"mask_box": [0, 0, 100, 20]}, "fractions"),
        ({"sampler": "dice"}, "'echodice', 'echodice-down', 'random'"),
        ({"width": 100, "heads": 8}, "multiple"),
    ],
)
def test_a_wrong_value_is_named(values, message):
    with pytest.raises(CurdnetError, match=message):
        Settings().changed(values)


def test_zero_and_empty_mean_not_set():
    settings = Settings().changed({"k": 0, "init": "", "mask_box": [], "clip_value": 0.0})
    assert settings == Settings() and settings.k is None
    assert Settings().changed({"mask_box": [0, 0, 1, 0.1]}).mask_box == (0, 0, 1, 0.1)
