"""From pictures and DICOM files to frames."""
