"""What the classifier does with `clean_label`: the true labels of the rows that were checked."""

import dataclasses
import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from jaxnoise.core.labels import Labels
from jaxnoise.core.rows import SoftLabels
from jaxnoise.data.cells import listing, quote
from jaxnoise.engine import checking
from jaxnoise.engine.scaling import two_valued
from jaxnoise.linear.fitted import Fit
from jaxnoise.linear.on_host import padded_fit
from jaxnoise.models.loss import Loss


def checked_codes(
    clean_label: ArrayLike | None, classes: np.ndarray, codes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's position among the classes, from its clean label if it has one; and which do."""
    values = np.full(len(codes), None) if clean_label is None else np.asarray(clean_label, object)
    if values.shape not in ((len(codes),), (len(codes), 1)):
        raise ValueError(
            f"X has {len(codes)} rows, but clean_label has shape {values.shape}. It needs an entry "
            "for each row, which is None or NaN where the row was not checked."
        )
    checked = ~pd.isna(values.ravel())
    known = values.ravel()[checked]
    found = pd.Index(classes, dtype=object).get_indexer(known)
    if (found < 0).any():
        raise ValueError(
            f"clean_label holds {quote(known[found.argmin()])}, but y's classes are "
            f"{listing(classes.tolist())}. A row that was not checked has None or NaN."
        )
    true_codes = codes.copy()
    true_codes[checked] = found
    return true_codes, checked


class CheckedRows(NamedTuple):
    """Training rows, of which some have their true label."""

    X: np.ndarray
    y: np.ndarray
    truth: np.ndarray  # the same as y, but on the checked rows
    checked: np.ndarray
    weights: np.ndarray


def relabelled_fit(loss: Loss, table: CheckedRows, coding: Labels, **options: Any) -> Fit:
    """The fit to soft labels. Copies of a row stay in one fold."""
    X, y, truth, checked, weights = (part[table.weights > 0] for part in table)
    # As in a study, a column of two values becomes ±1 and any other is standardised.
    binary, centre, spread = two_valued(X)
    centre = np.where(binary, centre, X.mean(0))
    spread = np.where(binary | (np.ptp(X, axis=0) == 0), spread, X.std(0))
    noisy = checking.noisy_fit_of_table(
        (X - centre) / spread,
        y,
        classes=coding.unnamed(),
        weights=weights,
        groups=np.unique(X, axis=0, return_inverse=True)[1],
    )
    true = coding.one_hot(truth)
    is_random = checking.looks_random(noisy, true, checked)
    if checked.any() and not is_random:
        warnings.warn(
            "The rows with a clean_label do not look drawn at random, so they only replace their "
            "own labels. A random sample would also mend the others.",
            stacklevel=3,
        )
    chances = checking.true_probabilities(noisy, true, checked) if is_random else 1.0 * true
    soft, alpha = SoftLabels(given=truth, chances=chances), noisy.alpha_for(soft_labels=is_random)
    if options["alpha"] != 1:
        return padded_fit(loss, X, soft, weights, **options)
    fitted = padded_fit(loss, X / spread, soft, weights, **options | {"alpha": alpha})
    chosen: Any = {"alpha": np.array(alpha)}
    return dataclasses.replace(fitted, coef=fitted.coef / spread, params=chosen)
