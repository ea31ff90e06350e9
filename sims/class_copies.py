"""What Du and Cai's comparison becomes when the copies of a row stay on one side of each fold.

The paper splits row by row, so a model may be tested on rows that it was trained on. This runs the
paper's protocol both ways, on those of its sets that have copies.
"""

from pathlib import Path
from typing import Any

import pandas as pd

import jaxnoise as jn
from sims import class_tables
from sims.common import main, mean, save_table
from sims.published import MODELS

PROTOCOL = "best-of-grid"


def together(name: str, **options: Any) -> pd.DataFrame:
    return jn.compare(name, protocol=PROTOCOL, penalize_intercept=True, **options)


def side_by_side(by_rows: pd.DataFrame, by_groups: pd.DataFrame) -> pd.DataFrame:
    """A row for each set and model: its accuracy under each split, and its gain on logistic."""
    columns = {}
    for split, fits in (("by_rows", by_rows), ("together", by_groups)):
        accuracy = fits.groupby(["data", "model"], sort=False)["accuracy"].agg(mean)
        columns[split] = accuracy
        columns[f"gain_{split}"] = accuracy.sub(
            accuracy.xs("logistic", level="model"), level="data"
        )
    return pd.DataFrame(columns).reset_index()


def run(out: Path, quick: bool) -> None:
    if quick:
        trial: dict[str, Any] = {"models": "logistic", "repeats": 2}
        by_rows = together("transfusion", group=False, **trial)
        by_groups = together("transfusion", **trial)
    else:
        names = [name for name in class_tables.SETS if jn.datasets.load(name).group_ids is not None]
        study: dict[str, Any] = {"models": MODELS, "repeats": class_tables.REPEATS[PROTOCOL]}
        by_rows = pd.concat(class_tables.compare(name, PROTOCOL) for name in names)
        by_groups = pd.concat(
            together(name, out=class_tables.PARTS / "together" / name, **study) for name in names
        )
    table = side_by_side(by_rows, by_groups)
    save_table(table, out / "class-copies.csv", decimals=4)
    print(table.groupby("model", sort=False).mean(numeric_only=True).round(4))


if __name__ == "__main__":
    main(run)
