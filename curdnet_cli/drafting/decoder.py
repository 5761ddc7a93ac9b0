"""Greedy, beam and consensus reports, from the network's encoding of a case."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from curdnet_cli.drafting import decoding
from curdnet_cli.drafting.encoding import CaseEncoding, padded_tokens
from curdnet_cli.model.bank import Bank, DistinctReports
from curdnet_cli.model.candidate import Candidate
from curdnet_cli.model.consensus import Pool, finding_utilities, with_evidence
from curdnet_cli.model.network import CURDNet
from curdnet_cli.model.settings import DecodingSettings
from curdnet_cli.model.vocabulary import Words
from curdnet_cli.text.findings import FindingsReader


@dataclass(frozen=True)
class Decoded:
    report: Candidate
    pool: Pool
    probabilities: dict[str, float]
    """The probability of each of the organ's findings."""
    unfinished: frozenset[Words]
    """The reports, of those that could be chosen, that reached the length limit."""

    @property
    def cut_short(self) -> bool:
        return self.report.words in self.unfinished


@dataclass(frozen=True)
class ReportDecoder:
    network: CURDNet
    settings: DecodingSettings
    reader: FindingsReader
    prevalence: Mapping[str, float]
    distinct: DistinctReports | None
    bank: Bank | None = None
    """A model that is still in training has none yet."""

    def likeliest_organ(self, encoding: CaseEncoding, among: Sequence[str] = ()) -> str:
        organs = self.network.outputs.organs
        votes = encoding.organs.clamp(min=1e-9).log().sum(dim=0).tolist()
        return max(among or organs, key=lambda organ: votes[organs.index(organ)])

    @torch.inference_mode()
    def decode(
        self, encodings: Sequence[CaseEncoding], organs: Sequence[str], decode: str
    ) -> list[Decoded]:
        """Every decoding builds the pool. Unless it is greedy or beam, it gives the consensus."""
        network, settings = self.network, self.settings
        generator, limit = network.generator, network.settings.generator.max_tokens
        assert limit is not None  # training sets it
        tokens, present = padded_tokens(encodings)
        state = generator.start(tokens, present)
        indices = [network.outputs.organs.index(organ) for organ in organs]
        starts = network.start_tokens(torch.tensor(indices, device=tokens.device))

        seeds = [encoding.keys for encoding in encodings]
        count = settings.samples * (1 if self.distinct and settings.neighbours else 3)
        samples = decoding.sample(generator, state, starts, limit, count, seeds)
        written = None
        if decode == "greedy":
            written = decoding.greedy(generator, state, starts, limit)
        elif decode == "beam":
            written = decoding.beam(generator, state, starts, limit, settings.beam_size)

        choices = []
        for i, (encoding, organ) in enumerate(zip(encodings, organs, strict=True)):
            ended = [report for report in samples[i] if len(report) < limit]
            pool = self._pool(encoding, organ, ended or samples[i])
            probabilities = {
                name: (probability + pool.share_with(name)) / 2
                for name, probability in of_organ(encoding.findings, organ).items()
            }
            if written is None:
                report = self._consensus(pool, organ, probabilities)
                unfinished = [] if ended else samples[i]
            else:
                report = self._candidate(written[i], organ)
                unfinished = [written[i]] * (len(written[i]) == limit)
            cut = frozenset(map(network.vocabulary.decode, unfinished))
            choices.append(Decoded(report, pool, probabilities, cut))
        return choices

    def informed(
        self, decoded: Decoded, organ: str, lesion: float, sides: Collection[str | None]
    ) -> Decoded:
        """The consensus, given the finder's probability of a lesion and the sides that are read."""
        probabilities = with_evidence(decoded.probabilities, lesion, sides)
        pool = decoded.pool.given(probabilities)
        report = self._consensus(pool, organ, probabilities)
        return replace(decoded, report=report, pool=pool, probabilities=probabilities)

    def _consensus(self, pool: Pool, organ: str, probabilities: Mapping[str, float]) -> Candidate:
        usual = of_organ(self.prevalence, organ)
        utilities = finding_utilities(probabilities, usual, self.settings.findings_weight)
        return pool.best(self.settings.recall_weight, utilities)

    def _pool(self, encoding: CaseEncoding, organ: str, samples: Sequence[Sequence[int]]) -> Pool:
        drawn = Counter(map(tuple, samples))
        candidates = [self._candidate(tokens, organ) for tokens in drawn]
        weights = np.array(list(drawn.values())) / len(samples)
        if neighbours := self.neighbours(encoding, organ):
            candidates += neighbours.candidates
            share = self.settings.sample_weight
            weights = np.concatenate([weights * share, neighbours.weights * (1 - share)])
        return Pool(candidates, weights / weights.sum())

    def neighbours(self, encoding: CaseEncoding, organ: str) -> Pool | None:
        """The past reports that the matcher finds likeliest, if the model holds any."""
        matcher, settings, embedding = self.network.matcher, self.settings, encoding.embedding
        if not (matcher and self.distinct) or embedding is None:
            return None
        query = embedding * float(matcher.scale) / settings.neighbour_temperature
        votes = self.bank.votes(embedding) if self.bank and settings.case_weight else None
        reports, belief = self.distinct.likeliest(
            query, organ, settings.neighbours, votes, settings.case_weight
        )
        return Pool(reports, belief) if reports else None

    def _candidate(self, tokens: Sequence[int], organ: str) -> Candidate:
        words = self.network.vocabulary.decode(tokens)
        return Candidate(words, frozenset(self.reader.read("".join(words), organ)))


def of_organ(values: Mapping[str, float], organ: str) -> dict[str, float]:
    names = {key: key.rpartition("/") for key in values}
    return {name: values[key] for key, (owner, _, name) in names.items() if owner == organ}
