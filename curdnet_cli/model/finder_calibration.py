"""What turns the lesion finder's scores into probabilities and decisions."""

import math

from pydantic import BaseModel, ConfigDict


class Curve(BaseModel):
    """A logistic curve from score to probability, and the score that states a lesion."""

    model_config = ConfigDict(frozen=True)

    slope: float = 1.0
    offset: float = 0.0
    threshold: float = 0.0

    def probability(self, score: float) -> float:
        return 0.5 + 0.5 * math.tanh((self.slope * score + self.offset) / 2)


class Calibration(BaseModel):
    model_config = ConfigDict(frozen=True)

    organs: dict[str, Curve] = {}
    other_organs: Curve = Curve()
    caliper_bonus: float = 0.0
    """What calipers add to the score of the tissue between them."""
    usual_frames: float = 1.0
    frame_penalty: float = 0.0
    """What a score loses each time that an exam's frames outnumber the usual by a factor of e."""
    strangeness_limit: float | None = None

    def curve(self, organ: str) -> Curve:
        return self.organs.get(organ, self.other_organs)

    def penalty(self, frames: float) -> float:
        """Each further frame is another chance of a false alarm."""
        return self.frame_penalty * math.log(max(frames / self.usual_frames, 1))
