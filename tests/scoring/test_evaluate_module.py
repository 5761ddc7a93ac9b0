import json
import os
import subprocess
import sys

import pytest

SCRIPT = """
import json, socket, sys

def refuse(*address):
    sys.exit(f"the network was used: {address}")

socket.socket.connect = socket.getaddrinfo = refuse

sys.modules["transformers"] = None  # optional for evaluate, and slow to import
import curdnet_cli, evaluate
del sys.modules["transformers"]

metric = evaluate.load(curdnet_cli.evaluate_module())
mass, normal = "There is a mass in the left breast.", "No mass is seen in the breast."
metric.add_batch(predictions=[mass, ""], references=[mass, mass])
metric.add(prediction=normal, reference=normal)
print(json.dumps(metric.compute(organ="Breast", dictionary=None, lexicon=None, language=None)))
"""


def test_it_loads_with_no_network_and_scores_batches(tmp_path):
    env = os.environ | {"HF_HOME": str(tmp_path), "USE_TORCH": "0"}
    done = subprocess.run([sys.executable, "-c", SCRIPT], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    scores = json.loads(done.stdout)
    assert scores["rouge_l"] == pytest.approx(2 / 3)
    assert scores["findings"]["lesion"]["sensitivity"] == 0.5
    assert "meteor" not in scores and "tok:13a" in scores["signature"]
