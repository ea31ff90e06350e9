"""Any linear model as a scikit-learn classifier."""

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse, sparray, spmatrix
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_array, check_X_y
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from jaxnoise import models
from jaxnoise.core.checks import check_range
from jaxnoise.core.keywords import check_switches
from jaxnoise.core.labels import Labels
from jaxnoise.core.names import unknown
from jaxnoise.core.pytree import replace
from jaxnoise.data.cells import quote
from jaxnoise.data.limits import MAX_CLASSES
from jaxnoise.data.scale import refuse_codes
from jaxnoise.data.strays import doubtful
from jaxnoise.estimator.denoising import Denoiser, column_names, levels_of, one_hot_coded
from jaxnoise.estimator.relabelling import CheckedRows, checked_codes, relabelled_fit
from jaxnoise.linear.on_host import padded_fit, pointwise
from jaxnoise.linear.status import Status
from jaxnoise.migrations.released import upgraded_classifier
from jaxnoise.models.architectures import Relabelled, as_architecture
from jaxnoise.models.correction import Stated, source_of
from jaxnoise.models.loss import Loss
from jaxnoise.models.named import without_denoising
from jaxnoise.noise.combined import NoiseLike

if TYPE_CHECKING:
    from optax import GradientTransformation

Features: TypeAlias = ArrayLike | sparray | spmatrix


def _relabels(model: Any) -> bool:
    return isinstance(as_architecture(model), Relabelled)


def _loss_of(model: Any) -> Loss:
    described = as_architecture(model)
    return described.loss if isinstance(described, Relabelled) else models.get(model)


def _has_probability(classifier: "NoiseClassifier") -> bool:
    try:
        model = getattr(classifier, "model_", None) or _loss_of(classifier.model)
    except ValueError:
        return False  # `fit` says what is wrong with the model
    return model.gives_probabilities


def _serves_many(model: Any) -> bool:
    try:
        found = _loss_of(model)
    except ValueError:
        return False
    return found.classes.count > 2 or found.serves(Labels.of(3))


