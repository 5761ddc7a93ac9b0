import json
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import count
from threading import Event

import httpx
import pytest

from curdnet_cli.archive.store import Archive
from curdnet_cli.run.directory import MODEL, Run


@pytest.fixture(scope="module")
def start_server():
    """Starts `curdnet serve`, and gives its process and its address."""
    servers = []

    def start(*args, port=0, token=""):
        command = [sys.executable, "-m", "curdnet_cli", "serve", *args, "--port", port, "--json"]
        environment = os.environ | {"CURDNET_TOKEN": token}
        server = subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, env=environment)
        servers.append(server)
        return server, json.loads(server.stdout.readline())["url"]

    yield start
    for server in servers:
        server.kill()
        server.communicate()


def test_eight_clients_and_then_a_kill_in_the_middle_of_their_saves(
    start_server, cli, trained_run, scans, tmp_path
):
    options = ("--model", Run(trained_run).path(MODEL), "--archive", tmp_path)
    server, url = start_server(*options)
    assert "Another curdnet server" in cli.error("serve", *options, "--port", 0)
    files = [("images", (path.name, path.read_bytes())) for path in scans[0]]
    busy = [Event() for _ in range(8)]

    def work(number):
        with httpx.Client(base_url=url, timeout=120, trust_env=False) as client:
            case = client.post("api/cases", files=files).raise_for_status().json()
            with suppress(httpx.TransportError):
                for version in count():
                    body = {"version": version, "report": f"Client {number}, save {version}."}
                    saved = client.put(f"api/cases/{case['id']}", json=body)
                    case = saved.raise_for_status().json()
                    busy[number].set()
        return case

    with ThreadPoolExecutor(8) as pool:
        acknowledged = pool.map(work, range(8))
        all_saved = all(event.wait(60) for event in busy)
        server.kill()
        acknowledged = list(acknowledged)
    assert all_saved
    assert len({case["draft"]["report"] for case in acknowledged}) == 1
    with closing(Archive(tmp_path)) as archive:
        for case in acknowledged:
            assert archive.case(case["id"])["versions"][: case["version"]] == case["versions"]
            stored = [path.read_bytes() for path in archive.image_paths(case["id"])]
            assert stored == [path.read_bytes() for path in scans[0]]


def test_mistakes_are_named_before_anything_is_made(cli, trained_run, tmp_path):
    archive = tmp_path / "archive"
    assert "curdnet train" in cli.error("serve", "--run", tmp_path, "--archive", archive)
    inside = Run(trained_run).path(MODEL) / "archive"
    assert "would be lost" in cli.error("serve", "--run", trained_run, "--archive", inside)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        options = ("--run", trained_run, "--archive", archive, "--port", taken.getsockname()[1])
        assert "another --port" in cli.error("serve", *options)
    assert not archive.exists() and not inside.exists()
