"""Accounts of how labels went wrong, each a likelihood that is scored on held-out rows."""

import math
from typing import Any, NamedTuple

import numpy as np

from jaxnoise import models
from jaxnoise._padding import PaddedRows, pointwise
from jaxnoise.linear.result import Fit

# Each account, and the model that is its likelihood. Symmetric logistic boundary noise is absent,
# because its likelihood is that of "none".
ACCOUNTS = {
    "none": "logistic",
    "class-conditional": "flip-logistic",
    "boundary-probit": "probit",
    "boundary-gaussian": "gaussian",
    "boundary-laplace": "laplace",
    "asym-boundary-logistic": "asym-logistic",
    "asym-boundary-probit": "asym-probit",
    "asym-boundary-gaussian": "asym-gaussian",
    "asym-boundary-laplace": "asym-laplace",
}
ALPHAS = tuple(2.0**k for k in range(-6, 15))
FIRST_ALPHA = 4.0
MAX_BINS = 12
# A prior this strong holds λ at 1, so that a symmetric model runs its relative's compiled code.
PINNING_BETA = 1e12
# A gap counts if it passes both: near-equal likelihoods have misleadingly small standard errors.
STANDARD_ERRORS, LEAST_TOTAL_GAP = 2.0, 4.0


class Account(NamedTuple):
    """One account's out-of-fold results. Arrays have shape (repeats, rows)."""

    scores: np.ndarray
    log_likelihood: np.ndarray  # of the observed label
    alpha: float
    params: dict[str, float]  # fitted to all the rows
    failed: int  # fits that did not converge


def standardised(X: np.ndarray, binary: np.ndarray) -> np.ndarray:
    """Z-scores of the continuous columns. No label plays a part, so all the rows may."""
    X = X / np.where(binary, 1, np.maximum(np.abs(X).max(0), np.finfo(float).tiny))
    spread = X.std(0)
    return np.where(binary, X, (X - X.mean(0)) / np.where(spread > 1e-15, spread, np.inf))


def cross_validate(name: str, X: np.ndarray, y: np.ndarray, assigned: np.ndarray) -> Account:
    """Fit the named model without each fold of `assigned`, (repeats, rows), and score it there.

    α is doubled or halved for as long as the first repeat's held-out likelihood improves.
    """
    pinned = f"asym-{name}" in ACCOUNTS.values()
    model = models.get(f"asym-{name}" if pinned else name)
    rows = PaddedRows(X, y)

    def fit(train: np.ndarray, alpha: float) -> Fit:
        return rows.fit(model, train, alpha=alpha, beta=PINNING_BETA if pinned else 1.0)

    def held_out(folds: np.ndarray, alpha: float) -> tuple[np.ndarray, np.ndarray, int]:
        scores, logs, failed = np.empty(len(y)), np.empty(len(y)), 0
        for fold in range(folds.max() + 1):
            held = folds == fold
            fitted = fit(~held, alpha)
            everywhere = X @ fitted.coef + fitted.intercept
            scores[held] = everywhere[held]
            logs[held] = -pointwise(model, "loss", fitted.params, everywhere, y)[held]
            failed += not fitted.converged
        return scores, logs, failed

    alpha, first = FIRST_ALPHA, held_out(assigned[0], FIRST_ALPHA)
    for factor in (2.0, 0.5):
        while alpha * factor in ALPHAS:
            trial = held_out(assigned[0], alpha * factor)
            if not trial[1].sum() > first[1].sum():
                break
            alpha, first = alpha * factor, trial
        if alpha != FIRST_ALPHA:
            break
    scores, logs, failed = zip(
        first, *(held_out(folds, alpha) for folds in assigned[1:]), strict=True
    )
    whole = fit(np.ones(len(y)), alpha)
    params = {} if pinned else {key: float(value) for key, value in whole.params.items()}
    return Account(
        np.array(scores), np.array(logs), alpha, params, sum(failed) + (not whole.converged)
    )


def ranked(accounts: dict[str, Account], groups: np.ndarray) -> list[dict[str, Any]]:
    """A record for each account, best first. Differences from the best are paired by row.

    Their standard error takes the groups, not the rows, as independent.
    """
    by_row = {name: account.log_likelihood.mean(0) for name, account in accounts.items()}
    order = sorted(by_row, key=lambda name: -np.nan_to_num(by_row[name].mean(), nan=-np.inf))
    records = []
    for name in order:
        account, gap = accounts[name], by_row[name] - by_row[order[0]]
        totals = np.bincount(groups, gap - gap.mean())
        error = float(totals.std(ddof=1)) * math.sqrt(len(totals)) / len(gap)
        least = max(STANDARD_ERRORS * error, LEAST_TOTAL_GAP / len(gap))
        records.append(
            {
                "account": name,
                "model": ACCOUNTS[name],
                "log_likelihood": float(by_row[name].mean()),
                "difference": float(gap.mean()),
                "standard_error": error,
                "told_apart": bool(-gap.mean() > least),
                **{key: account.params.get(key) for key in ("pos", "neg", "lam")},
                "alpha": account.alpha,
                "failed": int(account.failed),
            }
        )
    return records


def disagreement(accounts: dict[str, Account], best: str, y: np.ndarray) -> list[dict[str, Any]]:
    """In bins of the best account's score: how many labels oppose its sign, and how many should.

    Distance is the mean out-of-fold score, in standard deviations. No bin crosses the boundary.
    """
    scores = accounts[best].scores.mean(0)
    distance = scores / (scores.std() or 1)
    opposed = (scores >= 0) != (y > 0)
    expected = {}
    for name, account in accounts.items():
        own_label = np.exp(account.log_likelihood).mean(0)
        expected[name] = np.where(opposed, own_label, 1 - own_label)
    order, size = np.argsort(scores), max(20, len(y) / MAX_BINS)
    sides = [side for side in np.split(order, [(scores < 0).sum()]) if len(side)]
    return [
        {
            "distance": float(distance[rows].mean()),
            "rows": len(rows),
            "observed": float(opposed[rows].mean()),
            "expected": {name: float(chance[rows].mean()) for name, chance in expected.items()},
        }
        for side in sides
        for rows in np.array_split(side, max(1, round(len(side) / size)))
    ]
