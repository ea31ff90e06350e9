"""`estimate_noise`: a table's transition matrix, from its noisy labels alone."""

from collections.abc import Hashable
from typing import Unpack

import jax
import numpy as np
import pandas as pd

from jaxnoise.core.compiling import compiled
from jaxnoise.core.pytree import replace
from jaxnoise.core.rows import Rows
from jaxnoise.data import Dataset, ReadOptions, check_keywords
from jaxnoise.data.loading import Source, as_partly_checked
from jaxnoise.engine.coding import labels_of
from jaxnoise.linear.on_host import padded_rows
from jaxnoise.linear.rate_estimation import estimate_from_table
from jaxnoise.studies.audit.study import flips_shown
from jaxnoise.studies.planning import warn_of_leaks

ASSUMPTION = (
    "Some rows of each class are certain to be of it, and a model can find them. Only flips that "
    "strike those rows too are counted, so the true rates are at least about these. Mistakes that "
    "follow the features do not show: to count them, audit with `sample=`."
)
LEVEL = 0.95  # of the lower limits

_estimate = compiled(estimate_from_table)


def estimate_noise(
    data: Source,
    *,
    label: str | None = None,
    positive: Hashable = None,
    clean_label: str | None = None,
    **read_options: Unpack[ReadOptions],
) -> pd.DataFrame:
    """The chance of each observed label, a column, given the true class, a row.

    It shows only flips that neither overlap between the classes nor a bend in their boundary can
    explain, as `audit` judges that. So read each flip rate as "at least", and the identity as "no
    flips shown". Where flips do show and the boundary is straight, it is the estimate that
    `auto-logistic` corrects for. If the boundary bends, or some of the classes overlap, it is the
    audit's estimate, which leaves the overlapping pairs out.

    Args:
        data: a name, a path, a DataFrame with `label`, or a pair (X, y).
        label, positive, read_options: as in `sweep`.
        clean_label: a column of true labels, which is only kept out of the features.

    Returns:
        A DataFrame labelled by class. Its `attrs` hold `low`, the rows of a matrix with a lower
        limit for each flip rate, and its `level`; `high`, which is None, since labels alone set no
        upper limit; the `assumption`, in words; and `descriptions`, which tells what was read and
        what was left out. `low` spreads the audit's lower limit for the count over the flips.
    """
    check_keywords(read_options, estimate_noise)
    dataset = as_partly_checked(
        data, label=label, positive=positive, clean_label=clean_label, **read_options
    )
    warn_of_leaks([dataset])
    support, flips = flips_shown(dataset)
    transition = flips.transition
    if flips.answer == "noise" and not (support.is_nonlinear or flips.is_partial):
        transition = _from_straight_boundary(dataset)
    is_flip = ~np.eye(len(transition), dtype=bool)
    low = is_flip * np.minimum(flips.transition * flips.low / max(flips.estimate, 1), transition)

    true, observed = (pd.Index(dataset.classes, name=name) for name in ("true", "observed"))
    table = pd.DataFrame(transition, true, observed)
    table.attrs = {
        "low": low.tolist(),
        "high": None,
        "level": LEVEL,
        "assumption": ASSUMPTION,
        "descriptions": [dataset.describe()],
    }
    return table


def _from_straight_boundary(data: Dataset) -> np.ndarray:
    """The matrix that `auto-logistic` finds, which fits each class's rate on its own."""
    X, y, weights = padded_rows(data.X, data.y.astype(float), np.ones(len(data.y)))
    rows = Rows.of(X, y, weights, labels_of(data).unnamed())  # type: ignore[arg-type]
    groups = None if data.group_ids is None else np.resize(data.group_ids, len(y))
    with jax.enable_x64(True):
        return np.asarray(_estimate(replace(rows, groups=groups)))
