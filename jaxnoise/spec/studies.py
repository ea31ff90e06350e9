"""The settings of sweeps, forecasts, comparisons and audits.

To add one, declare it in its study's class and read it from the plan's `spec`. It is then a checked
and documented keyword, a flag, and a key of specs and records. Its default must give the results
that the study gave without it, since that is how an older record is read.
"""

from collections.abc import Hashable, Mapping
from os import PathLike
from typing import Any, ClassVar, Self

from jaxnoise.core.columns import FOLD_METRICS, METRICS
from jaxnoise.core.grids import Grid, ModelGrid
from jaxnoise.spec import kinds
from jaxnoise.spec.reading import READ_OPTIONS
from jaxnoise.spec.settings import REQUIRED, Section, Setting, Settings

PAPER_GRID = tuple(2.0**k for k in range(15, -6, -2))

_MODELS_HELP = "Models, such as logistic,gce:q=0.5 or your own mymodule:my_loss:t=2."


class StudySpec(Settings):
    """What a study computes: its data, splits, fits and tuning.

    It takes the reading options too, and keeps them as they were given.
    """

    without_flag: ClassVar[tuple[str, ...]] = ()  # keywords that the command does not offer

    def __init__(self, **given: object) -> None:
        super().__init__(**given)
        self.read_options = {name: given[name] for name in READ_OPTIONS if name in given}

    @classmethod
    def every_setting(cls) -> dict[str, Setting[Any]]:
        """Its own and the reading options: all that a spec or a record may hold."""
        return {**cls.declared, **READ_OPTIONS}

    @property
    def reading(self) -> dict[str, Any]:
        """The keywords for `jn.datasets.load`."""
        own = (name for name, one in self.declared.items() if one.section is Section.READ)
        return {name: getattr(self, name) for name in own} | self.read_options

    @property
    def keywords(self) -> dict[str, Any]:
        """The keywords that give this study again, for its record. None is left out there."""
        values = self.values | self.read_options
        for name, setting in self.declared.items():
            if isinstance(setting.kind, kinds.OptionGrid):
                values[name] = values[name] or None
        return values

    def but(self, **changes: object) -> Self:
        return type(self)(**self.values | self.read_options | changes)


def _penalties(spec: "SweepSpec") -> object:
    return PAPER_GRID if spec.tune else 1.0


def _metrics(spec: "SweepSpec") -> tuple[str, ...]:
    """In a history an AUC keeps every epoch's scores, and so must be asked for."""
    return tuple(name for name in METRICS if not (spec.history and name == "auc"))


