"""Logistic regression on the soft labels that a few checked rows suggest for all the others."""

import dataclasses
import functools
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
from jax import Array

from jaxnoise.core.columns import PENALTIES
from jaxnoise.core.pytree import replace
from jaxnoise.core.rows import Rows
from jaxnoise.core.types import PyTree
from jaxnoise.engine import checking
from jaxnoise.engine.corruption import Split
from jaxnoise.engine.cross_validation import labels_by_lane
from jaxnoise.engine.lanes import lanewise, unmarked
from jaxnoise.engine.learners.base import Outcome, Request
from jaxnoise.engine.learners.linear import LinearLearner


@lanewise
def _soft_labels(rows: Rows, chances: Array) -> tuple[Array, Array]:
    soft = rows.softened(chances)
    return soft.labels, soft.label_weights


@dataclass(frozen=True, kw_only=True, eq=False)
class CheckedLearner(LinearLearner):
    """The learner of `checked-logistic`.

    Unless α is given and not tuned, it chooses one: its `param_alpha`.
    """

    def run(self, split: Split, request: Request) -> Outcome:
        chances, alphas = self._relabelled(split, request)
        labels, weights = _soft_labels(split.train, chances)
        split = split._replace(train=replace(split.train, labels=labels, label_weights=weights))
        if not self._choices:
            return super().run(split, request)
        choices = np.array(self._choices)
        ratios = np.maximum(choices, np.finfo(float).tiny) / alphas[:, None]
        nearest = np.abs(np.log(ratios)).argmin(1)
        outcome = self._on_choices.run(
            split, request._replace(chosen=np.resize(nearest, len(chances)))
        )
        shape = outcome["status"].shape
        return outcome | {"param_alpha": np.broadcast_to(choices[nearest, None, None], shape)}

    def _relabelled(self, split: Split, request: Request) -> tuple[np.ndarray, np.ndarray]:
        """The chances of the true classes, (lanes, K, rows), and each wanted lane's α."""
        assert split.checks is not None
        checked, one_hot = split.checks.rows, self.classes.one_hot
        truth = np.broadcast_to(unmarked(split.truth), checked.shape)
        chances = np.array([one_hot(y) for (y,) in labels_by_lane(split.train)], split.train.dtype)
        given, alphas = replace(split.train, labels=split.checks.given), []
        for lane, fit in enumerate(checking.noisy_fits(given, request.work, request.lanes)):
            # A study draws its samples at random, so they need no test.
            found = checking.true_probabilities(
                fit, one_hot(truth[lane, fit.present]), checked[lane, fit.present]
            )
            chances[lane][:, fit.present] = found
            alphas.append(fit.alpha_for(soft_labels=checked[lane, fit.present].any()))
        return chances, np.array(alphas)

    @property
    def _choices(self) -> tuple[float, ...]:
        """The values of α that it chooses from, or none if it fits each one that it is given."""
        if not self.settings.alpha_is_given:
            return *checking.ALPHAS, checking.ALPHAS[-1] * checking.SOFT_ALPHA
        return self.settings.alpha if self.settings.tuning else ()

    @functools.cached_property
    def _on_choices(self) -> LinearLearner:
        return LinearLearner(
            name=self.name,
            settings=dataclasses.replace(self.settings, alpha=self._choices, tuning=True),
            classes=self.classes,
            loss=self.loss,
            optimizer=self.optimizer,
        )

    @functools.cached_property
    def grid(self) -> np.ndarray:
        return np.full((1, len(PENALTIES)), np.nan) if self._choices else super().grid

    @property
    def code(self) -> PyTree:
        return super().code, self._choices if self.settings.alpha_is_given else ()

    @property
    def program(self) -> Hashable:
        return super().program, "soft labels"

    @property
    def takes_several_rates(self) -> bool:
        return False
