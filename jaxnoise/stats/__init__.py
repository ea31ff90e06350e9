"""What a study's table holds, and its means, intervals, tests and ranks."""

from jaxnoise.stats.contrasts import contrast, win_tie_loss
from jaxnoise.stats.costs import column_costs
from jaxnoise.stats.latex import latex_table
from jaxnoise.stats.ranks import ranking
from jaxnoise.stats.summary import summarize

__all__ = ["column_costs", "contrast", "latex_table", "ranking", "summarize", "win_tie_loss"]
