"""A result in, a matplotlib Figure out. Each function takes `ax=` and returns the figure."""

from jaxnoise.plot.studies import compare, sweep

__all__ = ["compare", "sweep"]
