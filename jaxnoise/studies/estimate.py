"""`estimate_noise`: a table's transition matrix, from its noisy labels alone."""

from collections.abc import Hashable
from typing import Unpack

import jax
import numpy as np
import pandas as pd

from jaxnoise.core.compiling import compiled
from jaxnoise.core.pytree import replace
from jaxnoise.core.rows import Rows
from jaxnoise.data import ReadOptions, as_dataset, check_keywords
from jaxnoise.data.loading import Source
from jaxnoise.engine.sampler import labels_of
from jaxnoise.linear.on_host import padded_rows
from jaxnoise.linear.pilot import estimate_from_table
from jaxnoise.noise.estimates.estimate import LEVEL
from jaxnoise.studies.planning import warn_of_leaks

ASSUMPTION = (
    "A label's chance of a flip depends on its true class alone, most labels of each class are "
    "right, and a straight boundary finds some rows of each class that are certain to be of it. "
    "Where classes overlap throughout, the overlap counts as flips, and the true rates are lower."
)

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

    It is the estimate that `auto-logistic` corrects for. Flips that the rows give little evidence
    of are shrunk to none, so the identity means "no flips shown"; see `high` for what may remain.

    Args:
        data: a name, a path, a DataFrame with `label`, or a pair (X, y).
        label, positive, read_options: as in `sweep`.
        clean_label: a column of true labels, which is only kept out of the features.

    Returns:
        A DataFrame labelled by class. Its `attrs` hold `low` and `high`, the rows of two matrices
        that bound each entry's interval; that interval's `level`; the `assumption`, in words; and
        `descriptions`, which tells what was read and what was left out.
    """
    check_keywords(read_options, estimate_noise)
    dataset = as_dataset(
        data, label=label, positive=positive, clean_label=clean_label, **read_options
    )
    warn_of_leaks([dataset])
    X, y, weights = padded_rows(dataset.X, dataset.y.astype(float), np.ones(len(dataset.y)))
    rows = Rows.of(X, y, weights, labels_of(dataset).unnamed())  # type: ignore[arg-type]
    groups = None if dataset.group_ids is None else np.resize(dataset.group_ids, len(y))
    with jax.enable_x64(True):
        found = jax.device_get(_estimate(replace(rows, groups=groups)))
    true, observed = (pd.Index(dataset.classes, name=name) for name in ("true", "observed"))
    table = pd.DataFrame(found.transition, true, observed)
    bounds = {"low": found.low.tolist(), "high": found.high.tolist()}
    words = {"assumption": ASSUMPTION, "descriptions": [dataset.describe()]}
    table.attrs = bounds | {"level": LEVEL} | words
    return table