class SweepSpec(StudySpec):
    data = Setting[Any](
        kinds.Sources(),
        default=REQUIRED,
        section=Section.STUDY,
        by_cell=True,
        help="Named sets, populations or files. Default: wdbc.",
        doc="a name, a path, a DataFrame with `label`, a pair (X, y), or a list of these. From a "
        "`Population`, or its name, the training rows are drawn afresh and the scores are exact.",
    )
    noise = Setting[Any](
        kinds.Noises(),
        default=None,
        section=Section.STUDY,
        by_cell=True,
        help="Such as sy-de, boundary-laplace:lam=0.3, mymodule:my_noise or a transition matrix's "
        "CSV file. Repeat the flag for more. Default: uniform, or none with --clean-label.",
        doc="a name such as `boundary-laplace:lam=0.3`, a `jn.noise` object, a function "
        "`(key, X, y, rate) -> (X, y)`, a list of these, or a mapping from names to them. The "
        "default is `uniform`, or no added noise if `clean_label` is given.",
    )
    rates = Setting[tuple[float, ...] | None](
        kinds.Numbers(),  # each noise checks their range
        default=None,
        section=Section.STUDY,
        by_cell=True,
        help="Expected shares that flip. Default: the noise as written, or 0,0.1,..,0.4.",
        doc="the expected shares that flip. A noise's own rates give the proportions. Without "
        "`rates` a noise stands as written, and one that has no rate gets 0, 0.1, .., 0.4.",
    )
    models = Setting[Any](
        kinds.Models(),
        default=("squared", "logistic"),
        section=Section.STUDY,
        by_cell=True,
        help=f"{_MODELS_HELP} Default: squared,logistic.",
        doc="a name, a loss of your own, a scikit-learn classifier, a list of these, or a mapping "
        "from names to them.",
    )
    model_grid = Setting[ModelGrid](
        kinds.GridByModel(),
        default=None,
        derived=lambda _: {},
        section=Section.STUDY,
        by_cell=True,
        help="Values for the models' options, such as q=0.3/0.7, or agce:q=1/2 for one model. "
        "Repeatable.",
        doc='values for options, such as `{"q": [0.3, 0.7]}`. Each model crosses the keys that it '
        "has, which become the columns `model_q` and so on. A model's name as the key gives it a "
        'grid of its own, as in `{"agce": {"q": [1, 2]}}`.',
    )
    noise_grid = Setting[Grid](
        kinds.OptionGrid(),
        default=None,
        derived=lambda _: {},
        section=Section.STUDY,
        by_cell=True,
        help="Values for the noises' options, such as pos=0/0.2, or features=each.",
        doc="the same for the noises' options, which become the columns `noise_pos` and so on. "
        '`{"features": "each"}` strikes one column at a time.',
    )
    repeats = Setting[int](
        kinds.Count(least=1),
        default=100,
        section=Section.STUDY,
        by_cell=True,
        help="Splits, each with its own noise. Default: 100.",
        doc="how many splits, each with its own draw of the noise.",
    )
    seed = Setting[int](
        kinds.Count(least=0),
        default=0,
        section=Section.RUN,
        help="Fixes every split and draw. Default: 0.",
        doc="fixes every split and draw.",
    )
    alpha = Setting[tuple[float, ...]](
        kinds.Penalties(),
        default=None,
        derived=_penalties,
        section=Section.STUDY,
        by_cell=True,
        help="Penalties α on the coefficients. Default: 1, or a grid to tune.",
        doc="the penalty of `fit` on the coefficients, one value or a grid; 1 by default, or 2⁻⁵, "
        "2⁻³, .., 2¹⁵ with `tune`.",
    )
    beta = Setting[tuple[float, ...]](
        kinds.Penalties(),
        default=None,
        derived=_penalties,
        section=Section.STUDY,
        by_cell=True,
        help="Penalties β on the asym- models' λ. Default: the same.",
        doc="the same for the penalty on the `asym-` models' λ.",
    )
    train_size = Setting[tuple[int, ...] | None](
        kinds.Counts(least=2),
        default=None,
        section=Section.SPLIT,
        by_cell=True,
        help="Counts of training rows. Default: all.",
        doc="one count of rows or several; by default all that are not test rows, or 1,000 of a "
        "population.",
    )
    test_size = Setting[float | None](
        kinds.Number(),
        default=None,
        section=Section.SPLIT,
        help="A share below 1, or a count. Default: 0.2.",
        doc="a share below 1, or a count; 0.2 by default, or 10,000 synthetic rows.",
    )
    stratify = Setting[bool](
        kinds.Switch(),
        default=False,
        section=Section.SPLIT,
        help="Keep the classes' proportions in every split.",
    )
    test = Setting[Any](
        kinds.Source(),
        default=None,
        section=Section.SPLIT,
        by_cell=True,
        help="A test set of your own.",
        doc="a test set of your own, in any form that `data` takes.",
    )
    corrupt_test = Setting[bool](
        kinds.Switch(),
        default=False,
        section=Section.SPLIT,
        help="Apply the noise to the test rows too.",
    )
    test_rates = Setting[tuple[float, ...] | None](
        kinds.Factors(),
        default=None,
        section=Section.SPLIT,
        by_cell=True,
        help="Score each fit on test rows with the noise at each of these rates.",
        doc="score each fit on test rows with the noise at each of these rates, whatever its "
        "training rate. They become the column `test_rate`.",
    )
    fit_intercept = Setting[bool](
        kinds.Switch(),
        default=True,
        section=Section.FIT,
        help="Fit an intercept (default), or not.",
        flag="--fit-intercept/--no-intercept",
    )
    penalize_intercept = Setting[bool](
        kinds.Switch(), default=False, section=Section.FIT, help="Penalise the intercept too."
    )
    tune = Setting[bool](
        kinds.Switch(),
        default=False,
        section=Section.STUDY,
        help="Choose α, β and the model grid on the noisy training rows.",
        doc="choose α, β and `model_grid`'s options in each cell, by five folds of its noisy "
        "training rows.",
    )
    tune_by = Setting[str | None](
        kinds.Text(),
        default=None,
        section=Section.STUDY,
        help="accuracy, balanced-accuracy, auc, log-loss, own-loss, corrected-accuracy or the "
        "oracle clean-accuracy. Default: corrected-accuracy for a model that knows the flip rates, "
        "own-loss for one that learns them, log-loss for a denoised one with probabilities, "
        "else accuracy.",
        doc="`accuracy`, `balanced-accuracy`, `auc`, `log-loss`, `own-loss`, `corrected-accuracy`, "
        "or the oracle `clean-accuracy`. The default is `corrected-accuracy` for a model "
        "that knows the flip rates, `own-loss` for one that learns them, `log-loss` for a "
        "`denoised-` one with probabilities under noisy features, and `accuracy` for the "
        "others. Where the most accurate fit ignores a rare class, it goes by balanced accuracy.",
    )
    misstate = Setting[tuple[float, ...]](
        kinds.Factors(),
        default=1.0,
        section=Section.STUDY,
        by_cell=True,
        help="Give models the true noise rates times these. Default: 1.",
        doc="models that need noise rates are given the true ones times this, or each of these.",
    )
    checked = Setting[tuple[int, ...] | None](
        kinds.Counts(least=0),
        default=None,
        section=Section.STUDY,
        by_cell=True,
        help="Reveal the true labels of this many random training rows, such as 0,50,100.",
        doc="reveal the true labels of this many random training rows, or of each of these counts, "
        "which become the column `checked`. `checked-logistic` learns from them what the other "
        "rows' labels are worth, and other models get those labels replaced.",
    )
    coefficients = Setting[bool](
        kinds.Switch(),
        default=False,
        section=Section.STUDY,
        help="Add the coefficients to results.csv.",
        doc="add `coef_NAME` and `intercept` columns, over the standardised features.",
    )
    history = Setting[bool](
        kinds.Switch(),
        default=False,
        section=Section.STUDY,
        help="Score a network, or an optimizer's fit, at each epoch.",
        doc="give a row for each `epoch` of a network, or of a linear model under an `optimizer`, "
        "with its `train_accuracy` and the share of flipped rows `memorized`.",
    )
    metrics = Setting[tuple[str, ...]](
        kinds.Metrics(METRICS),
        default=None,
        derived=_metrics,
        section=Section.STUDY,
        help="Of accuracy, balanced_accuracy, log_loss and auc. Default: all.",
        doc="any of `accuracy`, `balanced_accuracy`, `auc` and `log_loss`; by default all. The "
        "others' columns are empty.",
    )
    optimizer = Setting[Any](
        kinds.NameOrObject(),
        default=None,
        section=Section.FIT,
        help="An optax optimizer, such as adam:learning_rate=0.05. Default: Newton's.",
        doc="an optax optimizer or its name, as in `fit`; by default Newton's method.",
    )
    max_steps = Setting[int | None](
        kinds.Count(least=1), default=None, section=Section.FIT, help="The limit on a fit's steps."
    )
    tol = Setting[float | None](
        kinds.Number(), default=None, section=Section.FIT, help="The solver's tolerance."
    )
    precision = Setting[str](
        kinds.Choice("float32", "float64"),
        default="float64",
        section=Section.FIT,
        help="float32 or float64.",
        doc="`float64`, or `float32`, which is faster and agrees to about five digits.",
    )
    chunk_size = Setting[int | None](
        kinds.Count(least=1),
        default=None,
        section=Section.RUN,
        help="Cells that are fitted and stored together.",
        doc="how many cells are fitted and stored together.",
    )
    label = Setting[str | None](
        kinds.Column(), default=None, section=Section.READ, help="The column that holds the labels."
    )
    positive = Setting[Hashable](
        kinds.ClassLabel(),
        default=None,
        section=Section.READ,
        help="The label that counts as +1, against the rest.",
        doc="the label to count as +1. Of many classes, it is then set against the rest.",
    )
    clean_label = Setting[Any](
        kinds.ColumnOrArray(),
        default=None,
        section=Section.READ,
        help="True labels to test on, while training on --label.",
        doc="a column of true labels to test on, while training on `label`.",
    )
    group = Setting[Any](
        kinds.Groups(),
        default=None,
        section=Section.READ,
        help="Keep rows that share this column on one side of every split. Default: by repeated "
        "ids, copies of rows and neighbours in time.",
        off_help="Split row by row, whatever ids, copies or times there are.",
        doc="a column, or an array, that tells which rows belong together, such as a patient's id. "
        "A group stays on one side of every split and fold. By default the groups are found from "
        "repeated ids, copies of rows and neighbours in time. False splits row by row.",
    )
    population = Setting[bool | None](
        kinds.Switch(),
        default=None,
        section=Section.SPLIT,
        by_cell=True,
        help="Draw training rows from DATA, and score exactly on it.",
        doc="read a file or a named set as `Population.load` does.",
    )
    weight = Setting[str | None](
        kinds.Column(),
        default=None,
        section=Section.SPLIT,
        by_cell=True,
        help="The weights of such a population's points.",
        doc="the column of such a file that holds the weights. It implies `population`.",
    )

    def __init__(self, **given: object) -> None:
        super().__init__(**given)
        kinds.check_points("`alpha` x `beta`", [self.alpha, self.beta])
        if self.tune_by is not None and not self.tune:
            raise ValueError("`tune_by` says how to tune: ask for that too, with `tune=True`.")
        if self.corrupt_test and self.test_rates:
            raise ValueError("`test_rates` sets the test rows' noise, so leave `corrupt_test` out.")
        if self.history and self.tune:
            raise ValueError("A history is not tuned: tune first, and ask for the chosen point's.")
        # Only with checked rows is there a model that would choose α for itself.
        self.alpha_is_given = given.get("alpha") is not None or not self.checked

    @property
    def keywords(self) -> dict[str, Any]:
        # A folder knows its study by these values, so each keeps the one form that records have.
        return super().keywords | {
            "alpha": self.alpha if self.alpha_is_given else None,
            "misstate": self.misstate if len(self.misstate) > 1 else self.misstate[0],
            "metrics": None if self.metrics == METRICS and not self.history else self.metrics,
            "population": self.population or None,
        }


