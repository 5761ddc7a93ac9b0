"""Grounded decoding: a draft that says the settled findings, and no more. See docs/drafts.md."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from curdnet_cli.drafting.composer_agreement import Agreement
from curdnet_cli.drafting.composer_layouts import fit, plain_layout
from curdnet_cli.drafting.composer_rendering import (
    SIDES,
    Mention,
    Mentions,
    on_side,
    render,
    sentence_parts,
    sides_of,
)
from curdnet_cli.drafting.composer_statements import StatementWriter, distinct_lesions
from curdnet_cli.drafting.confidence import DOUBTFUL_BELOW
from curdnet_cli.drafting.consensus import Pool
from curdnet_cli.drafting.phrasebook import (
    EVERY_FINDING,
    LESION,
    MOST_WORDINGS,
    NEVER_STATED,
    OrganPhrases,
    Part,
    Phrasebook,
    organ_reader,
    topics_of,
    without_sides,
)
from curdnet_cli.drafting.results import Evidence, Lesion, Sentence
from curdnet_cli.errors import CurdnetError
from curdnet_cli.text.findings import FindingsReader
from curdnet_cli.text.wording import LANGUAGES, shipped_wording

Groups = list[list[Part]]
_MOST_TUNED = 4  # Further statements take the commonest wording, which bounds a draft's time.


@dataclass(frozen=True)
class Composition:
    sentences: list[Sentence]
    language: str
    findings: frozenset[str]
    """What the sentences state, the clinician's history aside."""


class Composer:
    """`reader` and `language` are the model's. With no phrasebook, the wording is curdnet's own."""

    def __init__(
        self, phrasebook: Phrasebook | None, reader: FindingsReader, language: str
    ) -> None:
        self._phrasebook, self._language = phrasebook or Phrasebook(), language
        self._readers = {name: FindingsReader(name) for name in LANGUAGES} | {language: reader}
        self._organs: dict[tuple[str, str], _OrganComposer] = {}

    def needs_lesion(self, organ: str) -> frozenset[str]:
        """The findings that cannot be stated without `lesion`."""
        return self._organ(organ, self._language).needs_lesion

    def compose(
        self,
        organ: str,
        stated: Collection[str],
        probabilities: Mapping[str, float],
        lesions: Sequence[Lesion] = (),
        side: str | None = None,
        history: str | None = None,
        language: str | None = None,
        pool: Pool | None = None,
    ) -> Composition:
        """`side` serves the lesions that have none. `pool` guides the choice of wording only."""
        language = language or self._language
        if language not in self._readers:
            raise CurdnetError(f"Drafts can be in {' or '.join(LANGUAGES)}, not in '{language}'.")
        stated = without_sides({*stated, *([LESION] if lesions else [])}) - NEVER_STATED
        if language not in LANGUAGES and (stated or not self._organ(organ, language).layouts):
            language = "en"
        composer = self._organ(organ, language)
        agreement = None
        if pool and language == self._language:
            reports = ["".join(candidate.words) for candidate in pool.candidates]
            agreement = Agreement(reports, pool.weights.tolist(), language)
        exam = _Exam(composer, composer.sayable(stated), probabilities, lesions, side)
        sentences, findings = exam.compose(agreement)
        if history and history.strip():
            gap = "\n\n" if any("\n\n" in sentence.text for sentence in sentences) else "\n"
            text = composer.wording.words.history + history.strip() + gap
            sentences.insert(0, Sentence(text, 1.0, False, [Evidence("clinician", "history")]))
        return Composition(sentences, language, findings)

    def _organ(self, organ: str, language: str) -> "_OrganComposer":
        if (organ, language) not in self._organs:
            learned = self._phrasebook.organs if language == self._language else {}
            self._organs[organ, language] = _OrganComposer(
                organ,
                language,
                learned.get(organ, OrganPhrases()),
                self._phrasebook.unit,
                self._readers[language],
            )
        return self._organs[organ, language]


