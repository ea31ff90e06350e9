"""The corrected resampled t-test of many means at once, and Holm's correction."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

LEVEL = 0.05
# Means of the same scores, summed in another order, agree to this many decimals.
DECIMALS = 12
_SINGLE_PRECISION = 1e-7  # the spread that rounding gives to equal scores in float32


@dataclass(frozen=True, kw_only=True)
class Scores:
    """One metric in each row of a table, with what a test must know of how it was measured."""

    values: np.ndarray  # (rows,)
    folds: np.ndarray  # (rows, folds): the scores that each value is the mean of; a sweep has one
    missing: np.ndarray  # whether the value is empty through the model's own failure
    overlap: np.ndarray  # Nadeau and Bengio's test rows / other rows; 0 for independent repeats
    groups: np.ndarray  # how many groups of rows were split, or NaN
    held_out: np.ndarray  # how many test rows the value is a share of, or NaN
    test_variance: np.ndarray  # of a test set that all repeats share, or NaN if it is unknown
    covers_sample: np.ndarray  # whether the above account for another sample of rows

    def take(self, rows: ArrayLike) -> Self:
        positions = np.asarray(rows, int)
        taken = {field.name: getattr(self, field.name)[positions] for field in fields(self)}
        return replace(self, **taken)

    def minus(self, other: Self) -> Self:
        """The paired differences. Adding the test set's variances errs towards caution."""
        return replace(
            self,
            values=self.values - other.values,
            folds=self.folds - other.folds,
            missing=self.missing | other.missing,
            test_variance=self.test_variance + other.test_variance,
        )


def binomial_variance(share: ArrayLike, rows: ArrayLike) -> np.ndarray:
    """Of a share of so many rows. Laplace's rule keeps it above 0 at a share of 0 or 1."""
    rows = np.asarray(rows)
    chance = (np.abs(share) * rows + 1) / (rows + 2)
    return chance * (1 - chance) / rows


def t_test(scores: Scores, groups: ArrayLike) -> pd.DataFrame:
    """For each group of rows: `mean`, `n`, the 95% interval `low` to `high`, and two-sided `p`.

    Over n folds or repeats of variance s², the mean has variance (1/n + overlap)·s², after Nadeau
    and Bengio (2003), plus that of a shared test set; where that is unknown, there is no interval
    and no test. A group with a missing score has no mean, since the repeats that a model survived
    are no fair sample of them all. Where whole groups of rows are split, n scores have no more
    degrees of freedom than the groups do.

    Scores with no spread do not have a variance of 0. Where the test rows are counted, s² is then
    that of a share of so many rows. Elsewhere `p` is the sign test's, over as many independent
    repeats as these are worth, and the interval is a point.
    """
    from scipy.special import stdtr, stdtrit

    labels = np.asarray(groups)
    per_row = {name: value for name, value in vars(scores).items() if name != "folds"}
    repeats = pd.DataFrame(per_row, index=labels).groupby(level=0)
    average = repeats.mean()
    mean = average["values"].mask(repeats["missing"].any())
    folds = pd.Series(scores.folds.ravel(), labels.repeat(scores.folds.shape[1])).groupby(level=0)
    count, variance = folds.count(), folds.var()

    # One test row in one repeat would make this spread. Far less is only unequal test sets.
    one_row = 1 / (average["held_out"] * np.sqrt(count))
    no_spread = np.sqrt(variance) < (one_row / 4).fillna(_SINGLE_PRECISION)
    least = pd.Series(binomial_variance(mean, average["held_out"]), mean.index).fillna(0)
    variance = variance.mask(no_spread, least)
    effective_repeats = 1 / (1 / count + average["overlap"])
    resampling = variance / effective_repeats
    total = resampling + average["test_variance"]
    # Satterthwaite's degrees of freedom: only the resampling's part is estimated from the spread.
    independent = np.fmin(count, average["groups"])
    freedom = (independent - 1) * ((total / resampling) ** 2).fillna(1).clip(upper=1e6)

    error = np.sqrt(total)
    half = stdtrit(freedom, 1 - LEVEL / 2) * error
    sign_test = (2 * 0.5**effective_repeats).clip(upper=1).where(repeats["covers_sample"].all())
    p = (2 * stdtr(freedom, -(mean / error).abs())).mask((error == 0) & mean.notna(), sign_test)
    p = p.mask((mean.round(DECIMALS) == 0) & error.notna(), 1.0)
    n = repeats["values"].count()
    return pd.DataFrame({"mean": mean, "n": n, "low": mean - half, "high": mean + half, "p": p})


def holm(p: pd.Series) -> pd.Series:
    """The p values, raised so that the chance of any false finding among them stays in bounds."""
    ascending = p.dropna().sort_values()
    return (ascending * np.arange(len(ascending), 0, -1)).cummax().clip(upper=1).reindex(p.index)
