"""The models for many classes under five noises and none, on five sets, beside cleanlab.

The method is that of `sims.league`, with a pool of 1,200 rows. Four repeats draw 300 of its first
900, and one takes them all. On letter, that leaves 12 and 46 rows a class.

Further results, in points over `logistic` at 300 and at 1,200 rows:

- Given the same true matrix, `unbiased-logistic` gains at most half of what `forward-logistic`
  does, on the mean of the noises.
- Under pair flips and the class map, `auto-logistic` gains about 8 and 13, and cleanlab 4 and 6.
  `flip-logistic` does as well as `auto-logistic`.
- Under uniform and instance noise, `gce` and `sce` gain 4 to 6. On clean labels they are level with
  `logistic` on the mean of the sets.
- No model gains a point under boundary noise, and `auto-logistic` loses 4.0 on letter at 1,200
  rows.
"""

from pathlib import Path
from typing import Any

import numpy as np

import jaxnoise as jn
from sims.common import main
from sims.league import League, draw_saved, fixed, hold, near_boundary


def class_map(X: np.ndarray, y: np.ndarray) -> Any:
    """Every other class loses 45% of its labels to the next."""
    same = np.eye(y.max() + 1)
    moved = 0.45 * (np.arange(len(same)) % 2 == 0)[:, None]
    return jn.noise.Transition((1 - moved) * same + moved * np.roll(same, 1, axis=1))


MANY_CLASSES = League(
    "league-many-classes",
    sets=("digits", "satimage", "segmentation", "pendigits", "letter"),
    models=(
        *("logistic", "squared", "sigmoid", "gce", "sce", "nce-rce", "agce"),
        *("flip-logistic", "auto-logistic", "forward-logistic", "unbiased-logistic"),
    ),
    noises={
        "none": fixed("none"),
        "uniform": fixed("uniform:p=0.4"),
        "pair-flip": fixed("pair-flip:p=0.3"),
        "class map": class_map,
        "instance": fixed("instance:p=0.3"),
        "boundary": near_boundary("laplace"),
    },
    repeats={300: 4, 1200: 1},
    pool=1200,
    pools=1,
    features=0,
    reach=16,
)


def redraw(out: Path) -> None:
    draw_saved(MANY_CLASSES, out)


def run(out: Path, quick: bool) -> None:
    hold(MANY_CLASSES._replace(sets=["iris"]) if quick else MANY_CLASSES, out, quick)


if __name__ == "__main__":
    main(run)
