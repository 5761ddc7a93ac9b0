import json
import os
import subprocess
import sys

import pytest

from tests.served_room import api, dataset, drafter, open_api, scans  # noqa: F401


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