class ForecastSpec(SweepSpec):
    """A sweep's settings, so that a sweep's record can be forecast."""

    without_flag = ("tune", "tune_by", "history", "test_rates", "checked")

    repeats = SweepSpec.repeats.but(help="Splits. Default: 100.")
    metrics = SweepSpec.metrics.but(help="Ignored: it gives accuracy and balanced_accuracy.")

    def __init__(self, **given: object) -> None:
        super().__init__(**given)
        if self.tune:
            raise ValueError(
                "A forecast cannot tune, since the choice depends on the draw. Without `tune` it "
                "gives every point of the grid."
            )
        for name in ("test_rates", "checked"):
            if getattr(self, name):
                raise ValueError(f"A forecast takes no `{name}`; use a sweep.")
        if self.history:
            raise ValueError(
                "A forecast is of the finished fit, so it has no history; use a sweep."
            )


class CellSpec(StudySpec):
    """The settings that decide the rows of one cell of a sweep."""

    data = SweepSpec.data
    noise = SweepSpec.noise
    rate = SweepSpec.rates.but(doc="the expected share that flips.")
    repeat = SweepSpec.seed.but(doc="which of the sweep's repeats, counting from 0.")
    seed = SweepSpec.seed
    train_size = SweepSpec.train_size
    test_size = SweepSpec.test_size
    stratify = SweepSpec.stratify
    test = SweepSpec.test
    corrupt_test = SweepSpec.corrupt_test
    checked = SweepSpec.checked.but(doc="how many training rows have their true label revealed.")
    label = SweepSpec.label
    positive = SweepSpec.positive
    clean_label = SweepSpec.clean_label
    group = SweepSpec.group
    population = SweepSpec.population
    weight = SweepSpec.weight

    @property
    def sweep(self) -> SweepSpec:
        """A sweep that has this cell."""
        shared = {name: one for name, one in self.values.items() if name in SweepSpec.declared}
        return SweepSpec(**shared, **self.read_options, rates=self.rate, repeats=self.repeat + 1)


