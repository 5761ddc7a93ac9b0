import highdicom as hd
import numpy as np
import pytest
from pydicom import Dataset, uid
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from curdnet_cli.errors import CurdnetError
from curdnet_cli.imaging.structured_reports import Reference, ReportedLesion, read_structured_report
from tests.dicom_files import report_item as item
from tests.dicom_files import write_dicom_report

SCT, DCM = codes.SCT, codes.DCM


def read(tmp_path, *items):
    return read_structured_report(write_dicom_report(tmp_path / "SR", ContentSequence=list(items)))


def test_a_measurement_report_as_highdicom_writes_it(tmp_path):
    line = hd.sr.CoordinatesForMeasurement(
        "POLYLINE",
        np.array([[10.0, 20.0], [30.0, 20.0]]),
        hd.sr.SourceImageForRegion(uid.UltrasoundImageStorage, "1.2.3"),
    )

    def group(name, finding, *lengths):
        return hd.sr.MeasurementsAndQualitativeEvaluations(
            hd.sr.TrackingIdentifier(identifier=name),
            finding_type=finding,
            finding_sites=[hd.sr.FindingSite(SCT.Thyroid, laterality=SCT.Left)],
            measurements=lengths,
        )

    long = hd.sr.Measurement(
        SCT.LongAxis, 12.5, codes.UCUM.Millimeter, referenced_coordinates=[line]
    )
    short = hd.sr.Measurement(SCT.ShortAxis, 0.8, codes.UCUM.Centimeter)
    lobe = hd.sr.Measurement(SCT.Length, 45, codes.UCUM.Millimeter)
    (report,) = hd.sr.MeasurementReport(
        hd.sr.ObservationContext(),
        SCT.Ultrasonography,
        [group("A", SCT.Nodule, long, short), group("B", None, lobe)],
    )
    assert read(tmp_path, *report.ContentSequence) == [
        ReportedLesion("thyroid", "left", None, (12.5, 8), (Reference("1.2.3", (20, 20)),))
    ]


def test_breast_findings_keep_their_own_places(tmp_path):
    findings = item(
        DCM.Findings,
        None,
        item(DCM.ProcedureReported, "Ultrasonography of breast", item(SCT.Laterality, SCT.Right)),
        item(
            DCM.Finding,
            SCT.Mass,
            item(DCM.ClockfaceOrRegion, "10 o'clock position"),
            item(SCT.Length, 1.2),
            item(DCM.DistanceFromNipple, 4.0),
        ),
        item(DCM.Finding, SCT.Cyst, item(DCM.ClockfaceOrRegion, "2 o'clock position")),
        item(DCM.Finding, "Lymph node", item(SCT.Length, 0.9)),
    )
    assert read(tmp_path, findings) == [
        ReportedLesion("mammary", "right", "10:00", (12,)),
        ReportedLesion("mammary", "right", "2:00"),
    ]


def test_a_makers_own_thyroid_template(tmp_path):
    left = item(Code("G-C171", "SRT", "Seite"), Code("G-A101", "SRT", "Links"))
    mean = item(DCM.Derivation, SCT.Mean)
    empty, by_reference = item("Mass1 Height", 0.1), Dataset()
    empty.MeasuredValueSequence = []
    by_reference.RelationshipType, by_reference.ReferencedContentItemIdentifier = "INFERRED FROM", 1
    section = item(
        "Thyroid",
        None,
        left,
        item("Thyroid Length", 4.5),
        *(item("Mass1 Length", cm) for cm in (1.0, 1.2)),
        item("Mass1 Length", 1.1, mean, by_reference),
        item("Mass1 Width", 0.7),
        empty,
        *(item("Mass2 Length", cm) for cm in (0.5, 0.6)),
    )
    unnamed = item("Group", None, section)
    del unnamed.ConceptNameCodeSequence
    assert read(tmp_path, unnamed) == [
        ReportedLesion("thyroid", "left", None, (11, 7)),
        ReportedLesion("thyroid", "left"),
    ]


def test_a_damaged_report_is_named_and_not_quoted(tmp_path):
    broken = item("Madeup One", 1.0)
    del broken.RelationshipType
    with pytest.raises(CurdnetError, match="report SR is damaged") as refusal:
        read(tmp_path, broken)
    assert "Madeup" not in str(refusal.value)
