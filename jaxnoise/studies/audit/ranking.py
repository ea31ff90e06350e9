"""`audit`: which labels deserve a second look, and what kind of noise they seem to carry."""

import hashlib
import warnings
from collections.abc import Hashable, Sequence
from functools import partial
from os import PathLike
from typing import Any, Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from jaxnoise.core.keywords import check_switches, whole
from jaxnoise.core.names import unknown
from jaxnoise.data import Dataset, ReadOptions, as_dataset, check_keywords, require_two_classes
from jaxnoise.data.dataset import class_index
from jaxnoise.data.probabilities import Predicted, with_probabilities
from jaxnoise.engine import splits
from jaxnoise.engine.sampler import labels_of
from jaxnoise.engine.scaling import standardised
from jaxnoise.runs.fit_warning import FitWarning
from jaxnoise.studies.audit import accounts as audit_accounts
from jaxnoise.studies.audit import answer
from jaxnoise.studies.audit import files as audit_files
from jaxnoise.studies.audit import report as audit_report
from jaxnoise.studies.audit.accounts import ACCOUNTS, ALWAYS_FITTED
from jaxnoise.studies.audit.doubt import Opinion, own_opinion, sole_opinion
from jaxnoise.studies.audit.findings import findings
from jaxnoise.studies.audit.fits import Fitter
from jaxnoise.studies.planning import groups_of, ready_for_folds, warn_of_leaks


def audit(
    data: Any,
    *,
    label: str | int | None = None,
    positive: Hashable = None,
    group: ArrayLike | None = None,
    probabilities: ArrayLike | pd.DataFrame | None = None,
    accounts: str | Sequence[str] | None = None,
    folds: int = 5,
    repeats: int = 3,
    seed: int = 0,
    out: str | PathLike[str] | None = None,
    overwrite: bool = False,
    **read_options: Unpack[ReadOptions],
) -> pd.DataFrame:
    """Estimate how many labels are wrong, and rank the rows by out-of-fold doubt about theirs.

    Doubt is a reason to look, never a finding: a correct label on an unusual row earns it too.

    Args:
        data: a name, a path, a DataFrame with `label`, or a pair (X, y) with any labels.
        label: the column that holds the labels.
        positive: the label to count as +1: the side that `lam` stretches and that `pos` flips.
        group: a column, or an array, that tells which rows belong together, such as a patient's
            id. No row is then judged by a fit that saw its group. By default the groups are found
            from repeated ids, copies of rows and neighbours in time. False splits row by row.
        probabilities: any model's out-of-fold probabilities, in place of the audit's own models:
            an array or a DataFrame, (rows, classes), or names of the data's columns. Columns that
            are named after the classes may come in any order, and others in the labels' sorted
            order. With two classes, the positive one's column is enough. No feature is then read,
            no account is fitted, and `data` may be the labels alone.
        accounts: the accounts of the noise to compare beside `none` and `class-conditional`, such
            as `boundary-laplace` or `asym-boundary-probit`; by default all. Doubt is the same.
            More than two classes have only those two.
        folds, repeats: of the stratified cross-validation.
        seed: fixes the folds.
        out: a folder for results.csv, accounts.csv, report.txt and audit.json.
        overwrite: replace other results that `out` holds.

    The other keywords are as in `jn.datasets.load`.

    Returns:
        The rows, most doubtful first, under the data's own index: `row` (counting data rows from
        0), `label`, `doubt` (0 to 1), the data's columns, and `suggested`, the likeliest label.
        A column of the data that bears one of the first three names gains the suffix `_input`.
        Beside one called `suggested`, ours is `suggested_label`.

        `attrs` holds plain values. `conclusion` is the finding in words, and `answer` is "noise",
        "no sign" or "cannot tell". `wrong` has the `estimate` of the count of wrong labels, with
        its `low` and `high`. `suspects` counts the rows worth checking, from the top. `transition`
        is the chance of each label, a column, for each true class, a row, in the order of
        `classes`. The rest are `flips`, `by_class`, `rare_classes`, `bent`, `accounts`, `caveat`,
        `disagreement`, `dropped_rows`, `positive`, `negative`, `label_columns`, `descriptions`
        and `settings`.
    """
    if "clean_label" in read_options:
        raise ValueError("An audit takes no `clean_label`. Leave such a column out with `drop=`.")
    check_keywords(read_options, audit)
    check_switches(overwrite=overwrite)
    chosen, folds = _chosen(accounts), whole("`folds`", folds, 2)
    repeats, seed = whole("`repeats`", repeats, 1), whole("`seed`", seed, 0)
    settings: dict[str, object]
    if probabilities is None:
        dataset = as_dataset(data, label=label, positive=positive, group=group, **read_options)
        if accounts is None and dataset.class_count:
            chosen = list(ALWAYS_FITTED)
        for name in chosen:
            if name not in ALWAYS_FITTED:
                require_two_classes(dataset, f"The account {name}")
        dataset = ready_for_folds(dataset, folds)
        warn_of_leaks([dataset])
        run = partial(_own_audit, dataset, chosen, folds, repeats, seed)
        settings = {"accounts": chosen, "folds": folds, "repeats": repeats, "seed": seed}
    else:
        if accounts is not None and len(accounts):
            raise ValueError("With probabilities the audit fits no model, and so no accounts.")
        given = with_probabilities(data, probabilities, label, positive, group, read_options)
        dataset, run = given.data, partial(_audit_of_probabilities, given)
        settings = {"probabilities": hashlib.sha256(given.chances.tobytes()).hexdigest()}
    identity = settings | {"fingerprint": dataset.fingerprint()}

    def compute() -> pd.DataFrame:
        table = run()
        table.attrs["settings"] = identity
        return table

    table = compute() if out is None else audit_files.keep(compute, out, identity, data, overwrite)
    if dropped := audit_report.dropped(table.attrs):
        warnings.warn(dropped, stacklevel=2)
    if failures := audit_report.failures(table.attrs["accounts"]):
        warnings.warn(failures, FitWarning, stacklevel=2)
    return table


