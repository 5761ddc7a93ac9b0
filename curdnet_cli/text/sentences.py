"""The parts of a report: sentences, clauses and placeholders."""

import re

PLACEHOLDER = re.compile(r"_(?:2DS|3DS|SCM|SMM|Loc|LocR|r|DATE|ID|NUM)_")

_SENTENCE = re.compile(r".+?(?:[。！？；]+\s*|[.!?;]+\s+|\n\s*|\Z)", re.DOTALL)
_CLAUSE_END = re.compile(r"[，。；！？;!?\n]|[.,](?!\d)")


def split_sentences(report: str) -> list[str]:
    """Sentences with their closing marks and spaces, so that joining them gives the report."""
    return _SENTENCE.findall(report)


def split_clauses(report: str) -> list[str]:
    return [clause.strip() for clause in _CLAUSE_END.split(report) if clause.strip()]
