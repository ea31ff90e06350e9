"""Every linear classifier on the cube {-1, +1}ⁿ, for small n."""

import functools
import itertools
from typing import NamedTuple

import numpy as np
from jax import Array

MAX_FEATURES = 5
# Whole coefficients up to 5 give every linear classifier on 5 features (Muroga).
_LARGEST = 5


class Classifiers(NamedTuple):
    theta: np.ndarray  # (count, n + 1): whole (coef, intercept), simplest first; no score is 0
    positive: np.ndarray  # (count, 2ⁿ): 1 at the corners that each calls +1, else 0


def corners(features: int) -> np.ndarray:
    """The cube's corners in the order of counting, with -1 for a 0 bit."""
    return np.array(list(itertools.product((-1.0, 1.0), repeat=features))).reshape(2**features, -1)


def corner_index(points: Array | np.ndarray) -> Array | np.ndarray:
    return (points > 0) @ 2 ** np.arange(points.shape[-1])[::-1]


def can_list(features: int, fit_intercept: bool) -> bool:
    return features + fit_intercept <= MAX_FEATURES + 1


@functools.cache
def classifiers(features: int, fit_intercept: bool = True) -> Classifiers:
    """One classifier for each way in which a hyperplane splits the corners."""
    if fit_intercept:
        theta = _with_intercept(features)
    else:
        # It is odd in x, so it is set by the face x_n = +1, where its last term is an intercept.
        face = _with_intercept(features - 1) if features > 1 else np.array([[-1.0], [1.0]])
        theta = np.pad(face, ((0, 0), (0, 1)))
    return Classifiers(theta, _positive(theta).astype(float))


def _with_intercept(features: int) -> np.ndarray:
    """List those with sorted, non-negative coefficients, then permute and mirror the features."""
    sorted_coefs = itertools.combinations_with_replacement(range(_LARGEST + 1), features)
    # An odd total keeps every score odd, and so off the boundary.
    seeds = [(*w, b) for w in sorted_coefs for b in range(-sum(w) - 1, sum(w) + 2, 2)]
    theta = _distinct(np.array(seeds, float))
    orders = [(*order, features) for order in itertools.permutations(range(features))]
    theta = _distinct(theta[:, orders].reshape(-1, features + 1))
    mirrors = np.pad(-corners(features), ((0, 0), (0, 1)), constant_values=1)
    return _distinct((theta[:, None] * mirrors).reshape(-1, features + 1)) + 0.0


def _positive(theta: np.ndarray) -> np.ndarray:
    return theta[:, :-1] @ corners(theta.shape[1] - 1).T > -theta[:, -1:]


def _distinct(theta: np.ndarray) -> np.ndarray:
    theta = theta[np.argsort(np.abs(theta).sum(1), kind="stable")]
    positive = _positive(theta)
    codes = np.packbits(positive, axis=1)
    codes = np.pad(codes, ((0, 0), (0, 4 - codes.shape[1]))).view(np.uint32)
    return theta[np.sort(np.unique(codes, return_index=True)[1])]
