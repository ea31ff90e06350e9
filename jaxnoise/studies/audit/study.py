"""`audit`: how many labels are wrong, which deserve a second look, and what noise they carry."""

import hashlib
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from jaxnoise.core.warning_types import FitWarning
from jaxnoise.data import Dataset, check_keywords
from jaxnoise.data.dataset import class_index
from jaxnoise.data.grouping import fold_count
from jaxnoise.data.loading import as_partly_checked
from jaxnoise.data.probabilities import Predicted, with_probabilities
from jaxnoise.data.sheet import sheet_path, with_checked_rows, without_clean_labels
from jaxnoise.engine import splits
from jaxnoise.engine.coding import labels_of, true_labels
from jaxnoise.engine.scaling import standardised
from jaxnoise.spec.settings import keywords_of
from jaxnoise.spec.studies import AuditSpec
from jaxnoise.studies.audit import answer, files, noise_models, report
from jaxnoise.studies.audit.checked import Checks, draw_sample
from jaxnoise.studies.audit.doubt import Support, own_support, supplied_support
from jaxnoise.studies.audit.findings import findings
from jaxnoise.studies.audit.fits import Fitter
from jaxnoise.studies.audit.flips import Flips, count_flips
from jaxnoise.studies.audit.noise_models import CrossValidated
from jaxnoise.studies.planning import groups_of, ready_for_folds, warn_of_leaks


@keywords_of(AuditSpec)
def audit(data: Any, **settings: Any) -> pd.DataFrame:
    """Count the wrong labels, and rank the rows by out-of-fold doubt about theirs.

    The labels alone give at most a lower limit. For a count with an interval, draw rows with
    `sample`, have someone check them, and give the answers as `clean_label`. Doubt is a reason to
    look, never a finding: a correct label on an unusual row earns it too.

    A random sample gives Wilson's 95% intervals, with the finite-population correction for counts.
    The accuracy is that of out-of-fold logistic regression on the given labels, or of your own
    `probabilities`. A checked row has a doubt of 1 or 0, and any other row has the chance that its
    label is wrong, as the sample teaches it. A named set's true labels are used only if
    `clean_label` names them.

    Each row of `probabilities` must sum to 1, give or take rounding to two decimals. A class that
    labels no row may have a named column too. If another order of the columns fits the labels
    clearly better, unnamed columns are refused, and named ones earn a warning.

    Args:
        {settings}

    The other keywords are as in `jn.datasets.load`.

    Returns:
        The rows, most doubtful first, under the data's own index: `row` (counting data rows from
        0), `label`, `doubt` (0 to 1), the data's columns, and `suggested`, the likeliest label.
        `sample` adds the boolean column `to_check`, and `clean_label` adds `checked`. A column of
        the data that bears one of these names gains the suffix `_input`, but beside one called
        `suggested`, ours is `suggested_label`.

    The table's `attrs` hold plain values.

    Attributes:
        conclusion, caveat: the finding and its limits, in words.
        answer: "noise", "no sign" or "cannot tell". With a random sample it is "noise" if a checked
            label was wrong, and otherwise "no sign".
        wrong: the `estimate`, `low` and `high` of the count of wrong labels. Without a random
            sample `high` is None, and `estimate` counts only random flips or is None. If the
            checked rows are not random, `low` adds the wrong labels found to the limit of the rest.
        accuracy: the same three for the model's accuracy on true labels. Each is None without a
            random sample.
        suspects: how many rows are worth checking, from the top.
        flips: for each pair of classes, the `label`, the `suggested` class and an estimate of the
            `rows`, largest first. A random sample adds `low` and `high`.
        transition, classes: the chance of each label, a column, for each true class, a row, in the
            order of `classes`. It is the identity where no flips show.
        checked: None, or the number of checked `rows`, how many were `wrong`, and `is_random`.
        sample: None, or its number of `rows`, and the widest `margin` that it can give a share.
        by_class: each class's rows, disagreements and suspects.
        rare_classes: small classes that fill the top of the ranking with no flips to explain it.
        bent: whether a straight boundary seems not to fit.
        accounts: the noise models, best first. Each has its mean held-out `log_likelihood`, and
            the `difference` from the best with its `standard_error`. `told_apart` is a rule of
            thumb: the difference passes two standard errors, and 4 in total over the rows. `pos`,
            `neg` and `lam` are fitted to all the rows, at the penalty `alpha`. `failed` counts the
            fits that did not converge.
        dropped_rows: the rows that are not ranked, such as those without a label.
        disagreement: with two classes, the bins that `jn.plot.audit` draws.
        positive, negative, label_columns, descriptions, settings: what was read, and how.
    """
    check_keywords(settings, audit)
    return Audit.of(AuditSpec(data=data, **settings)).run()


class _Evidence(NamedTuple):
    """What the labels show without any check."""

    support: Support
    flips: Flips
    fitted: dict[str, CrossValidated]


