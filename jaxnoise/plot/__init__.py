"""A result in, a matplotlib Figure out. Each function takes `ax=` and returns the figure."""

from jaxnoise.plot.audit import audit
from jaxnoise.plot.exact import excess_map, robustness_search, surface
from jaxnoise.plot.studies import compare, sweep

__all__ = ["audit", "compare", "excess_map", "robustness_search", "surface", "sweep"]
