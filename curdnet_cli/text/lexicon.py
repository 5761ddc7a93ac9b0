"""The findings reader's lexicons: TOML files of patterns and rules. See docs/findings.md."""

import re
import tomllib
import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from curdnet_cli.errors import CurdnetError
from curdnet_cli.text.organs import canonical_organ

FORMAT_VERSION = 1
MAX_BYTES = 1 << 20
SIDES = ("left", "right")

_SHIPPED = Path(__file__).with_name("lexicons")
_NEVER = re.compile("(?!)")
_BOUNDARIES = ("sentence_end", "clause_end")
_GRAMMAR = (
    *_BOUNDARIES,
    *("ignore", "negation_before", "negation_after", "negation_end"),
    *(*SIDES, "both_sides", "no_side"),
)

Patterns = Mapping[str, re.Pattern[str]]


@dataclass(frozen=True)
class Rule:
    """One way in which a passage asserts a finding."""

    finding: str
    structures: frozenset[str]
    """Where the rule holds. Empty means everywhere."""
    needs: frozenset[str]
    unless: frozenset[str]


@dataclass(frozen=True)
class OrganLexicon:
    grammar: Patterns
    structures: Patterns
    """The first is what a report is about until it names another."""
    asides: frozenset[str]
    terms: Patterns
    subjects: frozenset[str]
    rules: tuple[Rule, ...]
    sided: frozenset[str]

    @property
    def names(self) -> tuple[str, ...]:
        names: list[str] = []
        for finding in dict.fromkeys(rule.finding for rule in self.rules):
            names += [finding, *(f"{finding}_{side}" for side in SIDES if finding in self.sided)]
        return tuple(names)


class _Mistake(Exception):
    """Something wrong in a lexicon. The caller adds the file's name."""


@cache
def _shipped_document(language: str) -> dict[str, Any]:
    if language not in ("zh", "en"):
        return {}
    return tomllib.loads((_SHIPPED / f"{language}.toml").read_text("utf-8"))


@cache
def shipped_lexicon(language: str) -> dict[str, OrganLexicon]:
    document = _shipped_document(language)
    return _compile(document, {}) if document else {}


def read_lexicon(path: Path, language: str) -> dict[str, OrganLexicon]:
    """A user's lexicon. Grammar that it leaves out is the shipped grammar of `language`."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise _Mistake(f"it is larger than {MAX_BYTES >> 20} MiB")
        document = tomllib.loads(data.decode("utf-8-sig"))
        return _compile(document, _shipped_document(language).get("grammar", {}))
    except OSError as error:
        raise CurdnetError(f"The lexicon {path} cannot be opened: {error.strerror}.") from error
    except UnicodeDecodeError:
        cause = "it is not UTF-8 text. Save it as UTF-8"
    except RecursionError:
        cause = "it is nested too deeply"
    except tomllib.TOMLDecodeError as error:
        cause = f"it is not TOML: {error}"
    except _Mistake as error:
        cause = str(error)
    raise CurdnetError(
        f"The lexicon {path} cannot be used: {cause}. For an example, see {_SHIPPED / 'en.toml'}."
    )


def _compile(document: Any, inherited: Mapping[str, Any]) -> dict[str, OrganLexicon]:
    _table(document, "the top level", ("format_version", "grammar", "organs"))
    if document.get("format_version") != FORMAT_VERSION:
        raise _Mistake(f"it must start with `format_version = {FORMAT_VERSION}`")
    written = {**inherited, **_table(document.get("grammar", {}), "grammar", _GRAMMAR)}
    for key in (*_BOUNDARIES, "negation_before"):
        if key not in written:
            raise _Mistake(f"curdnet has no grammar for this language, so give grammar.{key}")
    grammar = dict.fromkeys(_GRAMMAR, _NEVER) | _patterns(written, "grammar")
    organs: dict[str, OrganLexicon] = {}
    for name, organ in _table(document.get("organs", {}), "organs").items():
        if canonical_organ(name) in organs:
            raise _Mistake(f"it describes {canonical_organ(name)} twice")
        organs[canonical_organ(name)] = _organ(organ, f"organs.{name}", grammar)
    if not organs:
        raise _Mistake("it has no [organs.NAME] table")
    return organs


def _organ(organ: Any, where: str, grammar: Patterns) -> OrganLexicon:
    _table(organ, where, ("structures", "asides", "terms", "subjects", "findings", "sided"))
    structures = _patterns(organ.get("structures", {}), f"{where}.structures")
    terms = _patterns(organ.get("terms", {}), f"{where}.terms")
    findings = _table(organ.get("findings", {}), f"{where}.findings")
    if not findings:
        raise _Mistake(f"{where} has no findings")
    rules = []
    for finding, ways in findings.items():
        here = f"{where}.findings.{finding}"
        for way in ways if isinstance(ways, list) and ways else [ways]:
            _table(way, here, ("in", "all", "unless"))
            if not way.get("all"):
                raise _Mistake(f"{here} needs `all`, the terms that assert it")
            places = _names(way, "in", here, structures)
            needs, unless = (_names(way, key, here, terms) for key in ("all", "unless"))
            rules.append(Rule(finding, places, needs, unless))
    return OrganLexicon(
        grammar=grammar,
        structures=structures,
        asides=_names(organ, "asides", where, structures),
        terms=terms,
        subjects=_names(organ, "subjects", where, terms),
        rules=tuple(rules),
        sided=_names(organ, "sided", where, findings),
    )


def _table(value: Any, where: str, keys: Collection[str] | None = None) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise _Mistake(f"{where} must be a table")
    for key in value:
        if keys is not None and key not in keys:
            raise _Mistake(f"{where} has the unknown key '{key}'. Its keys are {', '.join(keys)}")
    return value


def _strings(value: Any, where: str) -> list[str]:
    strings = value if isinstance(value, list) else [value]
    if not all(isinstance(string, str) for string in strings):
        raise _Mistake(f"{where} must be a string or a list of strings")
    return strings


def _names(table: dict[str, Any], key: str, where: str, known: Collection[str]) -> frozenset[str]:
    names = _strings(table.get(key, []), f"{where}.{key}")
    for name in names:
        if name not in known:
            choices = ", ".join(known) or "none"
            raise _Mistake(f"{where}.{key} names '{name}', and those defined are: {choices}")
    return frozenset(names)


def _normalised(character: re.Match[str]) -> str:
    """As the reader sees it in a report. A full-width bracket stays a bracket, and no group."""
    return re.escape(unicodedata.normalize("NFKC", character[0]))


def _patterns(table: Any, where: str) -> dict[str, re.Pattern[str]]:
    patterns = {}
    for name, value in _table(table, where).items():
        source = re.sub(r"[^\x00-\x7f]", _normalised, "|".join(_strings(value, f"{where}.{name}")))
        if "\b" in source:
            raise _Mistake(f"{where}.{name} needs single quotes: in double ones \\b is a backspace")
        try:
            patterns[name] = re.compile(source, re.IGNORECASE)
        except (re.error, OverflowError) as error:
            raise _Mistake(f"{where}.{name} is not a regular expression: {error}") from error
        if patterns[name].fullmatch(""):
            raise _Mistake(f"{where}.{name} matches empty text, so it would match everywhere")
    return patterns