@dataclass(frozen=True, kw_only=True)
class Audit:
    """An audit whose data is read and whose settings are checked."""

    spec: AuditSpec
    data: Dataset  # with no true labels but those of the checked rows
    supplied: Predicted | None
    noise_models: list[str]
    to_check: np.ndarray | None  # the sample's positions in `data`

    @classmethod
    def of(cls, spec: AuditSpec) -> Self:
        data, supplied = _read(spec)
        names = []
        if supplied is None:
            names = noise_models.chosen_models(spec.accounts, labels_of(data))
            data = ready_for_folds(data, spec.folds)
            warn_of_leaks([data], stacklevel=4)
        to_check = None if spec.sample is None else draw_sample(data, spec.sample, spec.seed)
        return cls(spec=spec, data=data, supplied=supplied, noise_models=names, to_check=to_check)

    def run(self) -> pd.DataFrame:
        spec, identity = self.spec, self._identity()
        if spec.out is None:
            table = self._table(identity)
        else:
            table = files.keep(
                lambda: self._table(identity),
                spec.out,
                data=self.data,
                to_check=self.to_check,
                settings=identity,
                sources=[spec.data, sheet_path(spec.clean_label)],
                overwrite=spec.overwrite,
            )
        if dropped := report.dropped(table.attrs):
            warnings.warn(dropped, stacklevel=3)
        if failures := report.failures(table.attrs["accounts"]):
            warnings.warn(failures, FitWarning, stacklevel=3)
        return table

    def _identity(self) -> dict[str, object]:
        """What tells this audit from another in a folder."""
        spec, data = self.spec, {"fingerprint": without_clean_labels(self.data).fingerprint()}
        if self.supplied is not None:
            digest = hashlib.sha256(self.supplied.chances.tobytes()).hexdigest()
            return {"probabilities": digest, **data}
        rounds = {"folds": spec.folds, "repeats": spec.repeats, "seed": spec.seed}
        return {"accounts": self.noise_models, **rounds, **data}

    def _evidence(self, data: Dataset) -> _Evidence:
        if self.supplied is None:
            return _by_own_models(data, self.noise_models, self.spec)
        return _by_supplied_model(data, self.supplied.chances)

    def _table(self, identity: dict[str, object]) -> pd.DataFrame:
        spec, data, supplied = self.spec, self.data, self.supplied
        relabelled, evidence, checks = data, self._evidence(data), None
        if data.clean_y is not None:
            checks = Checks.of(data, evidence.support, spec.seed)
            if not checks.is_random:  # a random sample stays out of the fits, to measure them
                relabelled = replace(data, y=true_labels(data))
                evidence = self._evidence(relabelled)
        if supplied is None:
            probabilities = evidence.fitted["none"].probabilities
            has_boundary_noise = len(self.noise_models) > len(noise_models.ALWAYS_FITTED)
            caveat = answer.CAVEAT if has_boundary_noise else answer.CAVEAT_OF_TWO_MODELS
        else:
            probabilities, caveat = supplied.chances, answer.CAVEAT_OF_PROBABILITIES

        table, found = findings(
            data,
            evidence.support,
            evidence.flips,
            checks=checks,
            predicted=probabilities.argmax(1),
            to_check=self.to_check,
            probability_columns=() if supplied is None else supplied.columns,
        )
        records = noise_models.compared(evidence.fitted, groups_of(data))
        source_rows = np.arange(0 if data.frame is None else len(data.frame))
        sides = labels_of(data).sides
        attrs = {
            "command": "audit",
            "accounts": records,
            "conclusion": "",
            "caveat": caveat,
            "disagreement": _disagreement(relabelled, evidence, records),
            "dropped_rows": np.setdiff1d(source_rows, data.rows).tolist(),
            "positive": sides.get("positive"),
            "negative": sides.get("negative"),
            "descriptions": [data.describe()],
            "settings": identity,
        } | found
        sentences = [answer.answer(attrs), *([answer.of_noise_models(attrs)] if records else [])]
        table.attrs = attrs | {"conclusion": " ".join(sentences)}
        return table


def flips_shown(data: Dataset) -> tuple[Support, Flips]:
    """The flips that one round of an audit finds, with no ranking and no other noise model."""
    spec = AuditSpec(data=data, repeats=1)
    evidence = _by_own_models(data, ["class-conditional"], spec)
    return evidence.support, evidence.flips


def _read(spec: AuditSpec) -> tuple[Dataset, Predicted | None]:
    source, clean = spec.data, spec.clean_label
    options: Any = dict(spec.read_options)
    columns: dict[str, Any] = {"label": spec.label, "positive": spec.positive, "group": spec.group}
    if spec.probabilities is None:
        return as_partly_checked(source, **columns, clean_label=clean, **options), None
    supplied = with_probabilities(source, spec.probabilities, **columns, options=options)
    return with_checked_rows(supplied.data, clean), supplied


def _by_own_models(data: Dataset, names: list[str], spec: AuditSpec) -> _Evidence:
    X, y, groups = standardised(data.X, ~data.binary), class_index(data), groups_of(data)
    streams = (splits.stream(spec.seed, "audit folds", repeat) for repeat in range(spec.repeats))
    count = fold_count(data, spec.folds)
    folds = [splits.stratified_folds(rng, data.y, count, data.group_ids) for rng in streams]
    fitter = Fitter(X=X, y=data.y, classes=labels_of(data), folds=count)
    fitted = noise_models.cross_validate(names, fitter, np.array(folds))
    straight = fitted["class-conditional"].probabilities
    support = own_support(X, y, groups, straight, splits.stream(spec.seed, "landmarks"))
    return _Evidence(support, count_flips(support, X, y, groups), fitted)


def _by_supplied_model(data: Dataset, probabilities: np.ndarray) -> _Evidence:
    y = class_index(data)
    support = supplied_support(probabilities, y)
    return _Evidence(support, count_flips(support, data.X[:, :0], y, groups_of(data)), {})


def _disagreement(
    data: Dataset, evidence: _Evidence, records: Sequence[noise_models.NoiseModelRecord]
) -> list[dict[str, object]]:
    """The figure's bins, along the best noise model's score if its straight boundary fits."""
    support, _, fitted = evidence
    logits = support.by_class.T
    if fitted and not support.is_nonlinear:
        logits = fitted[records[0]["account"]].logits.mean(0)
    return [
        one_bin
        for scores in labels_of(data).boundary_scores(logits)
        for one_bin in noise_models.disagreement(fitted, scores, data.y)
    ]
