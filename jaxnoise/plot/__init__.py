"""A result in, a matplotlib Figure out. Each plot takes `ax=` and returns the figure."""

from jaxnoise.plot.audit import audit
from jaxnoise.plot.exact import excess_map, surface
from jaxnoise.plot.phases import phase
from jaxnoise.plot.ranks import ranking
from jaxnoise.plot.studies import compare, sweep
from jaxnoise.plot.style import model_style

__all__ = ["audit", "compare", "excess_map", "model_style", "phase", "ranking", "surface", "sweep"]
