"""The sets that scikit-learn ships, each as a table with its label last."""

import importlib.util
from pathlib import Path

import numpy as np
import pandas as pd

_WDBC_MEASURES = (
    "radius,texture,perimeter,area,smoothness,compactness,concavity,concave points,symmetry,"
    "fractal dimension"
)


def wdbc() -> pd.DataFrame:
    X, y = _rows("breast_cancer.csv", skip=1)
    forms = ("mean {}", "{} error", "worst {}")
    names = [form.format(measure) for form in forms for measure in _WDBC_MEASURES.split(",")]
    return pd.DataFrame(X, columns=names).assign(diagnosis=np.array(["M", "B"])[y])


def digits() -> pd.DataFrame:
    X, y = _rows("digits.csv.gz", skip=0)
    names = [f"pixel_{row}_{column}" for row in range(8) for column in range(8)]
    return pd.DataFrame(X, columns=names).assign(digit=y)


def iris() -> pd.DataFrame:
    X, y = _rows("iris.csv", skip=1)
    names = [f"{part} {side} (cm)" for part in ("sepal", "petal") for side in ("length", "width")]
    species = np.array(["setosa", "versicolor", "virginica"])
    return pd.DataFrame(X, columns=names).assign(species=species[y])


EMBEDDED = {"wdbc": wdbc, "digits": digits, "iris": iris}


def _rows(file: str, skip: int) -> tuple[np.ndarray, np.ndarray]:
    """Read from scikit-learn's file where possible: importing it takes a second."""
    spec = importlib.util.find_spec("sklearn")
    path = Path(spec.origin if spec and spec.origin else "").parent / "datasets" / "data" / file
    if path.is_file():
        values = np.loadtxt(path, delimiter=",", skiprows=skip)
        return values[:, :-1], values[:, -1].astype(int)
    from sklearn import datasets

    return getattr(datasets, f"load_{file.partition('.')[0]}")(return_X_y=True)