class CompareSpec(StudySpec):
    data = SweepSpec.data.but(
        help="Named sets or files.",
        doc="a name, a path, a DataFrame with `label`, a pair (X, y), or a list of these.",
    )
    models = SweepSpec.models.but(
        default=("logistic", "hinge", "asym-logistic", "asym-laplace"),
        help=f"{_MODELS_HELP} Default: logistic,hinge,asym-logistic,asym-laplace; with more than "
        "two classes, squared,logistic.",
        doc="as in `sweep`. A model is given only the rates in its name. With more than two "
        "classes, the default models are `squared` and `logistic`.",
    )
    model_grid = SweepSpec.model_grid
    tune_by = SweepSpec.tune_by
    protocol = Setting[str](
        kinds.Choice("nested", "best-of-grid"),
        default="nested",
        section=Section.STUDY,
        help="nested (default) tunes on the training folds alone; best-of-grid is optimistic.",
        doc="`nested` scales and tunes on the training folds alone, over five inner folds, with "
        "ties to the strongest penalty. `best-of-grid` is Du and Cai's: each repeat reports its "
        "best point, on the folds that chose it, and so is optimistic.",
    )
    folds = Setting[int](
        kinds.Count(least=2),
        default=10,
        section=Section.STUDY,
        help="Stratified folds. Default: 10.",
        doc="how many stratified folds.",
    )
    repeats = SweepSpec.repeats.but(
        default=10,
        help="Rounds of cross-validation. Default: 10.",
        doc="rounds of cross-validation.",
    )
    seed = SweepSpec.seed
    alpha = SweepSpec.alpha.but(
        default=PAPER_GRID,
        help="The grid of α. Default: 2^-5, 2^-3, .., 2^15.",
        doc="the grid of α.",
    )
    beta = SweepSpec.beta.but(
        default=PAPER_GRID,
        help="The grid of β. Default: the same.",
        doc="the grid of β. Each β starts from the fit at the next stronger one, and the first "
        "from the symmetric fit, so that no fit ends above the symmetric objective.",
    )
    fit_intercept = SweepSpec.fit_intercept
    penalize_intercept = SweepSpec.penalize_intercept
    metrics = SweepSpec.metrics.but(
        kind=kinds.Metrics(FOLD_METRICS),
        derived=lambda _: FOLD_METRICS,
        help="Of accuracy, balanced_accuracy, log_loss. Default: all.",
        doc="any of `accuracy`, `balanced_accuracy` and `log_loss`; by default all.",
    )
    optimizer = SweepSpec.optimizer
    max_steps = SweepSpec.max_steps
    tol = SweepSpec.tol
    precision: Setting[Any] = SweepSpec.precision.but(
        default=None,
        doc="by default float32 where the weakest α is at least 10⁻⁶ a row and the loss has no "
        "sharp corner, and float64 otherwise. A linear fit by an `optimizer` or to a `tol` below "
        "10⁻⁷, `corrected-squared` and scikit-learn's classifiers also take float64.",
    )
    chunk_size = SweepSpec.chunk_size.but(
        doc="about how many folds are fitted and stored together."
    )
    label = SweepSpec.label
    positive = SweepSpec.positive
    clean_label = SweepSpec.clean_label
    group = SweepSpec.group

    def __init__(self, **given: object) -> None:
        super().__init__(**given)
        kinds.check_points("`alpha` x `beta`", [self.alpha, self.beta])

    @property
    def nested(self) -> bool:
        return self.protocol == "nested"

    @property
    def keywords(self) -> dict[str, Any]:
        metrics = None if self.metrics == FOLD_METRICS else self.metrics
        return super().keywords | {"metrics": metrics}


