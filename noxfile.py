"""Tests, lint and types, in the environment where the project is installed with `.[dev]`."""

import nox

# A fresh environment for each session would install torch three times.
nox.options.default_venv_backend = "none"


@nox.session
def lint(session: nox.Session) -> None:
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")
    session.run("lint-imports")
    session.run("deptry", "curdnet_cli")


@nox.session
def types(session: nox.Session) -> None:
    session.run("mypy")


@nox.session
def tests(session: nox.Session) -> None:
    # Most tests wait on one small process, so two workers with a thread each halve the time.
    workers = ("--numprocesses", "2", "--dist", "worksteal")
    session.run("pytest", *workers, *session.posargs, env={"OMP_NUM_THREADS": "1"})
