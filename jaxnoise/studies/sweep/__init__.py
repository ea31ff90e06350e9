"""Sweeps. `study` reads the data, `plan` cuts the work, and `cells` does a batch of it."""

from jaxnoise.studies.sweep.inspection import Cell, sweep_cell
from jaxnoise.studies.sweep.study import sweep

__all__ = ["Cell", "sweep", "sweep_cell"]
