"""DICOM and HL7, in and out."""
