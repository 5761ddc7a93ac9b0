"""From an exam to a draft: decoding, confidence and the Python API."""
