"""From an opinion of each row to the ranking, and to the plain values that go with it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from jaxnoise.data import Dataset
from jaxnoise.data.dataset import class_index
from jaxnoise.data.files.table import Table
from jaxnoise.studies.audit.doubt import Opinion
from jaxnoise.studies.audit.files import unused
from jaxnoise.studies.audit.report import FIRST_COLUMNS, Records
from jaxnoise.studies.audit.wrong import Wrong, count_wrong
from jaxnoise.studies.planning import groups_of

TOP_SHARE, FEWEST_TOP = 0.025, 10  # the most doubtful rows, whose classes are counted
OVER_REPRESENTED = 2.5  # times its share of the rows


def findings(
    data: Dataset, X: np.ndarray, opinion: Opinion, probability_columns: Sequence[int] = ()
) -> tuple[pd.DataFrame, dict[str, object]]:
    """The ranking, and its share of the `attrs`. X is standardised."""
    y, suggested = class_index(data), opinion.support.argmax(1)
    doubts = 1 - opinion.support[np.arange(len(y)), y]
    order, names = np.argsort(-doubts, kind="stable"), list(map(str, data.classes))
    wrong = count_wrong(opinion.support, X, y, groups_of(data))
    if wrong.answer == "noise":
        # The estimate leaves out classes that the model cannot find, but the ranking holds them.
        counted = ~np.isin([y[order], suggested[order]], wrong.unrecognised).any(0)
        wrong = wrong._replace(suspects=int(np.flatnonzero(counted)[wrong.suspects - 1]) + 1)
    by_class = _by_class(y[order], suggested[order], wrong, names)
    table = _ranking(data, order, doubts, suggested)

    spent = list(probability_columns)
    if data.frame is not None and data._codebook:
        tidy = Table(data.name, data.frame).names
        spent += [j for j, name in enumerate(tidy) if name == data._codebook.label]
    flips = [
        {"label": names[label], "suggested": names[true], "rows": round(rows)}
        for (true, label), rows in np.ndenumerate(wrong.flips)
        if rows > 0.5
    ]
    return table, {
        "answer": wrong.answer,
        "wrong": {"estimate": wrong.estimate, "low": wrong.low, "high": wrong.high},
        "suspects": wrong.suspects,
        "classes": names,
        "transition": wrong.transition.tolist(),
        "flips": sorted(flips, key=lambda flip: -flip["rows"]),
        "by_class": by_class,
        "rare_classes": _rare(by_class, wrong),
        "bent": opinion.bent or wrong.gathered,
        "label_columns": [str(table.columns[3 + j]) for j in spent],
    }


def _by_class(y: np.ndarray, suggested: np.ndarray, wrong: Wrong, names: list[str]) -> Records:
    """`y` and `suggested` are in order of doubt."""
    top, records = max(FEWEST_TOP, round(TOP_SHARE * len(y))), []
    for k, name in enumerate(names):
        others = suggested[(y == k) & (suggested != k)]
        records.append(
            {
                "label": name,
                "rows": int((y == k).sum()),
                "disagree": len(others),
                "suspects": int((y[: wrong.suspects] == k).sum()),
                "most_doubtful": int((y[:top] == k).sum()),
                "suggested": names[np.bincount(others).argmax()] if len(others) else None,
                "recognised": k not in wrong.unrecognised,
            }
        )
    return records


def _rare(by_class: Records, wrong: Wrong) -> list[str]:
    """Small classes that fill the top of the ranking, where no flips were found to explain it."""
    rows, top = (np.array([one[key] for one in by_class]) for key in ("rows", "most_doubtful"))
    unexplained = [wrong.answer == "cannot tell" or not one["recognised"] for one in by_class]
    crowding = top / top.sum() > OVER_REPRESENTED * rows / rows.sum()
    rare = crowding & (rows < rows.max() / 2) & unexplained
    if 2 * top[rare].sum() <= top.sum():
        return []
    return [one["label"] for one, is_rare in zip(by_class, rare, strict=True) if is_rare]


def _ranking(
    data: Dataset, order: np.ndarray, doubts: np.ndarray, suggested: np.ndarray
) -> pd.DataFrame:
    rows, labels = data.rows[order], pd.Series(list(data.classes)).array
    first = {"row": rows, "label": labels.take(class_index(data)[order]), "doubt": doubts[order]}
    theirs = pd.DataFrame(index=rows) if data.frame is None else data.frame.iloc[rows]
    names = list(theirs.columns)
    # A column of the user's called `suggested` keeps its name, and ours gives way.
    ours = "suggested"
    while ours in names:
        ours += "_label"
    last = pd.DataFrame({ours: labels.take(suggested[order])})
    theirs.columns = pd.Index(
        [
            unused(name, [*FIRST_COLUMNS, *names]) if name in FIRST_COLUMNS else name
            for name in names
        ],
        tupleize_cols=False,
    )
    # Joined by position, since an index may repeat itself.
    joined = pd.concat([pd.DataFrame(first), theirs.reset_index(drop=True), last], axis=1)
    return joined.set_axis(theirs.index)
