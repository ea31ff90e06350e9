"""Memory over many sweeps, each with a new lambda.

    python -m benchmarks.new_functions [ALIKE [DIFFERENT]]

Lambdas that compute the same share one program. Each that differs compiles its own, and pushes out
the oldest.
"""

import os
import sys
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import psutil

import jaxnoise as jn
from benchmarks.timing import NO_CACHE


def loss_times(factor: float) -> Callable[[Any], Any]:
    return lambda margin: factor * (1 - margin) ** 2


def main(count: int = 1000, different: int = 100) -> None:
    os.environ.update(NO_CACHE)  # or a second run would load these programs, and compile none
    warnings.simplefilter("ignore")
    X = np.random.default_rng(0).normal(size=(60, 2))
    for kind, factors in (
        ("alike", [1.0] * count),
        ("different", [2.0 + k for k in range(different)]),
    ):
        for done, factor in enumerate(factors, 1):
            jn.sweep((X, X[:, 0] > 0), models=loss_times(factor), rates=0.2, repeats=2)
            if done % max(1, len(factors) // 5) == 0:
                megabytes = psutil.Process().memory_info().rss / 1e6
                print(f"{done} {kind}: {megabytes:.0f} MB", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
