"""Any learner, on features that are first replaced by their expected clean values."""

import dataclasses
from dataclasses import dataclass

from jax import Array

from jaxnoise.core.design import OwnTable
from jaxnoise.core.pytree import delegated, replace
from jaxnoise.core.rows import Rows
from jaxnoise.core.types import PyTree
from jaxnoise.engine.corruption import Split, Test
from jaxnoise.engine.lanes import Shared, lanewise
from jaxnoise.engine.learners.base import Learner, Outcome, Request
from jaxnoise.noise.base import Noise
from jaxnoise.noise.columns import Columns
from jaxnoise.noise.denoise import CleanMoments, check_gains, check_undoable
from jaxnoise.noise.distribution import FeatureErrors


@lanewise
def _moments(train: Rows, errors: FeatureErrors, one_hot: Array) -> CleanMoments:
    return CleanMoments.of(train.X, train.weights, errors, one_hot)


@lanewise
def _denoised(moments: CleanMoments, rows: Rows, errors: FeatureErrors, one_hot: Array) -> OwnTable:
    return OwnTable.of(moments.denoised(rows.X, errors, one_hot))


@dataclass(frozen=True, kw_only=True, eq=False)
class DenoisedLearner(Learner):
    """Noisy test rows are denoised at their own rate, by what the training rows suggest."""

    inner: Learner
    columns: Columns

    axes, grid, program, warm_starts = delegated("inner", "axes", "grid", "program", "warm_starts")
    width, tolerates_float32 = delegated("inner", "width", "tolerates_float32")

    def __post_init__(self) -> None:
        """A copy with other settings, such as fewer penalties, passes them on."""
        vars(self)["inner"] = dataclasses.replace(self.inner, settings=self.settings)

    @property
    def denoises(self) -> bool:
        return True

    @property
    def code(self) -> PyTree:
        return {"denoised": self.inner.code}

    def check_noise(self, noise: Noise | None) -> None:
        if noise is None:
            raise ValueError(
                f"{self.name} needs the noise of the features. Use it in a sweep, or give "
                "NoiseClassifier the noise."
            )
        check_undoable(self.name, noise)

    def run(self, split: Split, request: Request) -> Outcome:
        if not split.errors.are_any:
            return self.inner.run(split, request)
        one_hot = Shared(self.columns.one_hot_pairs)
        for errors in (split.errors, *(test.errors for test in split.tests)):
            check_gains(self.name, errors, self.columns.names)
        moments = _moments(split.train, split.errors, one_hot)

        def denoised(rows: Rows, errors: FeatureErrors) -> Rows:
            if not errors.are_any:
                return rows
            return replace(rows, design=_denoised(moments, rows, errors, one_hot))

        tests = tuple(Test(denoised(*test)) for test in split.tests)
        split = split._replace(
            train=denoised(split.train, split.errors), tests=tests, errors=FeatureErrors()
        )
        return self.inner.run(split, request)