class NoiseClassifier(ClassifierMixin, BaseEstimator):
    """A linear classifier that minimises `jn.fit`'s objective, in float64.

    Features are used as given, so put a `StandardScaler` before it. A fit that does not converge
    raises a `ConvergenceWarning` that names the remedy. Only a model with probabilities has
    `predict_proba`, `predict_log_proba` and `flip_probability`.

    It pickles if its loss and its optimizer do. A lambda does not, nor does an optax object, so
    give an optimizer by name: `optimizer="adam:learning_rate=0.05"`.

    Args:
        model: a name in `jn.models.NAMES`, or anything else that `jn.models.get` accepts. Or
            `checked-logistic`, which learns from the `clean_label` that `fit` takes.
        alpha: as in `jn.fit`. Left at 1, `checked-logistic` chooses its own, for the columns as a
            study would standardise them.
        positive: of two labels, the one that the model counts as +1; by default `classes_[1]`. It
            is the side that λ stretches, and the class whose flip rate is `pos`.
        noise: the known noise of the training rows' features, for a `denoised-` model, such as
            `AsyIn({"smoker": 0.2}) + Additive({"pressure": 8})`. Columns are as you code them: any
            two values can flip, a deviation is in its column's units, and a categorical column
            may hold text or numbers. `coef_` is then for clean features, with an entry for each
            level of a categorical column that has more than two.
        test_noise: that of the rows to predict, which are otherwise taken to be clean. Give it for
            cross-validation, whose held-out rows are as noisy as the rest. It may be set after
            `fit`.
        detect_codes: whether `fit` refuses a value such as 999999 that lies far from the rest of
            its column, as a study does. False takes it for an amount.

    The other parameters are those of `jn.fit`.

    Attributes:
        classes_: the labels, sorted. A transition matrix has them in this order.
        positive_: the label counted as +1, or None with more than two.
        coef_, intercept_: shapes (1, features) and (1,). As everywhere in scikit-learn, a positive
            score means `classes_[1]`, whichever label `positive` names. With K > 2 classes, shapes
            (K, features) and (K,).
        model_: the model that `model` stands for.
        params_: what it learned beside the coefficients, such as flip rates, `transition`, or the
            `alpha` that it chose.
        lam_: λ, which is 1 for a model that does not learn it.
        objective_, n_iter_, status_: the fit's objective, its steps, and how it ended.
    """

    def __init__(
        self,
        model: Any = "logistic",
        *,
        alpha: float = 1.0,
        beta: float = 1.0,
        fit_intercept: bool = True,
        penalize_intercept: bool = False,
        positive: object = None,
        optimizer: "GradientTransformation | str | None" = None,
        max_steps: int | None = None,
        tol: float | None = None,
        noise: NoiseLike | None = None,
        test_noise: NoiseLike | None = None,
        detect_codes: bool = True,
    ) -> None:
        self.model = model
        self.alpha = alpha
        self.beta = beta
        self.fit_intercept = fit_intercept
        self.penalize_intercept = penalize_intercept
        self.positive = positive
        self.optimizer = optimizer
        self.max_steps = max_steps
        self.tol = tol
        self.noise = noise
        self.test_noise = test_noise
        self.detect_codes = detect_codes

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(upgraded_classifier(type(self), state))

    def fit(
        self,
        X: Features,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        clean_label: ArrayLike | None = None,
    ) -> Self:
        """Fit to X, (rows, features), and any labels. A sparse X is made dense.

        `clean_label` has the true label of each row that was checked, and None or NaN elsewhere.
        Those replace their rows' labels. If the rows look drawn at random, `checked-logistic` also
        learns from them what the other labels are worth; otherwise it warns.
        """
        check_switches(
            fit_intercept=self.fit_intercept,
            penalize_intercept=self.penalize_intercept,
            detect_codes=self.detect_codes,
        )
        named = _loss_of(self.model)
        model = without_denoising(named)
        if model is named and (self.noise is not None or self.test_noise is not None):
            raise ValueError(f"{model.name} makes no use of a noise; try denoised-{model.name}.")
        for name in ("alpha", "beta"):
            if not np.isscalar(value := getattr(self, name)) and np.shape(value) != ():
                raise ValueError(f"{name} must be one number; GridSearchCV tries several.")
        if model is named:
            rows, given = validate_data(self, X, y, accept_sparse="csr", dtype=np.float64)
            rows = rows.toarray() if issparse(rows) else rows
            weights = _weights(sample_weight, len(given))
            self._refuse_codes(
                rows, weights, getattr(self, "feature_names_in_", column_names(rows))
            )
            self.denoising_: dict[str, Any] | None = None
        else:
            rows, given, weights = self._denoised_training(X, y, sample_weight)
        check_classification_targets(given)
        classes, codes = np.unique(given, return_inverse=True)
        true_codes, checked = checked_codes(clean_label, classes, codes)
        if len(np.unique(true_codes[weights > 0])) < 2:
            raise ValueError("The rows with any weight hold only one class; two are needed.")
        count, positive, names = None, None, classes.tolist()
        if len(classes) > 2:
            self._check_many(model, names, np.bincount(codes))
            count = len(classes)
        else:
            positive = self._positive_of(classes)
            names.sort(key=lambda name: name == positive)
        coding = Labels.of(count, names)
        model = _with_matrix_named(model, classes.tolist()).for_classes(coding)
        coded = 1.0 * coding.codes[[names.index(name) for name in classes.tolist()]]

        options = self.get_params(deep=False)
        for name in ("model", "positive", "noise", "test_noise", "detect_codes"):
            del options[name]
        if _relabels(self.model):
            table = CheckedRows(
                X=rows, y=coded[codes], truth=coded[true_codes], checked=checked, weights=weights
            )
            fitted = relabelled_fit(model, table, coding, classes=count, **options)
        else:
            fitted = padded_fit(model, rows, coded[true_codes], weights, classes=count, **options)

        self.classes_, self.positive_, self.model_ = classes, positive, model
        self.coef_ = self._orientation * np.atleast_2d(fitted.coef)
        self.intercept_ = self._orientation * np.atleast_1d(fitted.intercept)
        # Denoised rows give flattened log-odds. The bound keeps a noisy estimate of that in check.
        steepening = max(1 - self._flattening(self.noise), 0.25) ** -0.5
        self.coef_, self.intercept_ = steepening * self.coef_, steepening * self.intercept_
        self.params_ = {name: v if v.ndim else float(v) for name, v in fitted.params.items()}
        self.lam_ = self.params_.get("lam", 1.0)
        self.objective_, self.n_iter_ = float(fitted.objective), int(fitted.steps)
        status = Status(int(fitted.status))
        self.status_ = status.label
        if status != Status.CONVERGED:
            message = f"The {model.name} fit did not converge: {status.message}."
            warning = ConvergenceWarning(message)
            warning.status = status  # which a study then reports
            warnings.warn(warning, stacklevel=2)
        return self

    def _refuse_codes(self, X: np.ndarray, weights: np.ndarray, names: Sequence[str]) -> None:
        def place(row: int, j: int) -> str:
            return f"X, row {np.flatnonzero(weights)[row]}, column {quote(names[j])},"

        if self.detect_codes:
            counted = X if weights.all() else X[weights > 0]
            refuse_codes(counted, names, place, remedy="impute it first, as SimpleImputer does")

    def _denoised_training(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        X = X.toarray() if issparse(X) else X
        validate_data(self, X, y, skip_check_array=True)
        levels = levels_of(X, self.noise, self.test_noise)
        coded = one_hot_coded(X, levels)
        rows, given = check_X_y(coded, y, dtype=np.float64, estimator=self)
        weights = _weights(sample_weight, len(given))
        self._refuse_codes(rows, weights, list(coded))
        denoiser = Denoiser.of(rows, weights, column_names(X), list(coded), levels, self.noise)
        self.denoising_ = {"levels": levels, "denoiser": denoiser._asdict()}
        return denoiser.denoised(rows, self.noise), given, weights

    def _flattening(self, noise: NoiseLike | None) -> float:
        """See `Denoiser.flattening`, which holds for the log-odds of two classes."""
        if noise is None or self.denoising_ is None or not self.model_.gives_log_odds:
            return 0.0
        return Denoiser(**self.denoising_["denoiser"]).flattening(self.coef_[0], noise)

    def _rows_to_predict(self, X: Any) -> Any:
        if self.denoising_ is None:
            if self.test_noise is not None:
                raise ValueError("Only a denoised- model makes use of test_noise.")
            return validate_data(self, X, accept_sparse="csr", dtype=np.float64, reset=False)
        X = X.toarray() if issparse(X) else X
        validate_data(self, X, skip_check_array=True, reset=False)
        rows = check_array(one_hot_coded(X, self.denoising_["levels"]), dtype=np.float64)
        if self.test_noise is None:
            return rows
        return Denoiser(**self.denoising_["denoiser"]).denoised(rows, self.test_noise)

    def _check_many(self, model: Loss, labels: list[object], rows: np.ndarray) -> None:
        classes = len(labels)
        if self.positive is not None:
            raise ValueError(
                f"positive is for two classes, but y has {classes}. Leave it out, or fit to "
                f"y == {self.positive!r}."
            )
        if not _serves_many(model):
            raise ValueError(
                # scikit-learn's checks look for the first five words.
                f"Only binary classification is supported. The model {model.name} is for two "
                f"classes, and y has {classes}: choose another, name a positive class by fitting "
                f"to y == {labels[0]!r}, or use OneVsRestClassifier."
            )
        if classes > MAX_CLASSES:
            raise ValueError(f"y has {classes:,} classes; the limit is {MAX_CLASSES}.")
        # A search's folds leave honest classes rare, so this is no error and spares numbers.
        if isinstance(labels[0], str) and (doubts := doubtful(tuple(labels), rows)):
            warnings.warn(
                f"Some of y's {classes} classes may be mistakes: {doubts}. Correct them, or if all "
                "are classes, number them with LabelEncoder.",
                stacklevel=3,
            )

    def _positive_of(self, classes: np.ndarray) -> object:
        if self.positive is not None and self.positive not in classes.tolist():
            raise unknown("positive class", self.positive, classes.tolist())
        return classes[1 if self.positive is None else classes.tolist().index(self.positive)]

    @property
    def _many(self) -> bool:
        return len(self.classes_) > 2

    @property
    def _orientation(self) -> float:
        """What turns scikit-learn's score into the model's, and back."""
        return 1.0 if self._many or self.positive_ == self.classes_[1] else -1.0

    def decision_function(self, X: Features) -> np.ndarray:
        """x·coef + intercept for each row; above 0 means `classes_[1]`. Or one for each class."""
        check_is_fitted(self, "coef_")
        rows = self._rows_to_predict(X)
        if self._many:
            return rows @ self.coef_.T + self.intercept_
        scores = rows @ self.coef_[0] + self.intercept_[0]
        return scores / (1 + self._flattening(self.test_noise)) ** 0.5

    def predict(self, X: Features) -> np.ndarray:
        """Each row's label. A score of exactly 0 gives `positive_`, as in `jn.fit`."""
        scores = self.decision_function(X)
        if self._many:
            return self.classes_[scores.argmax(1)]
        later = scores >= 0 if self._orientation > 0 else scores > 0
        return self.classes_[later.astype(int)]

    @available_if(_has_probability)
    def predict_log_proba(self, X: Features) -> np.ndarray:
        """The logarithm of `predict_proba`, accurate in the tails."""
        scores = self.decision_function(X) * self._orientation
        logs = pointwise(self.model_, "class_log_probabilities", self.params_, scores.T).T
        return logs[:, :: int(self._orientation)]

    @available_if(_has_probability)
    def predict_proba(self, X: Features) -> np.ndarray:
        """A column for each of `classes_`. Models that correct flips give the true label's."""
        return np.exp(self.predict_log_proba(X))

    @available_if(_has_probability)
    def flip_probability(self, X: Features) -> np.ndarray:
        """The model's probability that a label observed at each row is not the true one."""
        scores = self.decision_function(X) * self._orientation
        return pointwise(self.model_, "flip_probability", self.params_, scores.T)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self.positive is None and _serves_many(self.model)
        tags.input_tags.sparse = True
        return tags


def _with_matrix_named(loss: Loss, classes: list[object]) -> Loss:
    """A transition matrix that names no classes has them in the order of `classes_`."""
    source = source_of(loss)
    if isinstance(source, Stated) and source.names == () and len(source.transition) == len(classes):
        return replace(loss, source=replace(source, names=tuple(classes)))
    return loss


def _weights(sample_weight: ArrayLike | None, rows: int) -> np.ndarray:
    if sample_weight is None or np.isscalar(sample_weight):
        sample_weight = np.full(rows, 1.0 if sample_weight is None else sample_weight)
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != (rows,):
        raise ValueError(f"X has {rows} rows, but sample_weight has shape {weights.shape}.")
    check_range("sample_weight", weights)
    if not weights.any():
        raise ValueError("Every sample_weight is zero; at least one must be above zero.")
    return weights
