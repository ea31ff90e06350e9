"""The asymmetric grid's time for one row of one step, against what the machine allows.

A step needs, for each row, one exp, one log, two products with the table (scores
and gradient), and for the curvature one more and one with the table's pair products. The floor
prices those at the best float32 rates measured here with every core busy. The grid finds the
curvature at only some steps, so a second floor charges for just those.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import jaxnoise as jn
from benchmarks.timing import best_of
from benchmarks.workloads import ASYMMETRIC
from jaxnoise.linear.steps import ContinuingTrustRegion

CORES = os.cpu_count() or 1
ROUNDS = 200
RENEWAL_PERIOD = ContinuingTrustRegion.PERIOD


def seconds_each(step: Callable[[Any], Any], start: np.ndarray, count: int) -> float:
    """Seconds for each of `count` operations in `step`."""
    loop = jax.jit(lambda x: jax.lax.fori_loop(0, ROUNDS, lambda _, x: step(x), x))
    with ThreadPoolExecutor(CORES) as pool:

        def everywhere() -> None:
            list(pool.map(lambda _: loop(start).block_until_ready(), range(CORES)))

        everywhere()
        return best_of(everywhere, 1) / (CORES * ROUNDS * count)


def main() -> None:
    mixing = np.random.default_rng(0).dirichlet(np.ones(512), 512).astype(np.float32)
    rows = mixing[:32] + 1
    flop = seconds_each(lambda x: x @ mixing, mixing, 2 * 512**3)
    exp = seconds_each(lambda x: jnp.exp(-x), rows, rows.size)
    log = seconds_each(lambda x: jnp.log(x + 2), rows, rows.size)
    print(f"{1e-9 / flop:.0f} GFLOP/s, exp {exp * 1e9:.2f} ns, log {log * 1e9:.2f} ns")
    for name in ("pima", "wine-red"):
        data = jn.datasets.load(name, group=False)
        count, width = len(data.y), len(data.features) + 1

        def run(data: Any = data) -> Any:
            return jn.compare(
                data, models=ASYMMETRIC, protocol="best-of-grid", penalize_intercept=True
            )

        steps = run().steps.sum()
        ours = best_of(run) / (steps * count)
        gradient = 4 * width * flop + exp + log
        curvature = width * (width + 3) * flop
        print(f"{name}: {ours * 1e9:.1f} ns")
        for kind, share in (
            ("every step", 1),
            (f"one step in {RENEWAL_PERIOD}", 1 / RENEWAL_PERIOD),
        ):
            floor = gradient + share * curvature
            print(f"  curvature at {kind}: floor {floor * 1e9:.2f} ns, ratio {ours / floor:.1f}")


if __name__ == "__main__":
    main()
