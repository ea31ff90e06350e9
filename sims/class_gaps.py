"""A second look at each cell of Du and Cai's Table 3 that is further than 0.01 from ours.

Each is refitted with the classes swapped, and an SVM's with scikit-learn's `LinearSVC` too. λ
stretches only the positive side, so the choice of positive class changes a penalised fit. That
explains all three cells, which are on vertebral: with NO positive in place of AB, they are within
0.002 of the paper. The tables keep AB.

Five more cells are between 0.005 and 0.01 away, for no known reason: `hinge` on ionosphere,
transfusion and wine-white, `squared-hinge` on wine-red, and `asym-gaussian` on sonar.
"""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

import jaxnoise as jn
from sims.class_tables import FAR, PAPER, PARTS, REPEATS, compare_all, table_3
from sims.common import main, save_table

ALPHAS = tuple(2.0**k for k in range(-5, 16, 2))
SVM_LOSSES = {"hinge": "hinge", "squared-hinge": "squared_hinge"}
TOLERANCES: dict[str, dict[str, Any]] = {"default": {}, "tight": {"tol": 1e-7, "max_iter": 100_000}}


def swapped(name: str, model: str, **options: Any) -> dict[str, Any]:
    """The cell with the other class positive. The paper does not say which it chose."""
    data = jn.datasets.load(name)
    fits = jn.compare(
        data,
        positive=data.negative,
        models=model,
        protocol="best-of-grid",
        penalize_intercept=True,
        group=False,  # as in the paper
        **options,
    )
    accuracy = fits["accuracy"].mean()
    return {
        "positive": data.positive,
        "swapped_positive": data.negative,
        "swapped": accuracy,
        "swapped_gap": accuracy - PAPER[name, model],
        "swapped_failed": fits["failed"].sum(),
    }


def liblinear(name: str, model: str, alphas: Sequence[float], repeats: int) -> dict[str, float]:
    """`LinearSVC`'s best of the grid on our folds. At its default limits it may stop early."""
    scores = {}
    for tolerance, limits in TOLERANCES.items():
        grid = {str(a): LinearSVC(C=1 / a, loss=SVM_LOSSES[model], **limits) for a in alphas}
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            fits = jn.compare(
                name, models=grid, protocol="best-of-grid", repeats=repeats, group=False
            )
        scores[f"linearsvc_{tolerance}"] = fits.groupby("repeat")["accuracy"].max().mean()
    return scores


def look_into(cells: pd.DataFrame) -> pd.DataFrame:
    rows, repeats = [], REPEATS["best-of-grid"]
    for cell in cells[cells["gap"].abs() > FAR].to_dict("records"):
        name, model = cell["data"], cell["model"]
        cell |= swapped(name, model, repeats=repeats, out=PARTS / "swapped" / name / model)
        rows.append(cell | (liblinear(name, model, ALPHAS, repeats) if model in SVM_LOSSES else {}))
    return pd.DataFrame(rows)


def run(out: Path, quick: bool) -> None:
    if quick:
        cell = ("pima", "squared-hinge")
        table = pd.DataFrame([swapped(*cell, repeats=1) | liblinear(*cell, [1], 1)])
    else:
        table = look_into(table_3(compare_all("best-of-grid")))
    save_table(table, out / "class-gaps.csv", decimals=4)


if __name__ == "__main__":
    main(run)
