"""The one path from an exam's files to a draft, for a trained model and for the built-in one."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
from PIL import Image

from curdnet_cli.corpus.cases import UNSPECIFIED_ORGAN
from curdnet_cli.drafting import notices
from curdnet_cli.drafting.decoder import Decoded
from curdnet_cli.drafting.listing import list_exam
from curdnet_cli.drafting.options import BUILT_IN, DraftOptions
from curdnet_cli.drafting.readings import ExamReading, read_exam
from curdnet_cli.drafting.results import Draft, Finding
from curdnet_cli.drafting.settling import Settled, settle
from curdnet_cli.errors import CurdnetError, Notice
from curdnet_cli.finder.lesion import Lesion
from curdnet_cli.finder.network import LesionFinder
from curdnet_cli.finder.opinion import SecondOpinion
from curdnet_cli.finder.search import LesionSearch, find_lesions
from curdnet_cli.finder.similar import embed_lesion
from curdnet_cli.imaging.exam import ExamFiles, checked_frames, gather_exam, without_unreadable
from curdnet_cli.imaging.images import Box, read_frame
from curdnet_cli.imaging.speckle import is_scan
from curdnet_cli.model.bank import Bank, SimilarCase, SimilarLesion
from curdnet_cli.model.consensus import Pool
from curdnet_cli.model.threads import map_in_threads
from curdnet_cli.storage.files import file_digest
from curdnet_cli.text.findings import LESION
from curdnet_cli.wording.exam_list import ExamList
from curdnet_cli.wording.sentence import Sentence
from curdnet_cli.wording.template_file import Templates
from curdnet_cli.wording.writer import ReportWriter


class _Encoding(Protocol):
    @property
    def embedding(self) -> np.ndarray | None: ...


Encoding = TypeVar("Encoding", bound=_Encoding)


@dataclass(frozen=True)
class Exam(Generic[Encoding]):
    """One case's files, and what the model makes of them."""

    files: ExamFiles
    encoding: Encoding
    not_scans: tuple[Path, ...] = ()
    """The images that are no ultrasound scans, such as a photograph of a form."""

    @property
    def scans(self) -> tuple[Path, ...]:
        return tuple(path for path in self.files.images if path not in self.not_scans)

    @property
    def embedding(self) -> np.ndarray | None:
        return self.encoding.embedding


@dataclass(frozen=True)
class Assessment:
    """All that is known of an exam before a word is chosen."""

    exam: Exam
    organ: str
    decoded: Decoded | None
    """What CURDNet has written, for a draft that is not grounded."""
    reading: ExamReading
    settled: Settled
    warnings: list[Notice]

    @property
    def lesions(self) -> list[Lesion]:
        return self.reading.lesions


