"""What a trained bundle adds to drafting: CURDNet's heads and likely reports, and past cases."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch
from PIL import Image

from curdnet_cli.drafting import confidence, notices
from curdnet_cli.drafting.decoder import Decoded, ReportDecoder, of_organ
from curdnet_cli.drafting.drafter import Assessment, Drafter, Exam
from curdnet_cli.drafting.encoding import CaseEncoding, encode
from curdnet_cli.drafting.options import DraftOptions
from curdnet_cli.drafting.results import Draft
from curdnet_cli.errors import CurdnetError, Notice
from curdnet_cli.finder.network import LesionFinder
from curdnet_cli.finder.opinion import second_opinion
from curdnet_cli.finder.search import LesionSearch
from curdnet_cli.model import text_encoder
from curdnet_cli.model.bank import Bank, SimilarCase
from curdnet_cli.model.bundle import TEXT_ENCODER, Bundle
from curdnet_cli.model.calibration import calibrated
from curdnet_cli.model.consensus import Pool
from curdnet_cli.model.frames import Frames, as_pixels
from curdnet_cli.model.hardware import Hardware
from curdnet_cli.model.matcher import TrainedText
from curdnet_cli.model.settings import NO_TEXT_ENCODER
from curdnet_cli.model.vocabulary import split_words
from curdnet_cli.text.findings import LESION, FindingsReader
from curdnet_cli.text.words import Segmenter
from curdnet_cli.wording.phrasebook import Phrasebook
from curdnet_cli.wording.writer import ReportWriter

MAX_QUERY_CHARACTERS = 20_000


class TrainedModel(Drafter[CaseEncoding]):
    def __init__(self, bundle: Bundle, device: str | None = None) -> None:
        assert bundle.familiarity is not None
        self.bundle, self.familiarity, self.bank = bundle, bundle.familiarity, bundle.bank
        self.id = self.embedding_id = bundle.id
        self.language, self.lexicon = bundle.language, bundle.lexicon
        self.settings, self.organs = bundle.network.settings, bundle.network.outputs.organs
        self.can_retrieve = self.settings.matcher.enabled
        self.mask_box = self.settings.image.mask_box
        self.hardware = Hardware.choose(device, self.settings.precision)
        self.network = bundle.network.to(self.hardware.device).eval().requires_grad_(False)
        self.network.generator.lay_out_for_decoding()
        self._text_encoder = cache(self._load_text_encoder)
        stored = bundle.finder
        self.finder = LesionFinder.restore(stored).run_on(self.hardware) if stored else None
        self.opinion = second_opinion(self.network, self.hardware, {})
        reader = FindingsReader(bundle.language, bundle.lexicon)
        phrasebook = Phrasebook.from_json(bundle.phrasebook or {})
        self.writer = ReportWriter(phrasebook, reader, bundle.language)
        self.decoder = ReportDecoder(
            self.network,
            self.settings.decoding,
            reader,
            bundle.prevalence,
            bundle.bank.distinct if bundle.bank else None,
            bundle.bank,
        )

    def likeliest_organ(self, exam: Exam[CaseEncoding], among: Sequence[str] = ()) -> str:
        return self.decoder.likeliest_organ(exam.encoding, among)

    def _keep(self, frames: Sequence[Image.Image]) -> Frames:
        return as_pixels(frames, self.settings.image)

    def _encode(self, images: Mapping[Path, Frames]) -> CaseEncoding:
        pixels = Frames.of_case(images.values())
        frozen = [
            self.network.backbone.frozen_features(part, self.hardware)
            for part in pixels.values.split(16)
        ]
        return encode(self.network, [Frames(torch.cat(frozen), pixels.keys)], self.hardware)[0]

    def _search(self, exam: Exam[CaseEncoding], organ: str) -> LesionSearch | None:
        opinion = second_opinion(self.network, self.hardware, exam.encoding.frame_findings)
        return self.find_lesions(exam.scans, organ, opinion)

    def _likely(self, assessment: Assessment) -> Pool:
        """Writing is slow, so the generator is asked only if the matcher has no reports to give."""
        encoding, organ = assessment.exam.encoding, assessment.organ
        if neighbours := self.decoder.neighbours(encoding, organ):
            return neighbours
        return (assessment.decoded or self.decoder.decode([encoding], [organ], "consensus")[0]).pool

    def _decode(
        self, exams: Sequence[Exam[CaseEncoding]], organs: Sequence[str], decode: str
    ) -> Sequence[Decoded | None]:
        if decode == "grounded":
            return super()._decode(exams, organs, decode)
        return self.decoder.decode([exam.encoding for exam in exams], organs, decode)

    def _heads(
        self, exam: Exam[CaseEncoding], organ: str
    ) -> tuple[dict[str, float], dict[str, float]]:
        curves = self.bundle.calibration
        limits = {name: curve.check_from for name, curve in curves.items() if curve.is_tested}
        return of_organ(calibrated(exam.encoding.findings, curves), organ), of_organ(limits, organ)

    def _sees_lesions(self, organ: str) -> bool:
        """With no finder, that takes a head which has learned from exams with and without one."""
        prevalence = self.bundle.prevalence.get(f"{organ}/{LESION}", 0)
        return super()._sees_lesions(organ) or 0 < prevalence < 1

    def _doubts(self, encoding: CaseEncoding) -> list[Notice]:
        found = [notices.UNFAMILIAR] * self.familiarity.is_strange(encoding.descriptions)
        if mixed := self.familiarity.mixed_organs(encoding.organs):
            found.append(notices.mixed_organs([self.organs[i] for i in mixed]))
        return found

    def write(self, assessment: Assessment, options: DraftOptions) -> Draft:
        """A grounded draft, or else the report that the assessment's decoding gave."""
        organ, decoded = assessment.organ, assessment.decoded
        if options.decode == "grounded" or decoded is None:
            return super().write(assessment, options)
        if options.decode == "consensus" and self.finder:
            sides = {each.side or assessment.reading.side for each in assessment.lesions}
            lesion = assessment.settled.probabilities[LESION]
            decoded = self.decoder.informed(decoded, organ, lesion, sides)
        report, read = decoded.report, partial(self.decoder.reader.read, organ=organ)
        sentences = confidence.rate_sentences(report, decoded.pool, decoded.probabilities, read)
        to_check = confidence.left_out(report, decoded.probabilities)
        warnings = [notices.CUT_SHORT] * decoded.cut_short + [notices.BORROWED_TEXT]
        if assessment.lesions and LESION not in report.findings:
            warnings.append(notices.LESION_LEFT_OUT)
        warned = replace(assessment, warnings=assessment.warnings + warnings)
        return self._as_draft(warned, sentences, to_check, options, self.language)

    def has_learned(self, exam: Exam[CaseEncoding]) -> bool:
        seen = torch.isin(torch.tensor(exam.encoding.keys), self.familiarity.seen)
        return bool(seen.any()) or super().has_learned(exam)

    def search(self, text: str, k: int, encoders: Path | None = None) -> list[SimilarCase]:
        from curdnet_cli.text.masking import mask_report

        bank, matcher = self.checked_bank(k), self.network.matcher
        assert matcher is not None
        if not any(map(str.isalnum, text)) or len(text) > MAX_QUERY_CHARACTERS:
            raise CurdnetError(
                f"Give a text of 1 to {MAX_QUERY_CHARACTERS:,} characters to search."
            )
        reports = [split_words(mask_report(text), Segmenter(self.language, self.bundle.dictionary))]
        features = None
        if self.settings.matcher.train_text_encoder:
            matcher.text = TrainedText(self._text_encoder(encoders)).eval()
        elif self.settings.matcher.text_encoder != NO_TEXT_ENCODER:
            clauses = text_encoder.distinct_clauses(reports)
            features = text_encoder.encode_clauses(
                self._text_encoder(encoders), clauses, self.hardware
            )
        table = text_encoder.ReportTable(reports, self.network.vocabulary, features)
        with torch.no_grad():
            return bank.nearest(matcher.embed_reports(table.batch([0]))[0].cpu().numpy(), k)

    def _load_text_encoder(self, encoders: Path | None) -> Any:
        name = self.settings.matcher.text_encoder
        if self.settings.matcher.train_text_encoder:
            assert self.bundle.folder is not None
            name = str(self.bundle.folder / TEXT_ENCODER)
        return text_encoder.load_text_encoder(name, self.hardware.device, encoders)

    def checked_bank(self, k: int) -> Bank:
        if not self.can_retrieve:
            raise CurdnetError(
                "This model was trained with --no-matcher, so it cannot find similar cases. "
                "Run `curdnet train` without --no-matcher."
            )
        if self.bank is None:
            raise CurdnetError(
                "This bundle has no case bank, so there are no past cases to search. "
                "Use a copy that was exported with its reports."
            )
        if k < 1:
            raise CurdnetError(f"k must be at least 1, not {k}.")
        return self.bank
