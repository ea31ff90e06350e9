"""Comparisons. `study` reads the data, and `plan` cuts the work and does it."""

from jaxnoise.studies.compare.study import compare

__all__ = ["compare"]
