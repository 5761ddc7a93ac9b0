"""The built-in model: the shipped lesion finder and curdnet's own wording, with no CURDNet."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, islice
from pathlib import Path

import numpy as np

from curdnet_cli.drafting import notices
from curdnet_cli.drafting.drafter import Drafter, Exam
from curdnet_cli.drafting.options import BUILT_IN, DraftOptions
from curdnet_cli.drafting.results import Draft
from curdnet_cli.errors import CurdnetError
from curdnet_cli.finder.network import LesionFinder
from curdnet_cli.finder.organs import recognise_organ
from curdnet_cli.finder.search import LesionSearch, decide, sweep
from curdnet_cli.finder.settings import FinderSettings
from curdnet_cli.finder.sightings import ScoredFrame, score_frames
from curdnet_cli.finder.tuned_file import SHIPPED_FINDER, starting_finder
from curdnet_cli.imaging.calipers import is_measured
from curdnet_cli.imaging.images import read_frame
from curdnet_cli.imaging.labels import read_labels
from curdnet_cli.model.hardware import Hardware
from curdnet_cli.storage.files import file_digest
from curdnet_cli.text.findings import FindingsReader
from curdnet_cli.wording.writer import ReportWriter

_MOST_READ = 4  # files whose labels are read for the organ


@dataclass(frozen=True)
class ScoredFrames:
    """One pass of the finder gives the organ, the lesions and the embedding."""

    frames: list[ScoredFrame]
    organ: str | None
    labelled: bool
    """Whether a typed label names the organ."""

    @property
    def embedding(self) -> np.ndarray:
        mean = np.mean([frame.embedding for frame in self.frames], axis=0)
        return mean / np.linalg.norm(mean)


class BuiltInModel(Drafter[ScoredFrames]):
    finder: LesionFinder

    def __init__(self, device: str | None = None, encoders: Path | None = None) -> None:
        hardware = Hardware.choose(device)
        self.finder = starting_finder(FinderSettings(), encoders).run_on(hardware)
        self.id, self.embedding_id = BUILT_IN, f"{BUILT_IN}-{file_digest(SHIPPED_FINDER)[:16]}"
        self.organs, self.language = list(self.finder.organs or ()), "en"
        self.writer = ReportWriter(None, FindingsReader(self.language), self.language)

    def checked(self, options: DraftOptions) -> DraftOptions:
        options = super().checked(options)
        if options.decode != "grounded":
            raise CurdnetError(
                f"The built-in model holds no reports, so it cannot write a {options.decode} "
                "draft. Leave out --decode, or run `curdnet train`."
            )
        return options

    def draft(self, exam: Exam[ScoredFrames], options: DraftOptions | None = None) -> Draft:
        draft = super().draft(exam, options)
        is_told = (options and options.organ) or exam.encoding.labelled or exam.files.body_parts
        if is_told or not draft.report:
            return draft
        return replace(draft, warnings=[*draft.warnings, notices.GUESSED_ORGAN])

    def likeliest_organ(self, exam: Exam[ScoredFrames], among: Sequence[str] = ()) -> str | None:
        """Where DICOM tags leave one organ, they decide between the two that it knows."""
        seen = exam.encoding.organ if exam.scans else None
        return among[0] if seen and len(among) == 1 else seen

    def _encode(self, images: Mapping[Path, None]) -> ScoredFrames:
        frames = score_frames(self.finder, sweep([*images], self.mask_box), "", None)
        organ = recognise_organ(self.finder, frames)
        # The head knows a deep organ well, but a label tells breast from thyroid more surely.
        if organ and len(named := _named_organs(frames)) == 1:
            return ScoredFrames(frames, next(iter(named & {*self.organs}), None), True)
        return ScoredFrames(frames, organ, False)

    def _search(self, exam: Exam[ScoredFrames], organ: str) -> LesionSearch:
        return decide(self.finder, exam.encoding.frames, organ)


def _named_organs(frames: Sequence[ScoredFrame]) -> set[str]:
    """Only a breast exam has clock positions and armpits."""
    firsts = (next(own) for _, own in groupby(frames, lambda frame: frame.image))
    screens = (
        read_labels(read_frame(Path(x.image), x.index, None, whole=True), is_measured(x.crosses))
        for x in islice(firsts, _MOST_READ)
    )
    sites = {
        "mammary" if label.position or label.site == "armpit" else label.site
        for screen in screens
        for label, _ in screen.labels
    }
    return {organ for organ in ("mammary", "thyroid", "liver") if organ in sites}
