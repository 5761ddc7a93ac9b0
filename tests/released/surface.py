"""What a program can rely on: flags, JSON keys, routes and Python names.

Each is a set of lines such as `generate --json: warnings[].code`. A release's lines are stored in
its `surface.txt`. Only public interfaces are used here, so that any release can be described.
"""

import dataclasses
import inspect
import json
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx
import typer
from typer.testing import CliRunner

import curdnet_cli
from curdnet_cli.commands.app import app

# The keys below these depend on the data.
_DATA_KEYS = {
    "organs",
    "intervals",
    "by_k",
    "comparisons",
    "kinds",
    "groups",
    "samplers",
    "overrides",
}


def missing(found, *sources):
    """The released lines of these sources that are not among those found.

    A list that is empty this time, or a null, cannot show its keys, and is taken to have them.
    """
    files = sorted(Path(__file__).parent.glob("v*/surface.txt"))
    recorded = [line for file in files for line in file.read_text("utf-8").splitlines()]
    wanted = [line for line in recorded if line.partition(": ")[0] in sources]
    assert {line.partition(": ")[0] for line in wanted} == set(sources)
    hollow = tuple(line[:-1] + end for line in found if line.endswith("?") for end in ".[")
    return [line for line in wanted if line not in found and not line.startswith(hollow)]


def keys(source, value, path=""):
    if value is None or value == []:
        return {f"{source}: {path}?"}
    if isinstance(value, list):
        return {line for item in value for line in keys(source, item, f"{path}[]")}
    lines = set()
    for key, item in value.items() if isinstance(value, dict) else ():
        below = f"{path}.{'*' if path.rpartition('.')[2] in _DATA_KEYS else key}".lstrip(".")
        lines |= {f"{source}: {below}", *keys(source, item, below)}
    return lines


def call(*arguments):
    """A command's JSON, from inside this process."""
    done = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout)


def flags():
    lines, root = set(), typer.main.get_command(app)
    for name, command in {"curdnet": root, **root.commands}.items():
        for place, parameter in enumerate(command.params):
            names = [*parameter.opts, *parameter.secondary_opts]
            if parameter.param_type_name == "argument":
                names = [f"argument {place}"]
            if parameter.envvar:
                names.append(f"${parameter.envvar}")
            lines |= {f"flags: {name} {flag}" for flag in names}
    return lines


def printed_keys(stored):
    """Of the commands that train nothing. This changes the run in `stored`."""
    run = stored / "run"
    table, image = run / "simulated/cases.csv", run / "simulated/images/sim0001_1.png"
    commands = {
        "retrieve IMAGE": ["retrieve", image],
        "retrieve --text": ["retrieve", "--text", "a nodule"],
        "retrieve --split": ["retrieve", "--split", "test"],
        "judge": ["judge"],
        "report-metrics": [
            *("report-metrics", "--no-meteor", "--no-html"),
            *("--compare", run / "predictions/test.jsonl"),
        ],
        "generate IMAGE": ["generate", image],
        "generate TABLE": ["generate", table, "--decode", "greedy"],
        "generate --split": ["generate", "--split", "val"],
        "sample-preview": ["sample-preview", "--batches", "1"],
        "export-model": ["export-model", stored / "exported"],
        "cache": ["cache"],
        "index-dataset": ["index-dataset", table],
    }
    printed = {name: call(*arguments, "--run", run) for name, arguments in commands.items()}
    archive = stored / "amended-archive"
    printed["export-archive"] = call("export-archive", stored / "signed", "--archive", archive)
    return {line for name, document in printed.items() for line in keys(name, document)}


def python_names(stored):
    model = curdnet_cli.load(stored / "run/model")
    image = stored / "run/simulated/images/sim0001_1.png"
    draft = model.generate([image])
    lines = {f"python: {name}" for name in [*curdnet_cli.__all__, "__version__"]}
    lines |= {f"python: model.{name}" for name in dir(model) if not name.startswith("_")}
    functions = [curdnet_cli.load, curdnet_cli.read_findings, model.generate, model.retrieve]
    for function in functions:
        for place, parameter in enumerate(inspect.signature(function).parameters.values()):
            name = f"python: {function.__name__}({parameter.name})"
            lines.add(name)
            if parameter.kind is not parameter.KEYWORD_ONLY:
                lines.add(f"{name} may be argument {place}")
            if parameter.default is not parameter.empty:
                lines.add(f"{name} may be left out")
    results = {"draft": draft, "similar": model.retrieve([image])[0]}
    return lines | keys("python", {name: dataclasses.asdict(r) for name, r in results.items()})


@contextmanager
def served(stored):
    """A client of the real server on the stored run, and what the server announced."""
    places = ["--run", stored / "run", "--archive", stored / "amended-archive"]
    command = [sys.executable, "-m", "curdnet_cli", "serve", "--port", "0", "--json", *places]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            announced = json.loads(server.stdout.readline())
            with httpx.Client(base_url=announced["url"], timeout=120, trust_env=False) as client:
                yield client, announced
        finally:
            server.terminate()


def routes(client, stored):
    """Each route's parameters, and the keys of the answers on one case's way to deletion."""
    lines, described = set(), client.get("api/openapi.json").json()
    for path, methods in described["paths"].items():
        for method, route in methods.items():
            taken = [p["name"] for p in route.get("parameters", ())]
            if body := route.get("requestBody", {}).get("content", {}).get("application/json"):
                name = body["schema"]["$ref"].rpartition("/")[2]
                taken += described["components"]["schemas"][name]["properties"]
            lines |= {f"routes: {method} {path} {name}".strip() for name in ["", *taken]}

    image = stored / "run/simulated/images/sim0009_1.png"
    form = {"organ": "thyroid", "decode": "greedy"}
    case = client.post("api/cases", files={"images": image.read_bytes()}, data=form).json()
    own, signing = f"api/cases/{case['id']}", {"version": 0, "report": "No nodule.", "signer": "A"}
    answers = {"drafted": case, "saved": client.put(own, json=signing).json()}
    answers["conflict"] = client.put(own, json={"version": 0, "report": "Late."}).json()
    for path in ("status", "cases", "past-cases?q=nodule", "deletions"):
        answers[path.partition("?")[0]] = client.get(f"api/{path}").json()
    for path in ("similar", "frames"):
        answers[path] = client.get(f"{own}/{path}").json()
    client.request("DELETE", own, json={"version": 1, "by": "A"}).raise_for_status()
    return lines | keys("answers", answers)
