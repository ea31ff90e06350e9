"""A table of mixed columns, and a model of it."""

import numpy as np
import pandas as pd

import jaxnoise as jn

FEATURES = ["age", "income", "city", "member"]


def customers(rows=200, seed=0):
    """`y` has two classes, `grade` three, and `ring` a round boundary."""
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, rows))
    city, member = rng.choice(["Köln", "Lyon", "Oslo"], rows), rng.choice(["no", "yes"], rows)
    score = 2 * a - b + (city == "Lyon") - (member == "yes") + rng.logistic(size=rows) / 2
    return pd.DataFrame(
        {
            "age": (40 + 10 * a).round(2),
            "income": (3000 + 500 * b).round(2),
            "city": city,
            "member": member,
            "y": np.where(score > 0, "stay", "leave"),
            "grade": np.array(["a", "b", "c"])[np.digitize(score, [-1, 1])],
            "ring": np.where(a * a + b * b > 1.4, "out", "in"),
        }
    )


TRAIN, NEW = customers(), customers(300, seed=1)


def fitted(label="y", table=TRAIN, **settings):
    return jn.fit_table(table[[*FEATURES, label]], label=label, **settings)
