"""Classification under label and attribute noise, in JAX.

Names load on first use, so that the command line can answer without importing JAX.
"""

import contextlib
import importlib
import sys
from typing import TYPE_CHECKING, Any

from jaxnoise.core import collector as _collector
from jaxnoise.core import source as _source  # noqa: F401 - first, so that any later edit is seen
from jaxnoise.migrations.released import answer_to_old_names

if TYPE_CHECKING:
    from jaxnoise import datasets, models, noise, plot
    from jaxnoise.deploy.model import load_model
    from jaxnoise.deploy.training import fit_table
    from jaxnoise.estimator import NoiseClassifier
    from jaxnoise.exact.population import Population
    from jaxnoise.exact.risk import risk
    from jaxnoise.exact.surface import risk_surface
    from jaxnoise.exact.verdicts.rates import breaking_rate, excess_map
    from jaxnoise.exact.verdicts.search import robustness_search
    from jaxnoise.exact.verdicts.verdict import robustness
    from jaxnoise.linear.fit import fit
    from jaxnoise.linear.fitted import Fit
    from jaxnoise.linear.status import Status
    from jaxnoise.networks.train import train
    from jaxnoise.noise.sampling import corrupt
    from jaxnoise.stats import column_costs, contrast, latex_table, ranking, summarize, win_tie_loss
    from jaxnoise.studies.audit.study import audit
    from jaxnoise.studies.compare import compare
    from jaxnoise.studies.estimate import estimate_noise
    from jaxnoise.studies.forecast import forecast
    from jaxnoise.studies.sweep import sweep, sweep_cell

__version__ = "0.3.0"

answer_to_old_names()

__all__ = [
    "Fit",
    "NoiseClassifier",
    "Population",
    "Status",
    "audit",
    "breaking_rate",
    "column_costs",
    "compare",
    "contrast",
    "corrupt",
    "datasets",
    "estimate_noise",
    "excess_map",
    "fit",
    "fit_table",
    "forecast",
    "latex_table",
    "load_model",
    "models",
    "noise",
    "plot",
    "ranking",
    "risk",
    "risk_surface",
    "robustness",
    "robustness_search",
    "summarize",
    "sweep",
    "sweep_cell",
    "train",
    "win_tie_loss",
]

_HOMES = {
    "Fit": "linear.fitted",
    "NoiseClassifier": "estimator",
    "Population": "exact.population",
    "Status": "linear.status",
    "audit": "studies.audit.study",
    "breaking_rate": "exact.verdicts.rates",
    "compare": "studies.compare",
    "contrast": "stats",
    "corrupt": "noise.sampling",
    "estimate_noise": "studies.estimate",
    "excess_map": "exact.verdicts.rates",
    "fit": "linear.fit",
    "fit_table": "deploy.training",
    "forecast": "studies.forecast",
    "latex_table": "stats",
    "load_model": "deploy.model",
    "ranking": "stats",
    "risk": "exact.risk",
    "risk_surface": "exact.surface",
    "robustness": "exact.verdicts.verdict",
    "robustness_search": "exact.verdicts.search",
    "summarize": "stats",
    "sweep": "studies.sweep",
    "sweep_cell": "studies.sweep",
    "train": "networks.train",
    "win_tie_loss": "stats",
    "column_costs": "stats",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'jaxnoise' has no attribute {name!r}")
    path = f"jaxnoise.{_HOMES.get(name, name)}"
    with contextlib.nullcontext() if path in sys.modules else _collector.paused():
        module = importlib.import_module(path)
    return getattr(module, name) if name in _HOMES else module


def __dir__() -> list[str]:
    return list(__all__)
