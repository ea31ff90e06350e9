"""Which rows a network trains on, and in what order. No draw depends on a table's padding."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike


class BatchOrder(NamedTuple):
    """The order of the training rows. Each epoch rotates it at random, and then permutes it.

    Each epoch's order is uniformly random, and so are the rows that meet in a batch. Sorting new
    draws for each epoch would take a quarter of the training's time on a CPU.
    """

    order: Array  # the rows' positions, and then padding
    size: Array  # how many are not padding
    permutation: Array  # of that many
    key: Array

    @staticmethod
    def of(key: Array, trains: Array) -> "BatchOrder":
        for_permutation, for_rotations = jax.random.split(key)
        order = jnp.nonzero(trains, size=len(trains))[0].astype(jnp.int32)
        size, places = jnp.sum(trains, dtype=jnp.int32), jnp.arange(len(trains), dtype=jnp.int32)
        draws = jax.random.uniform(for_permutation, trains.shape, jnp.float32)
        _, permutation = jax.lax.sort_key_val(jnp.where(places < size, draws, 2), places)
        return BatchOrder(order=order, size=size, permutation=permutation, key=for_rotations)

    def shuffled(self, epoch: ArrayLike) -> "BatchOrder":
        turn = jax.random.randint(jax.random.fold_in(self.key, epoch), (), 0, self.size, jnp.int32)
        return self._replace(order=self.order[(self.permutation + turn) % self.size])

    def batch(self, number: Array, batch_size: int) -> tuple[Array, Array]:
        """The positions of its rows, and which of them are real: the last batch may be short."""
        size = min(batch_size, len(self.order))
        places = number * size + jnp.arange(size)
        return self.order.at[places].get(mode="clip"), places < self.size


def held_out(key: Array, among: Array, share: ArrayLike, groups: Array | None) -> Array:
    """A random share of these rows, rounded up to whole groups. One group always stays."""
    groups = jnp.cumsum(among) if groups is None else groups
    keys = jax.vmap(jax.random.fold_in, (None, 0))(key, groups)
    draws = jnp.where(
        among, jax.vmap(lambda key: jax.random.uniform(key, (), jnp.float32))(keys), 2
    )
    ranked, count = jnp.sort(draws), jnp.sum(among)
    last_held = ranked[jnp.ceil(share * count).astype(count.dtype) - 1]
    return (draws <= last_held) & (draws < ranked[count - 1])