def _chosen(accounts: str | Sequence[str] | None) -> list[str]:
    given = ACCOUNTS if accounts is None else [accounts] if isinstance(accounts, str) else accounts
    names = [str(name).strip().lower().replace("_", "-") for name in given]
    for name in names:
        if name not in (*ACCOUNTS, "boundary-logistic"):  # that one is "none"
            raise unknown("account", name, ACCOUNTS)
    return [name for name in ACCOUNTS if name in (*ALWAYS_FITTED, *names)]


def _own_audit(
    data: Dataset, accounts: list[str], folds: int, repeats: int, seed: int
) -> pd.DataFrame:
    X, y, groups = standardised(data.X, ~data.binary), data.y, groups_of(data)
    streams = (splits.stream(seed, "audit folds", repeat) for repeat in range(repeats))
    assigned = np.array([splits.stratified_folds(rng, y, folds, data.group_ids) for rng in streams])
    fitted = audit_accounts.cross_validate(accounts, Fitter(X, y, labels_of(data), folds), assigned)
    straight, landmarks = fitted["class-conditional"].chances, splits.stream(seed, "landmarks")
    opinion = own_opinion(X, class_index(data), groups, straight, landmarks)
    caveat = answer.CAVEAT_AMONG_CLASSES if data.class_count else answer.CAVEAT
    return _table(data, X, opinion, fitted, caveat)


def _audit_of_probabilities(given: Predicted) -> pd.DataFrame:
    data = given.data
    opinion = sole_opinion(given.chances, class_index(data))
    return _table(data, data.X[:, :0], opinion, {}, answer.CAVEAT_OF_PROBABILITIES, given.columns)


def _table(
    data: Dataset,
    X: np.ndarray,
    opinion: Opinion,
    fitted: dict[str, audit_accounts.Account],
    caveat: str,
    probability_columns: Sequence[int] = (),
) -> pd.DataFrame:
    table, found = findings(data, X, opinion, probability_columns)
    records, bins = audit_accounts.ranked(fitted, groups_of(data)), []
    if not data.class_count:
        scores = opinion.support[:, 1] - opinion.support[:, 0]
        if fitted and not opinion.bent:
            scores = fitted[records[0]["account"]].scores.mean(0)
        bins = audit_accounts.disagreement(fitted, scores, data.y)
    given = np.arange(0 if data.frame is None else len(data.frame))
    attrs = {
        "command": "audit",
        "accounts": records,
        "conclusion": "",
        "caveat": caveat,
        "disagreement": bins,
        "dropped_rows": np.setdiff1d(given, data.rows).tolist(),
        "positive": None if data.class_count else str(data.positive),
        "negative": None if data.class_count else str(data.negative),
        "descriptions": [data.describe()],
        "settings": {},
    } | found
    sentences = [answer.answer(attrs), *([answer.of_accounts(attrs)] if records else [])]
    table.attrs = attrs | {"conclusion": " ".join(sentences)}
    return table