class FitSpec(StudySpec):
    """The settings of one model that is fitted to a whole table, to be kept."""

    data = SweepSpec.data.but(
        kind=kinds.Source(),
        help="A file or a named set.",
        doc="a name, a path, a DataFrame with `label`, or a pair (X, y).",
    )
    model = Setting[Any](
        kinds.NameOrObject(),
        default=None,
        section=Section.FIT,
        help="Such as hinge, rbf, mlp:hidden=32 or forward-logistic:pos=0.3,neg=0.1. Default: "
        "checked-logistic if some rows are checked, else logistic.",
        doc="a name, a loss of your own, `jn.models.mlp()` or `jn.models.rbf()`. The default is "
        "`checked-logistic` if some rows are checked, and else `logistic`.",
        metavar="NAME",
    )
    model_grid = SweepSpec.model_grid.but(
        section=Section.FIT,
        help="Values to try for the model's options, such as width=0.5/1/2. Repeatable.",
        doc='values to try for the model\'s options, such as `{"width": [0.5, 1, 2]}`.',
    )
    tune_by = SweepSpec.tune_by.but(
        section=Section.FIT,
        help="accuracy, balanced-accuracy, auc, log-loss, own-loss or corrected-accuracy. "
        "Default: log-loss for a plain likelihood such as logistic, else as in a sweep.",
        doc="as in `sweep`, but a plain likelihood such as `logistic` goes by `log-loss`, so that "
        "its probabilities can be used.",
    )
    alpha = CompareSpec.alpha.but(section=Section.FIT)
    beta = CompareSpec.beta.but(section=Section.FIT, doc="the grid of β.")
    max_steps = SweepSpec.max_steps
    seed = SweepSpec.seed.but(
        help="Fixes the folds, and a network's or a kernel's draws. Default: 0.",
        doc="fixes the folds, and a network's or a kernel's draws.",
    )
    label = SweepSpec.label
    positive = SweepSpec.positive
    clean_label = SweepSpec.clean_label.but(
        help="The true labels of the rows that were checked.",
        doc="the true labels of the rows that were checked, as in `jn.datasets.load`.",
    )
    group = SweepSpec.group

    def __init__(self, **given: object) -> None:
        super().__init__(**given)
        kinds.check_points("`alpha` x `beta`", [self.alpha, self.beta])


