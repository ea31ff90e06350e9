"""`fit_table`: tune one model on a whole table, and score that same procedure on held-out rows."""

import contextlib
import hashlib
import json
import os
import warnings
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

import jax
import numpy as np

from jaxnoise.core.names import format_value
from jaxnoise.core.shares import wilson
from jaxnoise.core.warning_types import FitWarning
from jaxnoise.data import Dataset, cells
from jaxnoise.data.dataset import class_index, codebook_of
from jaxnoise.data.grouping import FEWEST_GROUPS, fold_count
from jaxnoise.data.loading import Source, as_partly_checked
from jaxnoise.deploy import files
from jaxnoise.deploy.files import Cell, Coding, HeldOut, Record
from jaxnoise.deploy.model import TableModel, publish
from jaxnoise.deploy.scores import Activation, DenseScore, Link
from jaxnoise.engine import layout, splits, tuning
from jaxnoise.engine.checking import looks_random, noisy_fit, one_hot_truth
from jaxnoise.engine.coding import columns_of, true_labels
from jaxnoise.engine.corruption import Split
from jaxnoise.engine.cross_validation import (
    INNER_FOLDS,
    Folds,
    FoldShape,
    splitter,
    workload_of_folds,
)
from jaxnoise.engine.learners.base import FitSettings, Learner, Request
from jaxnoise.engine.learners.named import ModelSpec, learners_for, model_specs
from jaxnoise.engine.scoring import NO_SCORE
from jaxnoise.linear.solve import MAX_STEPS
from jaxnoise.linear.status import Status
from jaxnoise.models.architectures import Kernel, Mlp, Relabelled
from jaxnoise.models.correction import require_rates
from jaxnoise.models.likelihoods import Symmetric
from jaxnoise.models.loss import Loss
from jaxnoise.models.multiclass import CrossEntropy
from jaxnoise.models.named import CHECKED
from jaxnoise.runs.folder import OutputFolder
from jaxnoise.runs.identity import digest
from jaxnoise.spec.reading import check_keywords
from jaxnoise.spec.settings import keywords_of
from jaxnoise.spec.studies import PAPER_GRID, FitSpec, SaveOptions
from jaxnoise.studies.planning import groups_of, warn_of_leaks

OUTER_FOLDS = 5
ENOUGH_SCORED_ROWS = 2000  # an accuracy on these many has a standard error of about a point
FEWEST_ROWS = 10

# The models that can be saved as plain data, and what stands between their layers.
_ACTIVATIONS: dict[type, Activation | None] = {
    Loss: None,
    Relabelled: None,
    Kernel: "fourier",
    Mlp: "relu",
}
# The reading options that tell how a source writes its cells. Each file has its own layout.
_LASTING_OPTIONS = ("missing_values", "decimal", "encoding", "detect_codes")


@keywords_of(FitSpec, SaveOptions)
def fit_table(data: Source, **settings: Any) -> TableModel:
    """Tune one model, fit it to all of a table, and return it ready to `predict` new rows.

    Five folds choose the penalty. The held-out accuracy comes from outer folds, in each of which
    the tuning and the fit are done again. They stop early once 2,000 rows are scored, and as many
    checked rows if there is a random sample of them.

    The accuracy against such a sample has Wilson's 95% interval. Checked rows that do not look
    drawn at random give no accuracy and only replace their labels, and `logistic` then stands in
    for `checked-logistic`, as it does if every row is checked. A named set's true labels are used
    only if `clean_label` names them.

    Args:
        {settings}

    The other keywords are as in `jn.datasets.load`.
    """
    check_keywords(settings, fit_table)
    spec, saving = FitSpec(data=data, **settings), SaveOptions(**settings)
    training = Training.of(spec)
    warn_of_leaks([training.data])
    with contextlib.ExitStack() as held:
        folder = None
        if saving.out is not None:
            inputs = [data] if isinstance(data, str | os.PathLike) else []
            locked = OutputFolder.locked(saving.out, overwrite=saving.overwrite, inputs=inputs)
            folder = held.enter_context(locked)
            files.check_replaceable(folder, training.fingerprint)
        with layout.running_on(jax.local_devices()[0], "float64"):
            model = _model(training)
        if folder is not None:
            publish(model, folder)
    return model


