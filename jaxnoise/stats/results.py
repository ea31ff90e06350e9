"""`Results`: the one place that reads what a study's table is, and what its columns mean."""

import enum
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from jaxnoise.core.columns import METRICS, PENALTIES, UNSCORED, fold_column
from jaxnoise.core.names import unknown
from jaxnoise.data.named.populations import population_name
from jaxnoise.data.named.synthetic import SYNTHETIC
from jaxnoise.migrations.tables import upgraded_table
from jaxnoise.stats import settings
from jaxnoise.stats.inference import Scores, binomial_variance
from jaxnoise.stats.metrics import KNOWN_METRICS


class Kind(enum.Enum):
    """A kind of table. Its value is the call that returns one."""

    FORECAST = "forecast"
    COMPARISON = "compare"
    HISTORY = "sweep(history=True)"
    SWEEP = "sweep"


# A table is of the first kind whose columns it has. Forecasts and histories are sweeps too.
_COLUMNS = {
    Kind.FORECAST: ("limit_accuracy", "forecast_accuracy"),
    Kind.COMPARISON: ("protocol",),
    Kind.HISTORY: ("epoch",),
    Kind.SWEEP: ("noise", "rate", "train_size"),
}


@dataclass(frozen=True, kw_only=True, eq=False)
class Results:
    """A study's table, several of them joined, or a results.csv that was read back.

    `table` has a row for each setting, model and repeat. Its metrics are empty where a fit has no
    score, and a forecast's metrics are its `forecast_` columns.
    """

    kind: Kind
    table: pd.DataFrame
    record: Mapping[str, Any]  # the study's arguments; a CSV file has lost them
    splits: Mapping[str, list[str]]  # for each data set, how it was split and what leaks; lost too

    @classmethod
    def of(cls, table: pd.DataFrame, expected: Kind | None = None) -> Self:
        """Read a user's table, and refuse one without the columns of the `expected` kind."""
        if not isinstance(table, pd.DataFrame):
            given = type(table).__name__
            raise ValueError(f"The table must be a DataFrame of results, not {given}.")
        results = cls.read(table)
        required = ("data", "model", "repeat", *(_COLUMNS[expected] if expected else ()))
        if absent := [name for name in (*required, "accuracy") if name not in results.table]:
            source = expected.value if expected else "sweep or compare"
            raise ValueError(
                f"The table has no column {absent[0]!r}. Pass the results of {source}."
            )
        if table.empty:
            raise ValueError("The table has no rows.")
        return results

    @classmethod
    def read(cls, table: pd.DataFrame) -> Self:
        """Read a table with no checks."""
        kind = next((k for k, names in _COLUMNS.items() if {*names} <= {*table}), Kind.SWEEP)
        record, splits = table.attrs.get("settings", {}), table.attrs.get("splits", {})
        # Without its attrs, which pandas would copy at every step.
        table = pd.DataFrame(table).reset_index(drop=True)
        table = upgraded_table(table, record, settings.columns(table))
        scores = settings.present(table, KNOWN_METRICS)
        if kind is Kind.FORECAST:
            forecasts = [name for name in METRICS if f"forecast_{name}" in table]
            table = table.assign(**{name: table[f"forecast_{name}"] for name in forecasts})
            staged = [f"{stage}_{name}" for stage in ("limit", "forecast") for name in forecasts]
            scores = settings.present(table, [*forecasts, *staged, "bias", "variance"])
        has_score = ~table["status"].isin(UNSCORED).to_numpy() if "status" in table else True
        for name in scores:
            values = table[name].astype(float).to_numpy()
            table[name] = np.where(has_score & np.isfinite(values), values, np.nan)
        return cls(kind=kind, table=table, record=record, splits=splits)

    def column(self, name: str) -> pd.Series:
        """A column of the table. One that it lacks is empty, as in some rows of a joined table."""
        return self.table[name] if name in self.table else pd.Series(np.nan, self.table.index)

    def where(self, kept: pd.Series) -> Self:
        return replace(self, table=self.table[kept].reset_index(drop=True))

    def with_values(self, metric: str, values: ArrayLike) -> Self:
        """The same cells with other scores, such as those that were forecast for them."""
        return replace(self, table=self.table.assign(**{metric: np.asarray(values)}))

    def after_last_epoch(self) -> Self:
        """A history as its sweep would be without one. Any other kind stays as it is."""
        if self.kind is not Kind.HISTORY:
            return self
        variants = settings.grouped(self.table, ["model", *settings.model_options(self.table)])
        final = self.where(~(self.table["epoch"] < variants["epoch"].transform("max")))
        return replace(final, kind=Kind.SWEEP, table=final.table.drop(columns="epoch"))

    def to_frame(self) -> pd.DataFrame:
        """The table as a public function takes it."""
        table = self.table.copy(deep=False)
        table.attrs = {"settings": self.record, "splits": self.splits} if self.record else {}
        return table

    # Settings, and what tuning chose

    @cached_property
    def setting_columns(self) -> list[str]:
        return settings.columns(self.table)

    @cached_property
    def tunable_columns(self) -> list[str]:
        """Those that are settings in a grid's rows, and results in the rows that were tuned."""
        return settings.present(self.table, PENALTIES) + settings.model_options(self.table)

    @cached_property
    def tuned_columns(self) -> list[str]:
        """The tunable columns that hold a value which tuning chose."""
        tuned = self.table[self.column("tuned_by").notna() | self.column("protocol").notna()]
        return [name for name in self.tunable_columns if tuned[name].notna().any()]

    @cached_property
    def cells(self) -> pd.DataFrame:
        """Each row's settings and `repeat`, with what tuning chose left empty.

        A model that the table tunes in several ways has a name for each.
        """
        cells = self.table[[*self.setting_columns, "repeat"]]
        tuned_by = self.column("tuned_by")
        is_tuned = tuned_by.notna()
        options = [] if self.kind is Kind.COMPARISON else settings.model_options(cells)
        penalties = [name for name in self.tunable_columns if name not in options]
        # A penalty is a setting only for a model that has several values of it. A comparison does
        # not say `tuned_by` for all that it chose, so there they must occur within one repeat.
        scope = [name for name in cells if name not in penalties]
        scope = scope if self.kind is Kind.COMPARISON else ["model"]
        points = cells.loc[~is_tuned, scope + penalties].drop_duplicates()
        with_grid = points.loc[points.duplicated(scope), "model"].unique()
        on_grid = ~is_tuned & cells["model"].isin(with_grid)

        names = cells["model"].astype(str)
        if is_tuned.any():
            way = ("tuned by " + tuned_by.astype(str)).where(is_tuned, "untuned")
            names = names.mask(way.groupby(names).transform("nunique") > 1, names + ", " + way)
        return cells.assign(
            model=names,
            **{name: cells[name].mask(is_tuned) for name in options},
            **{name: cells[name].where(on_grid) for name in penalties},
        )

    @cached_property
    def group(self) -> pd.Series:
        """For each row, the number of its setting and model. A group's rows are its repeats."""
        return settings.grouped(self.cells, self.setting_columns).ngroup().rename(None)

    @cached_property
    def variants(self) -> list[str]:
        """The models that are compared: one for each point of a `model_grid`."""
        return list(settings.variant_names(self.cells).unique())

    @cached_property
    def duplicates(self) -> str | None:
        """What to say if the table holds a setting's repeat more than once."""
        if not self.cells.duplicated().any():
            return None
        return (
            "The table has several rows for one setting, model and repeat. If it joins studies "
            "that differ, give their models other names; if only their seeds differ, renumber "
            "`repeat`."
        )

    # Metrics

    @cached_property
    def metrics(self) -> list[str]:
        """Those that the study was asked for; or, without its record, those that it has."""
        if not self.record or self.kind is Kind.FORECAST:
            return [name for name in METRICS if self.column(name).notna().any()]
        asked = self.record.get("metrics") or METRICS
        return settings.present(self.table, [asked] if isinstance(asked, str) else asked)

    @property
    def main_metric(self) -> str:
        """Accuracy, or the first metric of a study that was not asked for accuracy."""
        return self.metrics[0] if self.metrics and "accuracy" not in self.metrics else "accuracy"

    def require(self, metric: str) -> None:
        """Refuse a metric that no row has."""
        if metric not in (known := settings.present(self.table, KNOWN_METRICS)):
            raise unknown("metric", metric, known)
        if self.table[metric].isna().all():
            others = [n for n in self.metrics if n != metric and self.table[n].notna().any()]
            advice = f" Try metric={others[0]!r}." if others else ""
            raise ValueError(f"No model in this table has a finite {metric}.{advice}")

    # Fits that failed, and scores that are empty

    @cached_property
    def fits(self) -> pd.Series:
        """How many fits each row took. A comparison's row has many."""
        return self.column("fits").fillna(1).astype(int)

    @cached_property
    def failed(self) -> pd.Series:
        """How many of each row's fits did not converge."""
        if (counted := self.column("failed")).notna().all():
            return counted.astype(int)
        status = self.column("status")
        not_converged = status.notna() & (status != "converged")
        return counted.fillna(not_converged.astype(int)).astype(int)

    @cached_property
    def _has_fit(self) -> pd.Series:
        """Whether each row's fit was one that could be scored."""
        if self.kind is Kind.FORECAST:
            return self.table["accuracy"].notna()
        status = self.column("status")
        by_status = (status.notna() & ~status.isin(UNSCORED)) | (self.failed == 0)
        return by_status | self.table[self.metrics].notna().any(axis=1)

    @cached_property
    def two_class_metrics(self) -> list[str]:
        return [name for name in self.metrics if KNOWN_METRICS[name].needs_both_classes]

    @cached_property
    def one_class_tests(self) -> pd.Series:
        """Whether each row lacks scores only because its test rows lacked a class."""
        empty = [self.table[name].isna().to_numpy() for name in self.two_class_metrics]
        lacks_them = pd.Series(bool(empty) & np.all(empty, 0), self.table.index)
        return lacks_them & self._has_fit if lacks_them.any() else lacks_them

    def missing(self, metric: str) -> pd.Series:
        """Whether each row lacks the metric through a failure of its model.

        It is no failure that the test rows lack a class, that no label was flipped to be memorized,
        or that a model never gives the metric, as `hinge` gives no log loss, and `gce` none on two
        classes.
        """
        is_empty = self.table[metric].isna()
        forms = [self.table["model"], self.column("positive").isna()]  # of two classes, or of more
        gives_metric = (~is_empty).groupby(forms, observed=True).transform("any")
        ever_fitted = self._has_fit.groupby(forms, observed=True).transform("any")
        missing = is_empty & (gives_metric | ~ever_fitted)
        if metric == "memorized":
            return missing & ~self._has_fit
        return missing & ~(self.one_class_tests & KNOWN_METRICS[metric].needs_both_classes)

    @cached_property
    def oracles(self) -> list[str]:
        """The models whose tuning saw the clean labels."""
        saw_them = self.column("tuned_by").astype(str).str.contains("oracle", na=False)
        return [str(model) for model in self.table.loc[saw_them, "model"].unique()]

    # Where the test rows came from

    @property
    def given_test_set(self) -> bool:
        """Whether the record says that the user gave one."""
        return self.record.get("test") is not None

    @cached_property
    def fresh_rows(self) -> pd.Series:
        """Whether each row's repeats drew their own rows from a population."""
        data = self.column("data")
        is_named = data.isin([*SYNTHETIC, *filter(population_name, data.unique())])
        not_split = self.column("protocol").isna() & self._split_overlap.isna()
        no_test_set = bool(self.record) and not self.given_test_set
        return not_split & self.column("test_rows").isna() & (is_named | no_test_set)

    @cached_property
    def _split_overlap(self) -> pd.Series:
        """A sweep's test rows / all the other rows, or NaN where no split made the test rows."""
        others = self.column("train_size") + self.column("unused_rows").fillna(0)
        return (self.column("held_out") / others).fillna(self.column("split_overlap"))

    def scores(self, metric: str) -> Scores:
        """The metric's value in each row, ready for `t_test`."""
        values = self.table[metric].to_numpy(float)
        is_comparison = self.column("protocol").notna().to_numpy()
        count = 1
        while fold_column(metric, count) in self.table:
            count += 1
        folds = np.column_stack([self.column(fold_column(metric, k)) for k in range(count)])
        folds = np.where(np.isnan(values)[:, None], np.nan, folds.astype(float))
        fold_overlap = 1 / pd.Series(np.isfinite(folds).sum(axis=1) - 1).where(lambda k: k > 0)
        folds[~is_comparison, 0] = values[~is_comparison]

        overlap = np.where(is_comparison, fold_overlap, self._split_overlap.fillna(0))
        test_rows = self.column("test_rows").where(np.full(len(values), metric == "accuracy"))
        # How far another test set would move a score is known only for an accuracy of counted rows.
        is_given = self.column("test_rows").notna() | self.given_test_set
        test_variance = binomial_variance(values, test_rows.to_numpy(float))
        covers_sample = self.fresh_rows | self._split_overlap.notna() | test_rows.notna()
        counts_rows = KNOWN_METRICS[metric].counts_test_rows
        return Scores(
            values=values,
            folds=folds,
            missing=self.missing(metric).to_numpy(),
            overlap=overlap,
            groups=np.where(overlap > 0, self.column("groups").to_numpy(float), np.nan),
            held_out=np.where(counts_rows, self.column("held_out").to_numpy(float), np.nan),
            test_variance=np.where(is_given, test_variance, 0),
            covers_sample=covers_sample.to_numpy() | is_comparison,
        )
