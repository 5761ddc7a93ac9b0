"""Whose each case is, and the ids that only seem to say so."""

import re
from collections import Counter
from collections.abc import Sequence

from curdnet_cli.corpus.entries import counted
from curdnet_cli.errors import Notice

ROUNDED = re.compile(r"\d(?:[.,]\d+)?E\+\d+", re.IGNORECASE)
"""A long number that a spreadsheet has rounded, so that many cases share it."""
_NOBODY = re.compile(
    r"(?:anon(?:ymous|ymi[sz]ed)?|de-?identified|redacted|removed|unknown|patient|no ?name"
    r"|x{3,}|匿名|已?脱敏|佚名|无名氏?|\W)++"
)


def is_nobody(patient: str) -> bool:
    """Whether an id is what de-identification leaves in place of one."""
    return bool(_NOBODY.fullmatch(patient))


def settle_patients(
    given: Sequence[str], in_files: Sequence[str], accessions: Sequence[str]
) -> tuple[list[str | None], list[Notice]]:
    """For each case: the table's patient, or else its DICOM files', or else its exam."""
    notices = []
    if nobodies := [patient for patient in given if is_nobody(patient)]:
        message = (
            f"The patient column reads '{nobodies[0]}' for {counted(len(nobodies), 'case')}, which "
            "names nobody, so they are split as different patients. Give the column real or "
            "pseudonymous ids to keep each patient in one split."
        )
        notices.append(Notice("no_patients", message))
        given = ["" if is_nobody(patient) else patient for patient in given]
    if (count := _commonest(given)[1]) > max(2, len(given) / 2):
        message = (
            f"The patient column has one value for {count:,} of {len(given):,} cases, which puts "
            "them all in one split. If it is no patient's id, pass --column patient= to ignore "
            "the column, with --resplit."
        )
        notices.append(Notice("one_patient", message))

    in_files = ["" if known else found for known, found in zip(given, in_files, strict=True)]
    common, count = _commonest(in_files)
    if count > max(2, len(given) / 2) or is_nobody(common):
        message = (
            f"The DICOM files of {counted(count, 'case')} carry one patient id, as after "
            "de-identification. Add a patient column to keep patients in one split."
        )
        notices.append(Notice("no_patients", message))
        in_files = ["" if patient == common else patient for patient in in_files]

    if rounded := [number for number in accessions if ROUNDED.fullmatch(number)]:
        message = (
            f"A spreadsheet has rounded {counted(len(rounded), 'accession number')}, such as "
            f"{rounded[0]}, so they cannot keep the cases of one exam in one split. Export the "
            "table again with that column as text."
        )
        notices.append(Notice("rounded_accessions", message))
    exams = Counter(n for n in accessions if not (ROUNDED.fullmatch(n) or is_nobody(n.lower())))
    patients = [
        known or found or (f"exam {number}" if number and exams[number] > 1 else None)
        for known, found, number in zip(given, in_files, accessions, strict=True)
    ]
    return patients, notices


def _commonest(patients: Sequence[str]) -> tuple[str, int]:
    return next(iter(Counter(filter(None, patients)).most_common(1)), ("", 0))
