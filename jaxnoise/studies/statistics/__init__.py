"""Means, intervals and significance tests over the table of a sweep or a comparison."""

from jaxnoise.studies.statistics.contrasts import contrast, win_tie_loss
from jaxnoise.studies.statistics.latex import latex_table
from jaxnoise.studies.statistics.ranks import ranking
from jaxnoise.studies.statistics.summary import summarize

__all__ = ["contrast", "latex_table", "ranking", "summarize", "win_tie_loss"]
