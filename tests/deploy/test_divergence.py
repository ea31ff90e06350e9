"""A network that trains on every fold and diverges on the whole table, which no input ensures."""

import numpy as np
import pytest

import jaxnoise as jn
from jaxnoise.engine.learners.network import NetworkLearner
from tests.deploy.customers import fitted


@pytest.mark.slow
def test_other_layers_stand_in_if_the_best_fail_on_the_whole_table(monkeypatch):
    run_network, failed = NetworkLearner.run, []

    def first_choice_diverges(self, split, request):
        outcome = run_network(self, split, request)
        if request.chosen is not None:
            failed.append(len(failed) % 2 == 0)
            if failed[-1]:
                outcome["status"] = np.full_like(outcome["status"], jn.Status.DIVERGED)
        return outcome

    monkeypatch.setattr(NetworkLearner, "run", first_choice_diverges)
    found = fitted(model="mlp:epochs=30", alpha=1, model_grid={"hidden": [4, 8]})
    assert failed[:2] == [True, False]
    assert len(found.score.weights[0]) == int(found.record["chosen"]["hidden"])
