"""Models and noises are arguments of `jit`, which tells them apart by their structures."""

import itertools

import jax
import numpy as np

import jaxnoise as jn
from jaxnoise.core.pytree import pytree


def test_two_kinds_of_model_never_have_one_structure():
    named = [jn.models.get(name) for name in jn.models.NAMES]
    for one, other in itertools.combinations(named, 2):
        if type(one) is not type(other):
            assert jax.tree.structure(one) != jax.tree.structure(other), (one, other)


def test_jit_never_answers_for_one_class_with_anothers_code():
    """A mix-up needs two hashes to nearly agree, so it takes many classes to show."""
    classes = [
        pytree(type("Scaled", (), {"__annotations__": {"value": float}, "factor": factor}))
        for factor in range(100)
    ]
    scaled = jax.jit(lambda node: node.value * node.factor)
    np.testing.assert_array_equal([scaled(cls(1.0)) for cls in classes], range(100))
