"""Consensus (minimum Bayes risk) decoding: the report that agrees best with the likely ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from curdnet_cli.model.candidate import ORDERS, Candidate, product


@dataclass(frozen=True)
class Pool:
    """What the true report might be. The weights add up to 1."""

    candidates: Sequence[Candidate]
    weights: np.ndarray

    def share_with(self, finding: str) -> float:
        return float(self.weights @ [finding in c.findings for c in self.candidates])

    def agreement(self, beta: float) -> np.ndarray:
        """Each candidate's expected F-measure against the true report, over words and pairs."""
        total = np.zeros(len(self.candidates))
        for order in range(ORDERS):
            keys = [candidate.ngrams[order] for candidate in self.candidates]
            sizes = np.array([len(own) for own in keys])
            distinct, columns = np.unique(np.concatenate(keys), return_inverse=True)
            holds = np.zeros((len(keys), len(distinct)), dtype=np.float32)
            holds[np.repeat(np.arange(len(keys)), sizes), columns] = 1
            shared = product(holds, holds.T)  # (drafts, truths)
            measure = (1 + beta**2) * shared / np.maximum(sizes[:, None] + beta**2 * sizes, 1e-9)
            total += product(measure, self.weights)
        return total / ORDERS

    def best(self, beta: float, utilities: Mapping[str, float]) -> Candidate:
        """`utilities` is what stating each finding is expected to gain or lose."""
        gains = [
            sum(utilities.get(name, 0) for name in sorted(c.findings)) for c in self.candidates
        ]
        return self.candidates[int(np.argmax(self.agreement(beta) + gains))]

    def pair_support(self, draft: Candidate) -> np.ndarray:
        """For each pair of neighbouring words in the draft, the chance that the truth has it."""
        keys = [candidate.ngrams[1] for candidate in self.candidates]
        weights = np.repeat(self.weights, [len(own) for own in keys])
        return product((draft.pairs[:, None] == np.concatenate(keys)).astype(float), weights)


def finding_utilities(
    probabilities: Mapping[str, float], prevalence: Mapping[str, float], weight: float
) -> dict[str, float]:
    """A lesion is worth stating once it is likelier than usual.

    That maximises the mean of sensitivity and specificity. For a rare finding it would invent more
    than it finds, so the others' bar is halfway to even odds, and they count half as much.
    """
    utilities = {}
    for name, probability in probabilities.items():
        usual = prevalence[name]
        gain = probability - usual if name == "lesion" else (probability - (usual + 0.5) / 2) / 2
        utilities[name] = weight * gain
    return utilities
