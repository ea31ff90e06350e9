"""What an estimator of the transition matrix gives."""

from typing import NamedTuple

from jax import Array

LEVEL = 0.9  # of the intervals


class Estimate(NamedTuple):
    """Each is (K, K), of P(observed j | true i). Of two classes, -1 comes first."""

    transition: Array  # no further from the identity than the evidence supports
    low: Array
    high: Array
