"""The order of the batches, and the rows that early stopping holds out."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jaxnoise as jn
from jaxnoise.networks.order import BatchOrder, held_out
from tests import reference
from tests.reference_networks import apply, init, logistic, plain_loop

X, Y = (array[:100] for array in reference.cancer())


def epochs_orders(key, trains, epochs):
    def shuffle(order, epoch):
        order = order.shuffled(epoch)
        return order, order.order[: trains.sum()]

    return np.asarray(jax.lax.scan(shuffle, BatchOrder.of(key, trains), jnp.arange(epochs))[1])


def test_rows_meet_in_batches_as_they_do_under_independent_shuffles():
    trains = np.arange(400) % 5 > 0
    orders = epochs_orders(jax.random.key(0), trains, 200)
    assert (np.sort(orders) == np.flatnonzero(trains)).all()
    assert (epochs_orders(jax.random.key(0), np.pad(trains, (0, 9)), 200) == orders).all()
    batch = np.argsort(orders) // 32
    meetings = (batch[:, :, None] == batch[:, None, :]).sum(0)[np.triu_indices(320, 1)]
    chance = 31 / 319
    assert meetings.var() == pytest.approx(200 * chance * (1 - chance), rel=0.1)


def test_early_stopping_holds_out_whole_groups_and_never_all():
    among, groups = np.arange(100) >= 10, 1000 + np.arange(100) % 20
    hold = jax.jit(lambda groups: held_out(jax.random.key(0), among, 0.2, groups))
    held = np.asarray(hold(groups))
    assert not set(groups[held]) & set(groups[among & ~held])
    assert 18 <= held[among].sum() == held.sum() < 23
    assert (hold(None).sum(), hold(0 * groups).sum()) == (18, 0)


@pytest.mark.slow
def test_batched_fits_equal_a_plain_optax_loop(x64):
    keys, rates = jax.random.split(jax.random.key(0), 2), np.array([0.01, 0.05])

    def one(key, rate):
        model = jn.models.network(init, apply, epochs=3, learning_rate=rate)
        return jn.train(key, model, X, Y, alpha=2.0)

    trained = jax.vmap(one)(keys, rates)
    assert trained.converged.all()
    assert trained.steps.tolist() == [12, 12]
    for lane, (key, rate) in enumerate(zip(keys, rates, strict=True)):
        orders = epochs_orders(jax.random.split(key, 3)[1], np.ones(100, bool), 3)
        batches = [at for order in orders for at in np.split(order, [32, 64, 96])]
        weights = plain_loop(logistic, X, Y, 1, optax.adam(rate), batches, 2.0)
        np.testing.assert_allclose(
            trained.decision_function(X)[lane], apply(weights, X)[:, 0], 1e-8
        )