class _OrganComposer:
    """What can be said of one organ in one language."""

    def __init__(
        self, organ: str, language: str, phrases: OrganPhrases, unit: str, reader: FindingsReader
    ) -> None:
        self.organ, self.language, self.layouts = organ, language, phrases.layouts
        self.wording, self.names = shipped_wording(language), reader.names(organ)
        self.own, self.read = self.wording.organ(organ), organ_reader(reader, organ, language)
        self.writer = StatementWriter(organ, language, phrases.statements, unit, self.read)
        self._sections = phrases.sections
        stated = [s for s in phrases.statements if not s.conclusion]
        self.lesion_kinds = {*self.own.lesions, *(s.topic for s in stated if LESION in s.findings)}
        self.lesion_kinds -= {LESION}
        self.needs_lesion = frozenset({*self.lesion_kinds, *self.own.traits})
        self._known = [*dict.fromkeys([*self.own.findings, *(s.topic for s in stated)])]
        self._fitted: dict[frozenset[str], list[tuple[Groups, int]]] = {}

    def sayable(self, findings: frozenset[str]) -> frozenset[str]:
        findings &= {*self._known, *self.own.traits}
        return findings if LESION in findings else findings - self.needs_lesion

    def topics(self, findings: frozenset[str]) -> list[str]:
        topics = topics_of(findings, self.organ, self.language)
        if topics & self.lesion_kinds and not findings & self.own.traits.keys():
            topics -= {LESION}
        return [topic for topic in self._known if topic in topics]

    def fitted(self, findings: frozenset[str]) -> list[tuple[Groups, int]]:
        """The layouts that need the least change, with their patients, and last the plain one."""
        if findings not in self._fitted:
            topics = self.topics(findings)
            ranked = sorted(self.layouts, key=lambda one: (-len(one.topics), -one.patients))
            plain = plain_layout(self.wording, self.organ, self._sections, LESION in findings)
            fitted = [
                (sentence_parts(parts), layout.patients)
                for layout in (*ranked, plain)
                if (parts := fit(layout, topics, findings, self.wording, self.organ))
            ]
            self._fitted[findings] = [*fitted[:-1][:MOST_WORDINGS], fitted[-1]]
        return self._fitted[findings]


