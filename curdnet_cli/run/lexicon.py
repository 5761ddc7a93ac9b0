"""The findings lexicon that a run reads its reports with."""

from pathlib import Path

from curdnet_cli.run.directory import MODEL, Run


def run_lexicon(run: Run) -> Path | None:
    """The user's lexicon that the model was trained with, or None for the shipped ones.

    It is the bundle's copy, since the user's file may have moved or changed.
    """
    path = run.path(MODEL) / "lexicon.toml"
    return path if run.is_current(MODEL) and path.is_file() else None
