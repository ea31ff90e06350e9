"""Figures 2 to 10 of Petety et al.: 0-1 risk over (b1, c) for Theorem 2's cases and Example 3.

The proof compares these plots for four labellings, at weights (0.25, 0.33, 0.39, 0.03) and rates
(0.12, 0.23). Only Case 2 fails at those rates, and its step from 0.03 to 0 is easy to miss on a 3-D
plot. The plots also fix x2's coefficient at 1, which reaches only 9 of the 14 linear classifiers on
the square.

`breaking_rate` is the mean of the two rates at which robustness is first lost, with the two kept in
the paper's proportion. Every population but Case 4 has one below ½.
"""

from pathlib import Path

import jax
import numpy as np
import pandas as pd

import jaxnoise as jn
from sims.common import main, save_figure, save_table

NOISE = jn.noise.AsyIn([0.12, 0.23])
# Each population's figures in the paper, and the (b1, c) that it names as a minimiser.
PAPER = {
    "case-1": ("2-3", -4, 4),
    "case-2": ("4-5", 4, -4),
    "case-3": ("6-7", 4, -4),
    "case-4": ("8-9", 0, -3.9),
    "example-3": ("10", 3, -3),
}


def run(out: Path, quick: bool) -> None:
    grid = np.linspace(-5, 5, 21 if quick else 401)
    rows = []
    for name, (figures, b1, c) in PAPER.items():
        verdict = jn.robustness(name, NOISE)
        with jax.enable_x64(True):
            clean, noisy = (jn.risk_surface(name, grid, grid, noise=n) for n in (None, NOISE))
            theirs = [float(jn.risk(name, [b1, 1], c, noise=n)) for n in (None, NOISE)]
        figure = jn.plot.surface(grid, grid, clean, noisy, verdict=verdict, fixed={"b2": 1})
        save_figure(figure, out / f"attribute-surfaces-{name}.png", all_colours=True)
        rows.append(
            {
                "population": name,
                "paper_figures": figures,
                "paper_robust": True,
                "robust": verdict.robust,
                "clean_optimum": verdict.clean_optimum,
                "noisy_optimum": verdict.noisy_optimum,
                "excess_max": verdict.excess_max,
                "breaking_rate": jn.breaking_rate(name, NOISE),
                "paper_b1": b1,
                "paper_c": c,
                "paper_classifier_clean_risk": theirs[0],
                "paper_classifier_noisy_risk": theirs[1],
            }
        )
    save_table(pd.DataFrame(rows), out / "attribute-surfaces.csv")


if __name__ == "__main__":
    main(run)