@dataclass(frozen=True)
class _Exam:
    composer: _OrganComposer
    findings: frozenset[str]
    probabilities: Mapping[str, float]
    lesions: Sequence[Lesion]
    side: str | None

    def compose(self, agreement: Agreement | None) -> tuple[list[Sentence], frozenset[str]]:
        """The best wording that the findings reader reads as the settled findings."""
        for groups, choice in self._ranked(agreement):
            mentions = self._mentions(choice)
            if all(self._reads_right(groups, mentions, side) for side in self._checked_sides):
                break
        texts = self._render(groups, mentions, self.side)
        unknown = sides_of(on_side(mentions, self.side), self.side) == (None,)
        variants = {
            side: self._render(groups, mentions, side) for side in (*SIDES, "both") if unknown
        }
        sentences = []
        for place, (group, text) in enumerate(zip(groups, texts, strict=True)):
            by_side = {side: own[place] for side, own in variants.items()}
            if text.strip():
                sentence = self._rate(text, group, mentions, agreement)
                depends = any(own != text for own in by_side.values())
                sentences.append(replace(sentence, by_side=by_side) if depends else sentence)
            elif text:
                sentences[-1] = replace(sentences[-1], text=sentences[-1].text + text)
        return sentences, self._expected(mentions, self.side)

    @cached_property
    def _checked_sides(self) -> tuple[str | None, ...]:
        """A side that is filled in later must read right too."""
        unknown = LESION in self.findings and not self.side
        return (None, "left", "both") if unknown else (self.side,)

    @cached_property
    def _options(self) -> list[tuple[str, list[Mention]]]:
        """For each finding, and each lesion that is surely another one, the ways to state it."""
        composer, options = self.composer, []
        topics, views = composer.topics(self.findings), distinct_lesions(self.lesions)
        kinds = [topic for topic in topics if topic == LESION or topic in composer.lesion_kinds]
        for topic in topics:
            if topic == LESION:
                findings = self.findings & {LESION, *composer.own.traits}
                for indices in (views if len(kinds) == 1 else views[:1]) or [()]:
                    lesion = self.lesions[indices[0]] if indices else None
                    if lesion and len(kinds) > 1:
                        lesion = None  # Nothing tells which finding the box and its size belong to.
                    options.append(
                        (topic, composer.writer.options(topic, findings, lesion, indices))
                    )
                    findings = frozenset({LESION})
            else:
                indices = sum(views, ()) if topic in kinds else ()
                alone = topic in kinds and len(kinds) == len(views) == 1
                lesion = self.lesions[views[0][0]] if alone else None
                options.append(
                    (topic, composer.writer.options(topic, self.findings, lesion, indices))
                )
        return options

    def _ranked(self, agreement: Agreement | None) -> Iterator[tuple[Groups, list[Mention]]]:
        *learned, (plain, _) = self.composer.fitted(self.findings)
        layouts = [groups for groups, _ in learned]
        choice = [options[0] for _, options in self._options]

        def text(groups: Groups, choice: Sequence[Mention]) -> str:
            return "".join(self._render(groups, self._mentions(choice), self.side))

        if layouts:
            mentions = self._mentions(choice)
            texts = ["".join(self._render(groups, mentions, self.side)) for groups in layouts]
            guide = agreement or Agreement(texts, [n for _, n in learned], self.composer.language)
            scores = [guide.expected(own) for own in texts]
            layouts = [layouts[i] for i in sorted(range(len(texts)), key=lambda i: -scores[i])]
        if agreement:
            best = layouts[0] if layouts else plain
            for place, (_, options) in enumerate(self._options[:_MOST_TUNED]):
                options = [option for option in options if option.learned] or options
                trials = [[*choice[:place], option, *choice[place + 1 :]] for option in options]
                choice = max(trials, key=lambda trial: agreement.expected(text(best, trial)))
        own_words = [options[-1] for _, options in self._options]
        yield from ((groups, choice) for groups in layouts)
        yield from ((groups, own_words) for groups in layouts)
        yield plain, choice
        yield plain, own_words

    def _mentions(self, choice: Sequence[Mention]) -> Mentions:
        mentions: dict[tuple[str | None, bool], list[Mention]] = {}
        for (topic, _), mention in zip(self._options, choice, strict=True):
            mentions.setdefault((topic, False), []).append(mention)
        writer = self.composer.writer
        for topic in dict(self._options):
            body, conclusions = mentions[topic, False], mentions.setdefault((topic, True), [])
            for side in dict.fromkeys(mention.side for mention in body):
                own = [mention for mention in body if mention.side == side]
                conclusion = writer.conclusion(topic, own, self.findings)
                if len(own) == 1 and own[0].filled != own[0].blank:
                    lesion = self.lesions[own[0].lesions[0]]
                    filled = writer.fill(conclusion.blank, lesion, add=False)
                    conclusion = replace(conclusion, filled=filled)
                conclusions.append(conclusion)
        return mentions

    def _render(self, groups: Groups, mentions: Mentions, side: str | None) -> list[str]:
        return render(groups, mentions, side, self.composer.wording)

    def _expected(self, mentions: Mentions, side: str | None) -> frozenset[str]:
        lesions = on_side(mentions, side).get((LESION, False), ())
        sided = {f"{LESION}_{mention.side}" for mention in lesions}
        return self.findings | (sided & set(self.composer.names))

    def _reads_right(self, groups: Groups, mentions: Mentions, side: str | None) -> bool:
        read = self.composer.read("".join(self._render(groups, mentions, side)))
        return read == self._expected(mentions, side)

    def _rate(
        self, text: str, group: Sequence[Part], mentions: Mentions, agreement: Agreement | None
    ) -> Sentence:
        """A sentence is as sure as the least sure thing that it states or denies."""
        chances, evidence = [1.0], []
        composer, doubtful = self.composer, False
        for part in group:
            if part.kind in ("section", "heading"):
                evidence.append(Evidence("usual_wording"))
                continue
            said = mentions[part.topic, part.conclusion] if part.kind == "slot" else ()
            names = [part.topic] if part.topic else []
            if part.topic == LESION and not part.conclusion:
                names += sorted(self.findings & composer.own.traits.keys())
            for name in names:
                chances.append(self.probabilities.get(name, 1.0))
                if name != LESION or not self.lesions:
                    evidence.append(Evidence("model", name))
            for mention in said:
                evidence += self._lesion_evidence(mention, part.conclusion)
                doubtful |= mention.described and part.topic not in composer.own.diffuse
            denied = self.probabilities if EVERY_FINDING in part.denies else part.denies
            for name in sorted(
                without_sides(set(denied)) & self.probabilities.keys() - NEVER_STATED
            ):
                chances.append(1 - self.probabilities[name])
                evidence.append(Evidence("model", f"no {name}"))
            if part.kind == "text" or any(mention.learned for mention in said):
                evidence.append(Evidence("usual_wording"))
            if part.kind == "text" and not part.topic:
                # Nothing shows that the other side was scanned, or that it is clear.
                one_sided = self.side in SIDES and composer.organ == "mammary"
                doubtful |= part.scope == "other" or not composer.names
                doubtful |= one_sided and bool(composer.wording.patterns.both.search(part.text))
                if agreement and not part.denies and composer.layouts:
                    chances.append(agreement.support(part.text))
        confidence = round(min(chances), 3)
        doubtful |= confidence < DOUBTFUL_BELOW
        return Sentence(text, confidence, doubtful, list(dict.fromkeys(evidence)))

    def _lesion_evidence(self, mention: Mention, conclusion: bool) -> list[Evidence]:
        evidence = [Evidence("box", lesion=index) for index in mention.lesions]
        if mention.lesions and (mention.side or mention.filled != mention.blank):
            index = mention.lesions[0]
            evidence += [replace(item, lesion=index) for item in self.lesions[index].evidence]
        if mention.lesions and mention.described and not conclusion:
            index, said = mention.lesions[0], self.composer.wording.described(mention.blank)
            evidence += [
                Evidence("model", f"{feature}: {descriptor.value}", index)
                for feature, descriptor in self.lesions[index].descriptors.items()
                if (feature, descriptor.value) in said
            ]
        return evidence
