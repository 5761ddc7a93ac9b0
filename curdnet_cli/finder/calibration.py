"""What turns the evidence for a lesion into a probability, and into an exam's answer."""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, model_validator

LONG_EXAM = 20  # frames


class Weights(NamedTuple):
    """What each kind of evidence counts for, beside a score of the tissue that counts once."""

    calipers: float = 0.0
    seen_again: float = 0.0
    opinion: float = 0.0
    suspicion: float = 0.0
    evenness: float = 0.0


class Curve(NamedTuple):
    """A logistic curve from score to probability, and where on it the answer changes."""

    slope: float = 1.0
    offset: float = 0.0
    state_from: float = 0.0
    ask_from: float = -1.0

    def probability(self, score: float) -> float:
        return round(0.5 + 0.5 * math.tanh((self.slope * score + self.offset) / 2), 4)


class Decision(BaseModel, frozen=True):
    """Each further frame is another chance of a false alarm, so a curve depends on the length."""

    weights: Weights = Weights()
    frames: tuple[float, float] = 2, LONG_EXAM
    organs: dict[str, tuple[Curve, Curve]] = {}
    """The curves for exams of those two lengths."""
    other_organs: tuple[Curve, Curve] = Curve(), Curve()

    def curve(self, organ: str, frames: float) -> Curve:
        short, long = np.array(self.organs.get(organ, self.other_organs))
        way = math.log(max(frames / self.frames[0], 1)) / math.log(self.frames[1] / self.frames[0])
        # Past twice the longer length nothing was measured, and a plain lesion must stay stated.
        slope, offset, state_from, ask_from = short + min(way, 1.3) * (long - short)
        return Curve(max(slope, 0.05), offset, state_from, min(ask_from, state_from))


class FinderCalibration(BaseModel, frozen=True):
    own_scanner: Decision = Decision()
    new_scanner: Decision = Decision()
    """It does without CURDNet, which calls nearly every frame of a new scanner normal."""
    new_scanner_from: float | None = None
    """The distance from the reports' frames at which an exam is from a new scanner."""
    unfamiliar_from: float | None = None
    """The distance from all training frames at which an exam gets a warning."""

    def for_any_scanner(self) -> Self:
        return self.model_copy(update={"own_scanner": self.new_scanner})

    @model_validator(mode="before")
    @classmethod
    def _from_bundle_2(cls, stored: Any) -> Any:
        """Such a bundle had one curve for each organ, and a penalty for an exam's length."""
        if not (isinstance(stored, dict) and "frame_penalty" in stored):
            return stored
        usual, penalty = stored["usual_frames"], stored["frame_penalty"] * math.log(10)

        def decision(threshold: str, opinion: float) -> Decision:
            def curves(old: dict[str, float]) -> tuple[Curve, Curve]:
                slope = old["slope"]
                at_threshold = slope * old["threshold"] + old["offset"]
                short, long = (
                    Curve(slope, at_threshold - slope * limit, limit, limit - 1 / slope)
                    for limit in (old[threshold], old[threshold] + penalty)
                )
                return short, long

            return Decision(
                weights=Weights(calipers=stored["caliper_bonus"], opinion=opinion),
                frames=(usual, 10 * usual),
                organs={organ: curves(old) for organ, old in stored["organs"].items()},
                other_organs=curves(stored["other_organs"]),
            )

        return {
            "own_scanner": decision("threshold", stored["opinion_weight"]),
            "new_scanner": decision("tissue_threshold", 0),
            "new_scanner_from": stored["foreign_from"],
            "unfamiliar_from": stored["unfamiliar_from"],
        }