class Tuned(NamedTuple):
    score: DenseScore
    chosen: dict[str, Any]  # the penalties, and any options of the grid
    status: Status


@dataclass(frozen=True, kw_only=True)
class Training:
    """How to get from any of a table's rows to a fitted score."""

    data: Dataset
    has_sample: bool  # whether some rows are checked, and they look drawn at random
    learner: Learner
    criterion: tuning.Criterion | None
    activation: Activation | None
    fingerprint: str

    @classmethod
    def of(cls, spec: FitSpec) -> "Training":
        """Read the data, build the model, and refuse what cannot be fitted or saved."""
        data = _with_enough_rows(as_partly_checked(spec.data, **spec.reading))
        usual = CHECKED if data.checked.any() else "logistic"
        model = _one_model(usual if spec.model is None else spec.model, spec)
        if _is_a(model, Relabelled) and not data.checked.any():
            raise ValueError(f"{CHECKED} learns from checked rows: give them in `clean_label`.")
        has_sample = data.checked.all() or (
            data.checked.any()
            and looks_random(noisy_fit(data, spec.seed), one_hot_truth(data), data.checked)
        )
        # Rows that were picked say nothing of the others, and with all checked there are no others.
        if _is_a(model, Relabelled) and (data.checked.all() or not has_sample):
            model = _one_model("logistic", spec)
        settings = FitSettings(
            alpha=spec.alpha,
            alpha_is_given=spec.alpha != PAPER_GRID,
            beta=spec.beta,
            max_steps=spec.max_steps or MAX_STEPS,
            seed=spec.seed,
            tuning=True,
        )
        with jax.enable_x64(True):  # in which the user's functions are traced
            [learner] = learners_for([model], settings, columns_of(data))
        assert learner.loss is not None
        learner.check_noise(None)
        require_rates(learner.loss, ", or use auto-logistic, which estimates them")
        # By accuracy, a penalty so strong that every probability is near ½ can win.
        is_likelihood = isinstance(learner.loss, Symmetric | CrossEntropy)
        tune_by = spec.tune_by or ("log-loss" if is_likelihood else None)
        [criterion] = tuning.criteria(tune_by, [learner])
        if criterion and criterion.oracle:
            raise ValueError(
                f"{criterion.name} is an oracle for studies. Choose another `tune_by`."
            )
        facts = data.fingerprint(), data.features, data.classes, settings, criterion
        return cls(
            data=data,
            has_sample=bool(has_sample),
            learner=learner,
            criterion=criterion,
            activation=next(a for kind, a in _ACTIVATIONS.items() if _is_a(model, kind)),
            fingerprint=hashlib.sha256(f"{facts!r} {digest(model.variants)}".encode()).hexdigest(),
        )

    @property
    def tuned_by(self) -> str | None:
        if self.criterion:
            return self.criterion.name
        # A learner with no α on its grid chooses among them itself.
        tunes_itself = np.isnan(self.learner.grid[0, 0]) and len(self.learner.settings.alpha) > 1
        return "log-loss" if tunes_itself else None

    def tuned(self, kept: np.ndarray) -> Tuned:
        """Tuned and fitted on the rows where `kept` holds: one lane, with no test rows."""
        data, learner, seed = self.data, self.learner, self.learner.settings.seed
        rng = splits.stream(seed, "inner folds")
        inner = splits.inner_folds(rng, true_labels(data), kept, INNER_FOLDS, data.group_ids)
        rows = layout.padded(len(kept))
        shape = FoldShape(
            rows=rows,
            features=len(data.features),
            held_rows=rows if data.group_ids is not None else rows // INNER_FOLDS + 1,
            lanes=1,
            precision="float64",
        )
        split_of, scaler = splitter(learner, data, shape, jax.local_devices()[0])

        def lane(held: np.ndarray) -> Split:
            train, yes = (kept & ~held)[None], np.ones(1, bool)
            seeds = splits.fit_seed(seed, 0)[None]
            split = split_of(Folds(train, held[None], trusted=yes, seeds=seeds, rough=~yes))
            checked = np.pad(train & data.checked, ((0, 0), (0, rows - len(kept))))
            return split.with_checked(checked) if data.checked.any() else split

        whole = lane(np.zeros_like(kept))
        request = Request(metrics=("layers",), lanes=1, work=workload_of_folds(data, "float64"))
        if self.criterion is None:
            outcome = learner.run(whole, request)
        else:
            folds = (lane(inner == k) for k in range(inner.max() + 1))
            outcome = tuning.tuned(learner, self.criterion, folds, whole, request)

        fit = {name: values[0, 0, 0] for name, values in outcome.items()}
        design: Any = whole.train.design
        centre, gain = scaler.in_own_units(np.asarray(design.centre)[0], np.asarray(design.gain)[0])
        layers = range(sum(name.startswith("weights_") for name in fit))
        score = DenseScore(
            centre=np.asarray(centre),
            gain=np.asarray(gain),
            weights=tuple(np.array(fit[f"weights_{k}"]) for k in layers),
            biases=tuple(np.array(fit[f"bias_{k}"]) for k in layers),
            activation=self.activation,
            link=_link(learner.loss) if learner.gives_probabilities else None,
            lam=float(fit["lam"]),
        )
        chosen = _values_at(learner, int(fit.get("point", 0)))
        if "param_alpha" in fit:  # from a learner that tunes itself
            chosen["alpha"] = float(fit["param_alpha"])
        return Tuned(score, chosen, Status(fit["status"]))


