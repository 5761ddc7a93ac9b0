"""One module for each stage, which reads a run and writes to it."""
