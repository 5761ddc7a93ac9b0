"""A signed report as a Comprehensive SR in its exam's study (PS3.16 TID 2000)."""

import re
import warnings

import highdicom as hd
from pydicom import Dataset
from pydicom.sr.coding import Code
from pydicom.uid import ComprehensiveSRStorage
from pydicom.valuerep import DA, TM

from curdnet_cli.archive.records import Header
from curdnet_cli.hospital.signed_report import SignedReport, digits
from curdnet_cli.text.language import presume_language
from curdnet_cli.version import __version__

SERIES_NUMBER = 900

_TITLE = Code("18748-4", "LN", "Diagnostic Imaging Report")
_FINDINGS = Code("59776-5", "LN", "Findings")
_FINDING = Code("121071", "DCM", "Finding")
_LANGUAGE = Code("121049", "DCM", "Language of Content Item and Descendants")
_OBSERVER = Code("121008", "DCM", "Person Observer Name")
_LANGUAGES = {
    "en": Code("en", "RFC5646", "English"),
    "zh": Code("zh", "RFC5646", "Chinese"),
    "other": Code("und", "RFC5646", "Undetermined"),
}
# A text item may hold line breaks, and no other control character (PS3.3 C.17.3.2).
_CONTROLS = re.compile(r"[\x00-\x09\x0b\x0c\x0e-\x1f\x7f-\x9f]")

# highdicom remarks on every name that has no ^ in it, and quotes the name.
warnings.filterwarnings("ignore", message=r"(?s).*person name", category=UserWarning)


def structured_report(report: SignedReport) -> Dataset:
    document, signed_at = report.document, report.document.signed_at
    signer = " ".join(re.sub(r"[\\=\x00-\x1f]", " ", report.signer).split())[:64]
    # Without a ^, DICOM's checkers take a name for the retired form.
    signer += "" if "^" in signer or len(signer) == 64 else "^"
    dataset = hd.sr.ComprehensiveSR(
        evidence=[_evidence(report, one) for one in report.images] or [_evidence(report, None)],
        content=_content(report.text, signer),
        series_instance_uid=report.series_uid,
        series_number=SERIES_NUMBER,
        series_description="Ultrasound report",
        sop_instance_uid=document.uid,
        instance_number=document.version,
        manufacturer="curdnet",
        software_versions=__version__,
        institution_name=report.institution,
        is_complete=True,
        is_final=True,
        is_verified=True,
        verifying_observer_name=signer,
        verifying_organization=report.institution,
        previous_versions=[_predecessor(report, report.replaces.uid)] if report.replaces else None,
        specific_character_set="ISO_IR 192",
    )
    if not report.images:
        del dataset.CurrentRequestedProcedureEvidenceSequence
    # highdicom stamps the time of building, which would make each attempt a different object.
    dataset.pop("ContributingEquipmentSequence", None)
    dataset.ContentDate = dataset.InstanceCreationDate = DA(f"{signed_at:%Y%m%d}")
    dataset.ContentTime = dataset.InstanceCreationTime = TM(f"{signed_at:%H%M%S}")
    dataset.VerifyingObserverSequence[0].VerificationDateTime = f"{signed_at:%Y%m%d%H%M%S%z}"
    return dataset


def _content(text: str, signer: str) -> hd.sr.ContainerContentItem:
    findings = hd.sr.ContainerContentItem(_FINDINGS, False, relationship_type="CONTAINS")
    findings.ContentSequence = hd.sr.ContentSequence(
        [hd.sr.TextContentItem(_FINDING, _CONTROLS.sub(" ", text), "CONTAINS")]
    )
    root = hd.sr.ContainerContentItem(_TITLE, False, template_id="2000")
    root.ContentSequence = hd.sr.ContentSequence(
        [
            hd.sr.CodeContentItem(_LANGUAGE, _LANGUAGES[presume_language(text)], "HAS CONCEPT MOD"),
            hd.sr.PnameContentItem(_OBSERVER, signer, "HAS OBS CONTEXT"),
            findings,
        ]
    )
    return root


def _evidence(report: SignedReport, image: Header | None) -> Dataset:
    """An image, under the patient and study that the signer had on screen.

    highdicom takes those from an image, so with none the report stands in for one.
    """
    details, evidence = report.details, Dataset()
    evidence.SpecificCharacterSet = "ISO_IR 192"
    evidence.PatientID, evidence.PatientName = report.patient, details["name"]
    evidence.PatientBirthDate, evidence.PatientSex = digits(details["birth_date"]), details["sex"]
    if report.issuer:
        evidence.IssuerOfPatientID = report.issuer
    evidence.StudyInstanceUID, evidence.StudyID = report.study, details["study_id"]
    evidence.StudyDate, evidence.StudyTime = digits(report.exam_date), digits(details["study_time"])
    evidence.AccessionNumber = details["accession"]
    evidence.ReferringPhysicianName = details["referrer"]
    if details["description"]:
        evidence.StudyDescription = details["description"]
    evidence.SeriesInstanceUID = image.series if image else report.series_uid
    evidence.SOPInstanceUID = image.uid if image else report.document.uid
    evidence.SOPClassUID = image.sop_class if image else ComprehensiveSRStorage
    return evidence


def _predecessor(report: SignedReport, uid: str) -> Dataset:
    earlier = Dataset()
    earlier.StudyInstanceUID, earlier.SeriesInstanceUID = report.study, report.series_uid
    earlier.SOPClassUID, earlier.SOPInstanceUID = ComprehensiveSRStorage, uid
    return earlier
