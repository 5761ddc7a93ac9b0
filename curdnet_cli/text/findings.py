"""The findings reader: what a report asserts, as opposed to the words that it uses.

Each clause gives a structure, sides, and the terms that it does not negate. Clauses about one
thing make a passage, and the lexicon's rules turn a passage's terms into findings.
"""

from __future__ import annotations

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from curdnet_cli.errors import CurdnetError
from curdnet_cli.text.organs import SIDES, canonical_organ

if TYPE_CHECKING:
    from curdnet_cli.text.lexicon import Grammar, OrganLexicon

_LANGUAGES = {"zh": "Chinese", "en": "English"}
_NONE: frozenset[str] = frozenset()
_CACHE_SIZE = 1 << 14


def read_findings(report: str, organ: str) -> set[str]:
    """The findings that a Chinese or English report asserts, such as `{"lesion", "cystic"}`."""
    language = _language(report)
    reader = _shipped_reader(language)
    if not reader.names(organ):
        tongue = _LANGUAGES.get(language, "this language")
        raise CurdnetError(
            f"There is no findings lexicon for '{organ}' in {tongue}. curdnet reads "
            "mammary, thyroid, liver reports in Chinese and English."
        )
    return reader.read(report, organ)


def _language(report: str) -> str:
    han = len(re.findall(r"[\u4e00-\u9fff]", report))
    words = re.findall(r"[^\W\d_\u4e00-\u9fff]+", unicodedata.normalize("NFKC", report))
    if han and han >= len(words) / 2:
        return "zh"
    return "en" if sum(word.isascii() for word in words) >= 0.9 * len(words) else "other"


class FindingsReader:
    """Reads reports of one language. A user's `lexicon` adds organs or replaces shipped ones."""

    def __init__(self, language: str, lexicon: Path | None = None) -> None:
        # Imported here, so that `import curdnet_cli` and `--help` do not wait for pydantic.
        from curdnet_cli.text.lexicon import read_lexicon, shipped_lexicon

        own = None if lexicon is None else read_lexicon(Path(lexicon), language)
        self._readers = {
            name: _OrganReader(source.grammar, organ)
            for source in filter(None, (shipped_lexicon(language), own))
            for name, organ in source.organs.items()
        }

    def names(self, organ: str) -> tuple[str, ...]:
        """Every finding that can be read for the organ: none if no lexicon covers it."""
        reader = self._readers.get(canonical_organ(organ))
        return reader.lexicon.names if reader else ()

    def read(self, report: str, organ: str) -> set[str]:
        reader = self._readers.get(canonical_organ(organ))
        return reader.read(report) if reader else set()


_shipped_reader = cache(FindingsReader)


class _Clause(NamedTuple):
    structure: str | None
    sides: frozenset[str] | None
    """None if the clause is silent on sides, and empty if it names the midline."""
    terms: frozenset[str]
    """Those asserted."""
    plain: bool
    """Whether it neither asserts nor denies anything, as with a measurement."""
    leads: bool
    """Whether the clauses after it are about its side, unless they name another."""


class _Passage(NamedTuple):
    structure: str | None
    sides: frozenset[str]
    terms: frozenset[str]


