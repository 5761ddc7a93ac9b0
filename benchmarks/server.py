"""The reading room's speed: a draft over HTTP, eight clients at once, and a large archive.

    python benchmarks/server.py runs/default scan1.png scan2.png

The archive is temporary. Its reports are the model's own training reports and its embeddings are
random, which costs the search the same as real ones. Every second case has a signed lesion.
"""

import argparse
import json
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import psutil

from curdnet_cli.archive.signed_lesions import SignedLesions
from curdnet_cli.archive.store import Archive
from curdnet_cli.drafting.drafter import Drafter
from curdnet_cli.run.directory import MODEL, Run
from curdnet_cli.text.sentences import split_clauses

CLIENTS = 8
BOX = {"image": 0, "frame": 0, "box": [10, 10, 40, 40]}


def fill_archive(folder: Path, drafter: Drafter, width: int, count: int) -> None:
    assert drafter.bank is not None
    random = np.random.default_rng(0)
    vectors = random.standard_normal((count, width), np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    images = json.dumps([{"name": "scan.png", "file": "1.png"}])
    now = "2025-01-01T00:00:00+00:00"
    with closing(Archive(folder)) as archive, archive.database.transaction() as db:
        for number, vector in enumerate(vectors):
            at = number % len(drafter.bank.ids)
            organ, report = drafter.bank.organs[at], drafter.bank.reports[at]
            case_id, exam_id = uuid.uuid4().hex, f"US{number:08d}"
            draft = json.dumps({"organ": organ, "report": report}, ensure_ascii=False)
            case = (case_id, now, exam_id, f"P{number:07d}", images, drafter.id, draft)
            columns = "id, created_at, exam_id, patient, images, model_id, draft"
            db.execute(f"INSERT INTO cases ({columns}) VALUES (?, ?, ?, ?, ?, ?, ?)", case)
            # With these rows the server has no background work to catch up on.
            db.execute("UPDATE cases SET details = 'null' WHERE id = ?", (case_id,))
            outcome = (case_id, now[:7], organ, json.dumps(["signed", "unchanged"]))
            db.execute("INSERT INTO outcomes VALUES (?, ?, ?, ?)", outcome)
            db.execute("INSERT INTO image_digests VALUES (?, ?)", (case_id, case_id))
            boxes = [BOX] * (number % 2)
            signed = (case_id, now, exam_id, organ, report, json.dumps(boxes))
            columns = "case_id, saved_at, exam_id, organ, report, boxes, version, signer"
            db.execute(f"INSERT INTO versions ({columns}) VALUES (?,?,?,?,?,?, 1, 'A')", signed)
            if boxes:
                lesion = random.standard_normal(drafter.finder.encoder.vit.embed_dim)
                SignedLesions(archive, drafter.embedding_id).store(case_id, 1, [lesion])
            embedding = (case_id, drafter.id, vector.astype("<f4").tobytes())
            db.execute("INSERT INTO embeddings VALUES (?, ?, ?)", embedding)


@contextmanager
def serving(bundle: Path, archive: Path) -> Iterator[tuple[str, psutil.Process]]:
    options = ["--model", str(bundle), "--archive", str(archive), "--port", "0", "--json"]
    command = [sys.executable, "-m", "curdnet_cli", "serve", *options]
    environment = os.environ | {"CURDNET_TOKEN": ""}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as server:
        try:
            assert server.stdout is not None
            yield json.loads(server.stdout.readline())["url"], psutil.Process(server.pid)
        finally:
            server.terminate()


def seconds(call: Callable[..., Any], *args: Any, **kwargs: Any) -> float:
    # The other process's worker threads spin for a moment after their last job.
    time.sleep(0.05)
    start = time.perf_counter()
    answer = call(*args, **kwargs)
    elapsed = time.perf_counter() - start
    if isinstance(answer, httpx.Response):
        answer.raise_for_status()
    return elapsed


def median_ms(times: list[float]) -> float:
    return round(1000 * statistics.median(times), 1)


def measure(url: str, drafter: Drafter, images: list[Path], repeats: int) -> dict[str, Any]:
    def connect() -> httpx.Client:
        return httpx.Client(base_url=url, timeout=300, trust_env=False)

    def in_python() -> Any:
        return drafter.draft(drafter.examine(images))

    def over_http(client: httpx.Client) -> httpx.Response:
        return client.post(
            "api/cases", files=[("images", (p.name, p.read_bytes())) for p in images]
        )

    def one_client(_: int) -> int:
        with connect() as client:
            answers = [over_http(client) for _ in range(5)]
        return sum(a.status_code != 201 or a.json()["report"] != report for a in answers)

    draft = in_python()
    report, organ = draft.report, draft.organ
    clause = max(split_clauses(report), key=len)
    queries = {
        "a clause": clause,
        "two characters": clause[:2],
        "three words": f"{clause[:2]} {clause[2:5]} {clause[-2:]}",
        "an exam id": "US00000007",
        "no match": clause[::-1],
    }
    with connect() as client:
        case_id = over_http(client).json()["id"]
        pairs = [(seconds(in_python), seconds(over_http, client)) for _ in range(repeats)]
        python, server = (median_ms(list(times)) for times in zip(*pairs, strict=True))

        def get_ms(path: str, **query: str) -> float:
            return median_ms([seconds(client.get, path, params=query) for _ in range(repeats)])

        similar = get_ms(f"api/cases/{case_id}/similar")
        url_of_lesions, asked = f"api/cases/{case_id}/similar-lesions", BOX | {"organ": organ}
        lesions = [seconds(client.post, url_of_lesions, json=asked) for _ in range(repeats)]
        search = {
            name: max(get_ms("api/cases", q=query), get_ms("api/past-cases", q=query))
            for name, query in queries.items()
        }
        archived = client.get("api/cases").json()["total"]
    with ThreadPoolExecutor(CLIENTS) as pool:
        errors = sum(pool.map(one_client, range(CLIENTS)))
    return {
        "draft": {"python_ms": python, "server_ms": server, "ratio": round(server / python, 2)},
        "concurrent": {"clients": CLIENTS, "drafts": 5 * CLIENTS, "errors": errors},
        "archive": {
            "cases": archived,
            "similar_ms": similar,
            "similar_lesions_ms": median_ms(lesions),
            "search_ms": search,
            "slowest_over_python_draft": round(max(similar, *search.values()) / python, 2),
        },
    }


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure the reading room's speed.")
    parser.add_argument("model", type=Path, help="a run directory or a bundle")
    parser.add_argument("images", type=Path, nargs="+", help="the images of one case")
    parser.add_argument("--cases", type=int, default=100_000)
    parser.add_argument("--repeats", type=int, default=15)
    options = parser.parse_args()
    of_run = Run(options.model).path(MODEL)
    bundle = of_run if of_run.is_dir() else options.model
    drafter = Drafter.load(bundle)
    embedding = drafter.examine(options.images).embedding
    if embedding is None or drafter.bank is None or drafter.finder is None:
        parser.error("the model needs its matcher, its case bank and its lesion finder")
    with tempfile.TemporaryDirectory() as folder:
        fill_archive(Path(folder), drafter, len(embedding), options.cases)
        start = time.perf_counter()
        with serving(bundle, Path(folder)) as (url, server):
            startup = round(time.perf_counter() - start, 1)
            figures = measure(url, drafter, options.images, options.repeats)
            memory = round(server.memory_info().rss / 2**20)
    machine = {"platform": platform.platform(), "cores": os.cpu_count()}
    about = {"startup_seconds": startup, "server_mib": memory, "model_id": drafter.id}
    print(json.dumps(figures | about | {"machine": machine}, indent=1))


if __name__ == "__main__":
    main()
