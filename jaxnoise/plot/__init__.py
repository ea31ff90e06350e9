"""A result in, a figure out. Each but `interactive_surface` is matplotlib's, and takes `ax=`."""

from jaxnoise.plot.audit import audit
from jaxnoise.plot.excess import excess_map
from jaxnoise.plot.histories import history
from jaxnoise.plot.journal import for_journal
from jaxnoise.plot.phases import phase
from jaxnoise.plot.ranks import ranking
from jaxnoise.plot.studies import compare, sweep
from jaxnoise.plot.style import model_style
from jaxnoise.plot.surfaces.figure import surface
from jaxnoise.plot.surfaces.page import interactive_surface
from jaxnoise.plot.transitions import transition

__all__ = [
    "audit",
    "compare",
    "excess_map",
    "for_journal",
    "history",
    "interactive_surface",
    "model_style",
    "phase",
    "ranking",
    "surface",
    "sweep",
    "transition",
]