class _OrganReader:
    def __init__(self, grammar: Grammar, lexicon: OrganLexicon) -> None:
        self.grammar = grammar
        self.lexicon = lexicon
        # Reports are formulaic, and decoding reads dozens of candidates for each draft.
        self._clauses = lru_cache(_CACHE_SIZE)(self._read_sentence)
        self._clause = lru_cache(_CACHE_SIZE)(self._read_clause)
        self._findings = lru_cache(_CACHE_SIZE)(self._apply_rules)

    def read(self, report: str) -> set[str]:
        text = self.grammar.ignore.sub("", unicodedata.normalize("NFKC", report))
        return set().union(*map(self._findings, self._passages(text)))

    def _passages(self, text: str) -> Iterator[_Passage]:
        lexicon = self.lexicon
        structure = home = next(iter(lexicon.structures), None)
        sides = carried = terms = _NONE
        for sentence in _pieces(self.grammar.sentence_end, text):
            clauses = self._clauses(sentence)
            # An aside that found nothing is over, unless it goes on to its other side.
            other_side = len(sides) == 1 and clauses and clauses[0].sides
            if structure in lexicon.asides and not terms and not other_side:
                structure, sides, carried = home, _NONE, _NONE
            unplaced = False
            for clause in clauses:
                moved = clause.structure not in (None, structure)
                turned = clause.sides is not None and clause.sides != sides
                new_subject = not lexicon.subjects.isdisjoint(clause.terms)
                if unplaced and clause.plain and not moved:
                    sides |= clause.sides or _NONE  # "a nodule is seen, in the left lobe"
                elif moved or turned or new_subject:
                    yield _Passage(structure, sides, terms)
                    if moved:
                        structure, carried = clause.structure, _NONE
                    sides, terms = carried if clause.sides is None else clause.sides, _NONE
                    unplaced = new_subject and clause.sides is None and not sides
                if clause.sides is not None:
                    carried = clause.sides if clause.leads else _NONE
                terms |= clause.terms
        yield _Passage(structure, sides, terms)

    def _apply_rules(self, passage: _Passage) -> frozenset[str]:
        found = {
            finding
            for finding, rules in self.lexicon.findings.items()
            for rule in rules
            if (not rule.structures or passage.structure in rule.structures)
            and rule.needs <= passage.terms
            and rule.unless.isdisjoint(passage.terms)
        }
        sided = {f"{name}_{side}" for name in found & self.lexicon.sided for side in passage.sides}
        return frozenset(found | sided)

    def _read_sentence(self, sentence: str) -> tuple[_Clause, ...]:
        sentence = " ".join(sentence.split())
        clauses = list(map(self._clause, _pieces(self.grammar.clause_end, sentence)))
        sided = [(place, clause) for place, clause in enumerate(clauses) if clause.leads]
        for (_, a), (place, b) in pairwise(sided):
            # "Left lobe 4 cm, right lobe 5 cm" does not say where the next lesion is.
            if a.plain and b.plain and a.sides != b.sides:
                clauses[place] = b._replace(leads=False)
        return tuple(clauses)

    def _read_clause(self, text: str) -> _Clause:
        grammar = self.grammar
        marks = sorted(
            (match.start(), kind)
            for kind in ("negation_before", "negation_after", "negation_end")
            for match in getattr(grammar, kind).finditer(text)
        )

        def negated(term: re.Match[str]) -> bool:
            # By the term's end, so that a cue inside it counts: "ducts are not dilated".
            after = bisect_left(marks, (term.end(), ""))
            return (after > 0 and marks[after - 1][1] == "negation_before") or (
                after < len(marks) and marks[after][1] == "negation_after"
            )

        terms = frozenset(
            name
            for name, pattern in self.lexicon.terms.items()
            if not all(map(negated, pattern.finditer(text)))
        )
        named = [
            (match.start(), rank, name)
            for rank, (name, pattern) in enumerate(self.lexicon.structures.items())
            if (match := pattern.search(text))
        ]
        both = grammar.both_sides.search(text)
        sides = frozenset(side for side in SIDES if both or getattr(grammar, side).search(text))
        return _Clause(
            structure=min(named)[2] if named else None,
            sides=sides if sides or grammar.no_side.search(text) else None,
            terms=terms,
            plain=not terms and all(kind == "negation_end" for _, kind in marks),
            leads=len(sides) == 1,
        )


def _pieces(boundary: re.Pattern[str], text: str) -> Iterator[str]:
    """Like `split`, but a group in a user's pattern adds no pieces, and blank ones are dropped."""
    start = 0
    for match in boundary.finditer(text):
        if piece := text[start : match.start()].strip():
            yield piece
        start = match.end()
    if piece := text[start:].strip():
        yield piece