class RunOptions(Settings):
    """Where and how a study runs. A spec may come from someone else, so it cannot set these."""

    out = Setting[str | PathLike[str] | None](
        kinds.Folder(),
        default=None,
        section=Section.RUN,
        help="A folder for the results. A run continues or grows there.",
        doc="a folder for results.csv and the record. An interrupted run continues from it, and a "
        "study with more models, rates, repeats and so on fits only the cells that it lacks.",
    )
    overwrite = Setting[bool](
        kinds.Switch(),
        default=False,
        section=Section.RUN,
        help="Replace the results in --out that conflict with this run.",
        doc="replace the results in `out` that conflict with this run, such as an edited loss's.",
        flag="--overwrite",
    )
    client = Setting[Any](
        kinds.NameOrObject(),
        default=None,
        section=Section.RUN,
        help="Send the chunks to this Dask scheduler.",
        doc="a Dask client, or a scheduler's address, to run the chunks on.",
        metavar="ADDRESS",
        flag="--scheduler",
    )
    progress = Setting[bool | None](
        kinds.Switch(),
        default=None,
        section=Section.RUN,
        help="Show a progress bar. Default: on a terminal.",
        doc="show a progress bar; by default, for long work on a terminal.",
    )


class SaveOptions(Settings):
    """Where a fitted model goes."""

    out = RunOptions.out.but(
        help="A folder to save the model in.", doc="a folder to save the model in."
    )
    overwrite = RunOptions.overwrite.but(
        help="Replace a different model that --out holds.",
        doc="replace a different model that `out` holds.",
    )


