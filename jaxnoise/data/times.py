"""Columns of times, and whether rows that are neighbours in time are alike.

If they are, a model can score well on a held-out row by recalling the row before it. Splitting by
blocks of time stops that, but for the rows at the ends of a block.
"""

import re
import warnings

import numpy as np
import pandas as pd

from jaxnoise.data import cells
from jaxnoise.data.dataset import Dataset, class_index

BLOCKS = 12  # as few, and so as long, as ten folds allow with some to spare
_PARTS = 3  # of a block that holds a whole class: one to test on, and two to tune on

_NUMERIC_TIME = re.compile(
    r".*(time[\W_]?stamp|date[\W_]?time).*|(.*[\W_])?date([\W_].*)?"
    r"|((unix|epoch|elapsed|utc)[\W_]?)?(time|t|ts|epoch|elapsed|year|month|week|day|hour|minute"
    r"|second|frame|tick|(time[\W_]?)?step)"
    r"([\W_]+(s|ms|us|ns|sec|seconds|min|minutes|h|hours|utc)\W?)?"
)
_BIRTH = re.compile(r"birth|born|\bdob\b")  # an age, and no time of observation
_CLOCK = re.compile(r"\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?", re.IGNORECASE)
_FEWEST_ROWS = 60
_MOST_PAIRS, _MOST_FEATURES = 5000, 200
# Of a sign test: its standard errors, and its wins less its losses as a share of both. For a normal
# series that share is 0.1 at an autocorrelation of 0.27.
_FEATURE_EVIDENCE, _LABEL_EVIDENCE, _LEAST_LEAD = 4.0, 3.0, 0.1


def is_time(text: str) -> bool:
    return cells.is_date(text) or _CLOCK.fullmatch(text) is not None


def blocks(name: str, column: pd.Series, data: Dataset) -> np.ndarray | None:
    """Each row's block of time, if the column holds times and neighbours in it are alike.

    A row without a time is a block of its own.
    """
    if len(column) < _FEWEST_ROWS or (times := _as_times(name, column)) is None:
        return None
    # Rows of one time come in a random order, or a file that is sorted by its label would pass.
    known = np.random.RandomState(0).permutation(np.flatnonzero(np.isfinite(times)))
    order = known[np.argsort(times[known], kind="stable")]
    if len(order) < _FEWEST_ROWS or len(np.unique(times[order])) < 3:
        return None
    features = np.flatnonzero([feature != name for feature in data.features])
    # Several series may lie one below the other, each in order of time.
    as_written = np.sort(known)
    is_stacked = 0.9 < (np.diff(times[as_written]) > 0).mean() < 1
    orders = [order, as_written] if is_stacked else [order]
    if not any(_neighbours_are_alike(data, rows, features) for rows in orders):
        return None
    ids = BLOCKS + np.arange(len(times))
    starts = _starts(times[order], class_index(data)[order])
    starts = _cutting_whole_classes(starts, times[order], class_index(data)[order])
    ids[order] = np.searchsorted(starts, np.arange(len(order)), side="right")
    return pd.factorize(ids)[0]


def _as_times(name: str, column: pd.Series) -> np.ndarray | None:
    """The column as numbers that grow with time, or None if it holds no times."""
    name = name.casefold()
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    is_named = _NUMERIC_TIME.fullmatch(name) is not None
    if _BIRTH.search(name) or (column.dtype.kind not in "OMU" and not is_named):
        return None
    if column.dtype.kind in "mM":
        return _seconds(column)
    first = [cells.tidy(str(value)) for value in column.iloc[:200].dropna().iloc[:20]]
    first = [text for text in first if text.casefold() not in cells.MISSING_NUMBER]
    if not first or not (is_named or all(map(is_time, first))):
        return None
    codes, distinct = pd.factorize(column)
    texts = pd.Series(distinct).astype(str).str.strip()
    if all(map(cells.is_number, first)) and not all(map(is_time, first)):
        numbers = pd.to_numeric(texts.str.replace(",", "."), errors="coerce")
        return np.append(numbers.to_numpy(float, na_value=np.nan), np.nan)[codes]
    with warnings.catch_warnings(action="ignore"):  # of formats that pandas has to guess
        readings = [
            _seconds(pd.to_datetime(texts, errors="coerce", utc=True, **form))
            for form in ({"format": "ISO8601"}, {"dayfirst": False}, {"dayfirst": True})
        ]
    # 01/02/2024 has two readings. The right one reads most cells, and jumps least between rows.
    best = min(readings, key=lambda t: (np.isnan(t).sum(), np.nansum(np.abs(np.diff(t)))))
    return np.append(best, np.nan)[codes]


def _seconds(times: pd.Series) -> np.ndarray:
    return (times - times.min()).dt.total_seconds().to_numpy(float, na_value=np.nan)


def _neighbours_are_alike(data: Dataset, order: np.ndarray, features: np.ndarray) -> bool:
    """Whether a row is nearer to the next in `order` than to one about a block further on.

    That must hold for the label and a feature, or for most features. A slow trend does not pass,
    and nor do neighbours that are in one group already.
    """
    rng, rows = np.random.RandomState(0), len(order)
    at = rng.permutation(rows - rows // 6)[:_MOST_PAIRS]
    own, near = order[at], order[at + 1]
    far = order[at + rng.randint(rows // 20, rows // 6, len(at))]
    if data.group_ids is not None:
        apart = data.group_ids[own] != data.group_ids[near]
        own, near, far = own[apart], near[apart], far[apart]
    features = features[:: 1 + len(features) // _MOST_FEATURES]
    X, X_near, X_far = (data.X[np.ix_(chosen, features)] for chosen in (own, near, far))
    alike = _is_smaller(np.abs(X - X_near), np.abs(X - X_far), _FEATURE_EVIDENCE).sum()
    y = data.y
    labels_alike = _is_smaller(y[own] != y[near], y[own] != y[far], _LABEL_EVIDENCE)
    return bool(alike and labels_alike) or alike > max(1, len(features) / 2)


def _is_smaller(near: np.ndarray, far: np.ndarray, evidence: float) -> np.ndarray:
    """A sign test for each column."""
    wins, losses = (near < far).sum(0), (near > far).sum(0)
    decided = wins + losses
    return wins - losses > np.maximum(evidence * np.sqrt(decided), _LEAST_LEAD * decided)


def _starts(times: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Where each block but the first begins, among rows in order of time.

    Rows of one time are never parted. Nor is a run of one label, if it ends near enough.
    """
    length = len(times) / BLOCKS
    new_time = 1 + np.flatnonzero(np.diff(times))
    new_label = new_time[y[new_time] != y[new_time - 1]]
    starts = []
    for even in length * np.arange(1, BLOCKS):
        near = new_label[np.abs(new_label - even) < length / 2]
        choices = near if len(near) else new_time
        starts.append(choices[np.abs(choices - even).argmin()])
    return np.unique(starts)


def _cutting_whole_classes(starts: np.ndarray, times: np.ndarray, y: np.ndarray) -> np.ndarray:
    """With more starts in any block that holds all of a class, so that it can be on both sides."""
    for label in np.unique(y):
        rows = np.flatnonzero(y == label)
        if np.ptp(starts.searchsorted(rows, side="right")) == 0:
            cuts = times.searchsorted(times[rows[len(rows) * np.arange(1, _PARTS) // _PARTS]])
            starts = np.union1d(starts, cuts[cuts > rows[0]])
    return starts