class Drafter(ABC, Generic[Encoding]):
    """A subclass says what its model sees. Not safe to call from several threads at once."""

    id: str
    embedding_id: str
    """Embeddings can be compared with each other as long as it stays the same."""
    organs: list[str]
    language: str
    writer: ReportWriter
    finder: LesionFinder | None
    opinion: SecondOpinion | None = None
    lexicon: Path | None = None
    mask_box: Box | None = None
    bank: Bank | None = None
    can_retrieve = True

    @staticmethod
    def load(
        path: str | PathLike[str], device: str | None = None, encoders: Path | None = None
    ) -> "Drafter":
        """`path` is a bundle's folder, or `built-in`. Each kind imports only what it needs."""
        if Path(path) == Path(BUILT_IN):
            from curdnet_cli.drafting.built_in import BuiltInModel

            return BuiltInModel(device, encoders)
        from curdnet_cli.drafting.trained import TrainedModel
        from curdnet_cli.model.bundle import read_bundle

        return TrainedModel(read_bundle(Path(path)), device)

    def use_templates(self, templates: Templates | None) -> None:
        self.writer = self.writer.with_templates(templates) if templates else self.writer

    def examine(self, paths: Sequence[str | PathLike[str]]) -> Exam[Encoding]:
        """Read one case: image files, or folders of them."""

        def read(path: Path) -> tuple[bool, object] | CurdnetError:
            frames = checked_frames(path, self.mask_box)
            if isinstance(frames, CurdnetError):
                return frames
            return any(map(is_scan, frames)), self._keep(frames)

        files = gather_exam(paths)
        found = dict(zip(files.images, map_in_threads(read, files.images), strict=True))
        errors = {path: one for path, one in found.items() if isinstance(one, CurdnetError)}
        files = without_unreadable(files, errors)
        images = {path: one for path, one in found.items() if isinstance(one, tuple)}
        others = tuple(path for path, (scan, _) in images.items() if not scan)
        kept = {path: one for path, (scan, one) in images.items() if scan or others == files.images}
        return Exam(files, self._encode(kept), others)

    def draft(self, exam: Exam[Encoding], options: DraftOptions | None = None) -> Draft:
        """An exam that this model cannot speak of gets an empty draft, and a warning of why."""
        options = self.checked(options or DraftOptions())
        allowed = [organ for organ in self.organs if not exam.files.other_body_part(organ)]
        organ = options.organ or self.likeliest_organ(exam, allowed)
        reason = exam.files.other_body_part(organ or (allowed or self.organs)[0])
        if organ and exam.scans and not reason:
            return self.write(self.assess([exam], replace(options, organ=organ))[0], options)
        if exam.scans and not reason:
            reason = notices.unknown_organ(self.organs)
        warnings = [*filter(None, [reason]), *self.notices(exam)]
        return self.empty_draft(organ or UNSPECIFIED_ORGAN, warnings, options)

    def checked(self, options: DraftOptions) -> DraftOptions:
        return options.checked(self.organs)

    def empty_draft(self, organ: str, warnings: list[Notice], options: DraftOptions) -> Draft:
        language = options.language or self.language
        return replace(Draft.empty(organ, warnings, str(options.decode), language), model=self.id)

    def assess(self, exams: Sequence[Exam[Encoding]], options: DraftOptions) -> list[Assessment]:
        """Gather the evidence for each exam. `options` have been checked."""
        organs = [options.organ or str(self.likeliest_organ(exam)) for exam in exams]
        decoded = self._decode(exams, organs, str(options.decode))
        return [
            self._assess(*each, options.side) for each in zip(exams, organs, decoded, strict=True)
        ]

    def _assess(
        self, exam: Exam[Encoding], organ: str, decoded: Decoded | None, side: str | None
    ) -> Assessment:
        search = self._search(exam, organ)
        found, asked, crosses = (
            (search.lesions, search.asked, search.crosses) if search else ([], [], {})
        )
        files = replace(exam.files, images=exam.scans)
        reading = read_exam(files, found, crosses, organ, side, self.mask_box, asked)
        heads, limits = self._heads(exam, organ)
        sides = {each.side or reading.side for each in reading.lesions} or {reading.side}
        settled = settle(heads, search, organ, sides, limits)

        warnings = self.notices(exam, search) + reading.notices
        if (seen := self.likeliest_organ(exam)) != organ:
            warnings.append(notices.other_organ(organ, seen or "another organ"))
        if search is None:
            warnings.append(notices.NO_FINDER if self._sees_lesions(organ) else notices.NO_FINDINGS)
        return Assessment(exam, organ, decoded, reading, settled, warnings)

    def find_lesions(
        self, images: Sequence[Path], organ: str, opinion: SecondOpinion | None = None
    ) -> LesionSearch | None:
        if not (self.finder and self.finder.knows(organ)):
            return None
        return find_lesions(self.finder, images, organ, self.mask_box, opinion or self.opinion)

    def notices(self, exam: Exam[Encoding], search: LesionSearch | None = None) -> list[Notice]:
        found = list(exam.files.notices)
        if exam.not_scans:
            found.append(notices.not_scans(exam.not_scans) if exam.scans else notices.NO_SCAN)
        if exam.not_scans or (search and search.unfamiliar):
            found.append(notices.UNFAMILIAR)
        return list(dict.fromkeys(found + self._doubts(exam.encoding)))

    def write(self, assessment: Assessment, options: DraftOptions) -> Draft:
        """The grounded draft."""
        organ, settled = assessment.organ, assessment.settled
        if not self._sees_lesions(organ):
            return self.empty_draft(organ, assessment.warnings, options)
        empty = self.writer.new_list(organ, options.language, self._likely(assessment))
        exam = list_exam(replace(empty, history=options.history), assessment.reading, settled)
        written = self.writer.write(exam, settled.probabilities[LESION])
        exam = written.exam_list
        to_check = settled.to_check(
            self.writer.readers[exam.language].of(organ).read(written.report)
        )
        draft = self._as_draft(assessment, written.sentences, to_check, options, exam.language)
        return replace(draft, **exam.listed())

    def rewrite(self, exam: ExamList) -> Draft:
        """The draft of a corrected list. It looks at no image."""
        return Draft.of(self.writer.write(exam), self.id)

    def _as_draft(
        self,
        assessment: Assessment,
        sentences: list[Sentence],
        to_check: list[Finding],
        options: DraftOptions,
        language: str,
    ) -> Draft:
        probabilities = assessment.settled.probabilities
        return Draft(
            "".join(sentence.text for sentence in sentences),
            assessment.organ,
            list(assessment.warnings),
            sentences,
            to_check,
            assessment.lesions,
            [Finding(name, round(value, 3)) for name, value in probabilities.items()],
            str(options.decode),
            language,
            model=self.id,
        )

    def has_learned(self, exam: Exam[Encoding]) -> bool:
        """Whether one of the exam's images was in training."""
        tuned_on = tuple(self.finder.tuned_on) if self.finder else ()
        return any(file_digest(path).startswith(tuned_on) for path in exam.files.images)

    def similar(self, exam: Exam[Encoding], k: int) -> list[SimilarCase]:
        """The training cases most like the exam."""
        bank = self.checked_bank(k)
        assert exam.embedding is not None
        return bank.nearest(exam.embedding, k)

    def similar_lesions(self, exam: Exam[Encoding], number: int, k: int) -> list[SimilarLesion]:
        """The training cases' lesions most like the one that has this number in the draft."""
        bank = self.checked_bank(k)
        if not bank.lesions:
            raise CurdnetError(
                "This bundle holds no past lesions. `curdnet train --force` adds those that the "
                "lesion finder sees in the training cases."
            )
        draft = self.draft(exam)
        views = {one.number: one.views for one in (*draft.lesion_list, *draft.candidates)}
        if not views.get(number):
            raise CurdnetError(
                f"The draft of this exam has no lesion {number}. Its lesions and candidates are: "
                f"{', '.join(map(str, views)) or 'none'}."
            )
        view = views[number][0]
        embedding = self.embed_lesion(Path(view.image), view.frame, view.box)
        return list(islice(bank.nearest_lesions(embedding, draft.organ), k))

    def embed_lesion(self, path: Path, frame: int, box: Sequence[int]) -> np.ndarray:
        assert self.finder is not None
        return embed_lesion(self.finder, read_frame(path, frame, self.mask_box), box)

    def checked_bank(self, k: int) -> Bank:
        raise _no_cases()

    def search(self, text: str, k: int, encoders: Path | None = None) -> list[SimilarCase]:
        """The training cases whose images best fit a description."""
        raise _no_cases()

    @abstractmethod
    def likeliest_organ(self, exam: Exam[Encoding], among: Sequence[str] = ()) -> str | None:
        """None if the exam seems to be of no organ that the model knows."""

    @abstractmethod
    def _search(self, exam: Exam[Encoding], organ: str) -> LesionSearch | None: ...

    @abstractmethod
    def _encode(self, images: Mapping[Path, Any]) -> Encoding:
        """Each file comes with what `_keep` has made of it."""

    def _keep(self, frames: Sequence[Image.Image]) -> object:
        """What `_encode` needs of a file's frames, so that it is not decoded again."""
        return None

    def _sees_lesions(self, organ: str) -> bool:
        return bool(self.finder and self.finder.knows(organ))

    def _likely(self, assessment: Assessment) -> Pool | None:
        """The reports that a grounded draft takes its layout from."""
        return None

    def _decode(
        self, exams: Sequence[Exam[Encoding]], organs: Sequence[str], decode: str
    ) -> Sequence[Decoded | None]:
        return [None] * len(exams)

    def _heads(self, exam: Exam[Encoding], organ: str) -> tuple[dict[str, float], dict[str, float]]:
        """The probability of each finding with a head, and from which a tested one is checked."""
        return {}, {}

    def _doubts(self, encoding: Encoding) -> list[Notice]:
        return []


def _no_cases() -> CurdnetError:
    return CurdnetError(
        "The built-in model holds no past cases. `curdnet serve` finds similar ones among those "
        "that you have signed, and `curdnet train` makes a model that holds yours."
    )
