"""From each row's support to the ranking, and to the plain values that go with it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from jaxnoise.core.names import unused
from jaxnoise.data import Dataset
from jaxnoise.data.dataset import class_index
from jaxnoise.data.files.table import Table
from jaxnoise.studies.audit import checked as checked_rows
from jaxnoise.studies.audit.checked import NO_INTERVAL, Checks
from jaxnoise.studies.audit.doubt import Support
from jaxnoise.studies.audit.flips import Flips
from jaxnoise.studies.audit.report import FIRST_COLUMNS, Records

TOP_SHARE, FEWEST_TOP = 0.025, 10  # the most doubtful rows, whose classes are counted
OVER_REPRESENTED = 2.5  # times its share of the rows


def findings(
    data: Dataset,
    support: Support,
    flips: Flips,
    *,
    checks: Checks | None,
    predicted: np.ndarray,
    to_check: np.ndarray | None,
    probability_columns: Sequence[int] = (),
) -> tuple[pd.DataFrame, dict[str, object]]:
    """The ranking, and its share of the `attrs`.

    `predicted` is each row's class by the model whose accuracy the `checks` measure, and
    `to_check` the positions of a sample.
    """
    y, names = class_index(data), list(map(str, data.classes))
    final = support.by_class if checks is None else checks.support(support.by_class)
    suggested, doubts = final.argmax(1), 1 - final[np.arange(len(y)), y]
    is_checked = np.zeros(len(y), bool) if checks is None else checks.is_checked
    order = np.lexsort((~is_checked, -doubts))  # a label that is known to be wrong comes first

    found, suspects = _claims_without_checks(flips, names), flips.suspects
    if checks is not None:
        found |= checked_rows.claims(checks, y, predicted, names, flips.low)
        suspects = int((doubts > 0.5).sum()) if checks.is_random else checks.wrong(y) + suspects
    elif flips.answer == "noise":
        # The count leaves out classes that the model cannot find, but the ranking holds them.
        counted = ~np.isin([y[order], suggested[order]], flips.unrecognised).any(0)
        suspects = int(np.flatnonzero(counted)[suspects - 1]) + 1
    by_class = _by_class(y[order], suggested[order], suspects, flips.unrecognised, names)

    marks = {} if to_check is None else {"to_check": np.isin(order, to_check)}
    marks |= {} if checks is None else {"checked": is_checked[order]}
    table = _ranking(data, order, doubts, suggested, marks)
    label_columns = list(probability_columns)
    if data.frame is not None and data._codebook:
        tidy = Table(data.name, data.frame).names
        label_columns += [j for j, name in enumerate(tidy) if name == data._codebook.label]
    return table, {
        "answer": found["answer"],
        "wrong": found["wrong"],
        "suspects": suspects,
        "classes": names,
        "transition": found["transition"],
        "flips": found["flips"],
        "by_class": by_class,
        "rare_classes": [] if checks else _rare(by_class, flips),
        "bent": support.is_nonlinear or flips.is_gathered,
        "label_columns": [str(table.columns[len(FIRST_COLUMNS) + j]) for j in label_columns],
        "accuracy": found["accuracy"],
        "checked": found["checked"],
        "sample": None if to_check is None else checked_rows.sample_record(len(to_check), len(y)),
    }


def _claims_without_checks(flips: Flips, names: list[str]) -> dict[str, object]:
    pairs = sorted(np.ndenumerate(flips.counts), key=lambda pair: -pair[1])
    return {
        "answer": flips.answer,
        "wrong": {"estimate": flips.estimate or None, "low": flips.low, "high": None},
        "transition": flips.transition.tolist(),
        "flips": [
            {"label": names[label], "suggested": names[true], "rows": round(rows)}
            for (true, label), rows in pairs
            if rows > 0.5
        ],
        "accuracy": dict(NO_INTERVAL),
        "checked": None,
    }


def _by_class(
    y: np.ndarray, suggested: np.ndarray, suspects: int, unrecognised: list[int], names: list[str]
) -> Records:
    """`y` and `suggested` are in order of doubt."""
    top, records = max(FEWEST_TOP, round(TOP_SHARE * len(y))), []
    for k, name in enumerate(names):
        others = suggested[(y == k) & (suggested != k)]
        records.append(
            {
                "label": name,
                "rows": int((y == k).sum()),
                "disagree": len(others),
                "suspects": int((y[:suspects] == k).sum()),
                "most_doubtful": int((y[:top] == k).sum()),
                "suggested": names[np.bincount(others).argmax()] if len(others) else None,
                "recognised": k not in unrecognised,
            }
        )
    return records


def _rare(by_class: Records, flips: Flips) -> list[str]:
    """Small classes that fill the top of the ranking, where no flips were found to explain it."""
    rows, top = (np.array([one[key] for one in by_class]) for key in ("rows", "most_doubtful"))
    unexplained = [flips.answer == "cannot tell" or not one["recognised"] for one in by_class]
    crowding = top / top.sum() > OVER_REPRESENTED * rows / rows.sum()
    rare = crowding & (rows < rows.max() / 2) & unexplained
    if 2 * top[rare].sum() <= top.sum():
        return []
    return [one["label"] for one, is_rare in zip(by_class, rare, strict=True) if is_rare]


def _ranking(
    data: Dataset,
    order: np.ndarray,
    doubts: np.ndarray,
    suggested: np.ndarray,
    marks: dict[str, np.ndarray],
) -> pd.DataFrame:
    rows, labels = data.rows[order], pd.Series(list(data.classes)).array
    first = {"row": rows, "label": labels.take(class_index(data)[order]), "doubt": doubts[order]}
    theirs = pd.DataFrame(index=rows) if data.frame is None else data.frame.iloc[rows]
    names = list(theirs.columns)
    # A column of the user's called `suggested` keeps its name, and ours gives way.
    ours = "suggested"
    while ours in names:
        ours += "_label"
    last = pd.DataFrame({ours: labels.take(suggested[order]), **marks})
    reserved = [*FIRST_COLUMNS, *marks]
    theirs.columns = pd.Index(
        [unused(name, [*reserved, *names]) if name in reserved else name for name in names],
        tupleize_cols=False,
    )
    # Joined by position, since an index may repeat itself.
    joined = pd.concat([pd.DataFrame(first), theirs.reset_index(drop=True), last], axis=1)
    return joined.set_axis(theirs.index)