class AuditSpec(StudySpec):
    data = SweepSpec.data.but(
        help="A file or a named set.",
        doc="a name, a path, a DataFrame with `label`, or a pair (X, y) with any labels.",
    )
    label = SweepSpec.label
    positive = SweepSpec.positive.but(
        doc="the label to count as +1: the side that `lam` stretches and that `pos` flips."
    )
    group = SweepSpec.group.but(
        doc="a column, or an array, that tells which rows belong together, such as a patient's id. "
        "No row is then judged by a fit that saw its group. By default the groups are found from "
        "repeated ids, copies of rows and neighbours in time. False splits row by row."
    )
    sample = Setting[int | None](
        kinds.Count(least=1),
        default=None,
        section=Section.STUDY,
        help="Draw this many rows at random, and write to-check.csv for someone to fill in.",
        doc="draw this many rows at random, for someone to check. They are marked in the column "
        "`to_check`, and `out` gets to-check.csv, a sheet to fill in. A larger sample with the "
        "same `seed` holds the smaller one.",
    )
    clean_label = SweepSpec.clean_label.but(
        section=Section.STUDY,
        metavar="SHEET|COLUMN",
        help="The true labels of checked rows: to-check.csv filled in, or a mostly empty column.",
        doc="the true labels of the rows that were checked: the path of the filled-in sheet, or a "
        "column or an array that is empty elsewhere. Rows that do not look drawn at random only "
        "have their labels replaced, and give no interval.",
    )
    probabilities = Setting[Any](
        kinds.Names(),
        default=None,
        section=Section.STUDY,
        metavar="COLUMNS",
        help="Columns with your own model's out-of-fold probabilities: named after the classes, or "
        "in their sorted order. No feature is then read.",
        doc="any model's out-of-fold probabilities, in place of the audit's own models: an array "
        "or a DataFrame, (rows, classes), or names of the data's columns. Columns that are named "
        "after the classes may come in any order, and others in the labels' sorted order. With two "
        "classes, the positive one's column is enough. No feature is then read, no noise model is "
        "fitted, and `data` may be the labels alone.",
    )
    accounts = Setting[Any](
        kinds.Names(),
        default=None,
        section=Section.STUDY,
        help="Noise models to fit beside none and class-conditional, such as boundary-laplace. "
        "Default: all.",
        doc="the noise models to compare beside `none` and `class-conditional`, such as "
        "`boundary-laplace` or `asym-boundary-probit`; by default all. Doubt is the same. More "
        "than two classes have only those two.",
    )
    folds = CompareSpec.folds.but(default=5, help="Stratified folds. Default: 5.")
    repeats = CompareSpec.repeats.but(default=3, help="Rounds of cross-validation. Default: 3.")
    seed = SweepSpec.seed.but(
        help="Fixes the folds and the sample. Default: 0.", doc="fixes the folds and the sample."
    )
    out = RunOptions.out.but(
        help="A folder for the full ranking, the report, a figure and the sheet.",
        doc="a folder for results.csv, accounts.csv, report.txt, audit.json and the sheet.",
    )
    overwrite = RunOptions.overwrite.but(
        help="Replace other results that --out holds.",
        doc="replace other results that `out` holds.",
    )

    def __init__(self, **given: object) -> None:
        super().__init__(**given)
        if self.probabilities is not None and self.accounts is not None and len(self.accounts):
            raise ValueError("With probabilities the audit fits no noise model: omit `accounts`.")


# By the name of the command, and of the function.
SPECS: Mapping[str, type[StudySpec]] = {
    "sweep": SweepSpec,
    "forecast": ForecastSpec,
    "compare": CompareSpec,
}