def _is_a(model: ModelSpec, kind: type) -> bool:
    return isinstance(model.variants[0], kind)


def _one_model(given: object, spec: FitSpec) -> ModelSpec:
    model, *others = model_specs(given, spec.model_grid)
    if others:
        raise ValueError("Give one `model`. A comparison can choose among several.")
    if not any(_is_a(model, kind) for kind in _ACTIVATIONS):
        raise ValueError(
            f"{model.name} predicts by code of its own, and a saved model holds only numbers. "
            "Give a loss, mlp or rbf as `model`."
        )
    return model


def _link(loss: Any) -> Link:
    """A correction's probabilities are those of the loss that it corrects."""
    return getattr(getattr(loss, "plain", loss), "family", "logistic")


def _with_enough_rows(data: Dataset) -> Dataset:
    if len(data.y) < FEWEST_ROWS:
        raise ValueError(
            f"{data.name} has {cells.count(len(data.y), 'row')} with a label. To tune a model and "
            f"score it takes {FEWEST_ROWS}."
        )
    if (groups := len(np.unique(groups_of(data)))) < FEWEST_GROUPS:
        raise ValueError(
            f"{data.name} has {cells.count(groups, 'group')}. To tune a model and score it takes "
            f"{FEWEST_GROUPS}: choose another `group`."
        )
    return data


def _model(training: Training) -> TableModel:
    data, learner, codebook = training.data, training.learner, codebook_of(training.data)
    final = training.tuned(np.ones(len(data.y), bool))
    if final.status in NO_SCORE:
        raise ValueError(f"{learner.name} cannot be fitted: {final.status.message}.")
    if final.status is not Status.CONVERGED:
        warnings.warn(f"The fit did not converge: {final.status.message}.", FitWarning, 3)
    if len(predicted := np.unique(final.score.classes(final.score(data.X)))) == 1:
        warnings.warn(
            f"The model predicts {cells.quote(data.classes[predicted[0]])} for every training row."
            + " Rank the rows by its probabilities." * learner.gives_probabilities,
            FitWarning,
            3,
        )
    held_out, notes = _held_out(training)
    reading: dict[str, Any] = dict(codebook.options)
    record = Record(
        model=learner.name,
        data=data.name,
        rows=len(data.y),
        checked=int(data.checked.sum()),
        fingerprint=training.fingerprint,
        chosen=final.chosen,
        tuned_by=training.tuned_by,
        held_out=held_out,
        notes=notes,
        label=codebook.label,
        classes=list(map(_plain, data.classes)),
        columns=_codings(data),
        column_orders=_column_orders(data),
        reading={name: reading[name] for name in _LASTING_OPTIONS if name in reading},
    )
    return TableModel(
        # Through JSON, so that a model is the same before it is saved and after it is loaded.
        record=cast(Record, json.loads(json.dumps(record, default=_plain))),
        score=final.score,
        ranges=np.stack([data.X.min(0), data.X.max(0)]),
    )


def _held_out(training: Training) -> tuple[dict[str, HeldOut], list[str]]:
    """Accuracies by nested cross-validation, and notes on them. A long table needs fewer folds."""
    data, count = training.data, fold_count(training.data, OUTER_FOLDS)
    rng = splits.stream(training.learner.settings.seed, "folds", 0)
    assigned = splits.stratified_folds(rng, data.y, count, data.group_ids)
    truth = class_index(replace(data, y=true_labels(data)))
    labels = {"given": (class_index(data), np.ones(len(data.y), bool))}
    notes = list(data.leaks)
    if training.has_sample:
        labels["checked"] = truth, data.checked
    elif data.checked.any():
        notes.append(
            f"The {data.checked.sum():,} checked rows do not look drawn at random, so their labels "
            "are only replaced, and they give no score. An audit can draw a random sample."
        )
    predicted, scored = np.zeros(len(data.y), int), np.zeros(len(data.y), bool)
    for held in (assigned == k for k in range(count)):
        fit = training.tuned(~held)
        if fit.status in NO_SCORE:
            return {}, [
                *notes,
                f"There is no held-out score, since in a fold {fit.status.message}.",
            ]
        predicted[held] = fit.score.classes(fit.score(data.X[held]))
        scored |= held
        if all((scored & known).sum() >= ENOUGH_SCORED_ROWS for _, known in labels.values()):
            break
    scores = {
        name: HeldOut(
            accuracy=float(np.mean((predicted == index)[scored & known])),
            rows=int((scored & known).sum()),
        )
        for name, (index, known) in labels.items()
    }
    if sample := scores.get("checked"):
        sample["interval"] = list(wilson(sample["accuracy"] * sample["rows"], sample["rows"]))
    return scores, notes


def _values_at(learner: Learner, point: int) -> dict[str, Any]:
    """The penalties and the options at a point of the grid."""
    named = learner.named_values
    return {
        axis.removeprefix("model_"): format_value(named[axis][int(v)]) if axis in named else v
        for axis, v in zip(learner.axes, learner.grid[point].tolist(), strict=True)
        if not np.isnan(v)
    }


def _plain(value: object) -> Cell:
    value = cells.plain(value)
    return value if isinstance(value, Cell) else str(value)


def _codings(data: Dataset) -> list[Coding]:
    """Each column has a fill, even if training dropped incomplete rows: a prediction drops none."""
    codings, first = [], 0
    for column in codebook_of(data).columns:
        features, first = data.X[:, first : first + column.width], first + column.width
        fill = column.usual_value(column.decoded(features)) if column.fill is None else column.fill
        levels = list(map(_plain, column.levels))
        codings.append(
            Coding(
                name=column.name,
                levels=levels,
                exact=column.exact,
                fill=_plain(fill),
                unit=column.unit,
            )
        )
    return codings


def _column_orders(data: Dataset) -> list[list[str]]:
    """Where the source gave no names: its columns with the labels and without, in order."""
    codebook = codebook_of(data)
    if data.frame is None:
        return [[column.name for column in codebook.columns]]
    names = list(map(str, data.frame.columns))
    made_up = [f"x{j + 1}" for j in range(len(names))], list(map(str, range(len(names))))
    unlabelled = [name for name in names if name not in (codebook.label, codebook.clean_label)]
    return [names, unlabelled] if names in made_up else []
