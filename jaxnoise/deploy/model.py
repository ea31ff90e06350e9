"""A fitted model with its table's encoding. Nothing here imports JAX."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd

from jaxnoise.core.names import format_value, unknown, unused
from jaxnoise.core.storing import Storable
from jaxnoise.data import cells, write_csv
from jaxnoise.data.arrays import Matrix
from jaxnoise.data.cells import count, listing
from jaxnoise.data.codebook import Column
from jaxnoise.data.files.reading import read_file
from jaxnoise.data.files.table import Table
from jaxnoise.data.new_tables import absent_columns, features_like
from jaxnoise.data.scale import codes_beyond, missing_advice
from jaxnoise.deploy import files
from jaxnoise.deploy.files import Record
from jaxnoise.deploy.scores import DenseScore
from jaxnoise.runs.folder import OutputFolder, publishing_file
from jaxnoise.spec.reading import CELL_OPTIONS, ReadOptions, checked

PREDICTED = "predicted"
_GREEK = {"alpha": "α", "beta": "β"}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class TableModel(Storable):
    """What `fit_table` and `load_model` return: a classifier that takes a table as it is written.

    Attributes:
        record: what model.json holds, such as the `classes`, the values that tuning has `chosen`,
            and the `held_out` accuracy against the `given` labels and the `checked` ones.
    """

    record: Record
    score: DenseScore
    ranges: np.ndarray  # (2, features): each one's lowest and highest value in the training rows

    def predict(
        self,
        data: str | os.PathLike[str] | Matrix,
        *,
        out: str | os.PathLike[str] | None = None,
        **read_options: Any,
    ) -> pd.DataFrame:
        """Every row of a file or a DataFrame as it is written, then `predicted` and any `p_CLASS`.

        Columns are found by name, or by position if neither table has names. A column that has
        the name of an added one gains the suffix `_input`. Missing cells are imputed even if the
        fit dropped such rows, and `attrs["notes"]` tells what was skipped or imputed.

        `out` is a UTF-8 CSV file to write, in which text that a spreadsheet would run as a formula
        gains a leading apostrophe. The other keywords say how to read the file, as in
        `jn.datasets.load`.
        """
        for key in read_options.keys() - CELL_OPTIONS.keys():
            raise unknown("option", key, ["out", *CELL_OPTIONS])
        table = self._table(data, checked(self.record["reading"]) | checked(read_options))
        scores, classes = self._scores(table), self.record["classes"]
        added = {PREDICTED: pd.Series(classes).to_numpy()[self.score.classes(scores)]}
        if self.score.link:
            names = (f"p_{cells.show(label)}" for label in classes)
            added |= dict(zip(names, self.score.probabilities(scores).T, strict=True))
        labelled = _beside(table, added)
        labelled.attrs = {"notes": tuple(table.notes)}
        if out is not None:
            inputs = [data] if isinstance(data, str | os.PathLike) else []
            with publishing_file(out, inputs=inputs) as staged:
                write_csv(labelled, staged)
        return labelled

    def save(self, out: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write model.json and weights.npz. To replace a different model takes `overwrite`."""
        with OutputFolder.locked(out, overwrite=overwrite) as folder:
            publish(self, folder)

    def describe(self) -> str:
        """What was fitted, what tuning chose, and how it does on held-out rows."""
        record = self.record
        chosen = ", ".join(
            f"{_GREEK.get(name, name)} = {format_value(value)}"
            for name, value in record["chosen"].items()
        )
        how = f"Tuning by {record['tuned_by']} chose" if record["tuned_by"] else "As given,"
        lines = [f"Fitted {record['model']} to {count(record['rows'], 'row')}. {how} {chosen}."]
        against = {
            "checked": "the true labels of {:,} checked rows",
            "given": "the given labels of {:,} rows, which may be wrong themselves",
        }
        for name, labels in against.items():
            if one := record["held_out"].get(name):
                shown = f"{one['accuracy']:.3f}"
                if ends := one.get("interval"):
                    shown += f" (95%: {ends[0]:.3f} to {ends[-1]:.3f})"
                lines.append(f"Held-out accuracy: {shown} against {labels.format(one['rows'])}.")
        return "\n".join([*lines, *record["notes"]])

    def __repr__(self) -> str:
        record = self.record
        return f"<TableModel {record['model']} of {record['data']}: {listing(record['classes'])}>"

    @property
    def _coding(self) -> list[Column]:
        return [
            Column(
                one["name"],
                tuple(one["levels"]),
                exact=one["exact"],
                fill=one["fill"],
                unit=one.get("unit"),
            )
            for one in self.record["columns"]
        ]

    def _table(self, data: Any, options: ReadOptions) -> Table:
        if isinstance(data, pd.DataFrame):
            return Table("data", data, options=options)
        if not isinstance(data, str | os.PathLike):
            rows = data.toarray() if hasattr(data, "toarray") else data
            if np.ndim(rows) != 2:
                raise ValueError(
                    "data must be a path, a DataFrame or an array of (rows, features)."
                )
            return self._named(Table("data", pd.DataFrame(rows), options=options))
        table = read_file(data, options, self.record["label"])
        if not table.has_header and "header" not in options:
            # Names that are numbers, such as years, pass for a row once the label's name is gone.
            headed = read_file(data, options | {"header": len(table.frame) > 1})
            if headed.has_header and not absent_columns(headed, self._coding):
                return headed
        return table if table.has_header else self._named(table)

    def _named(self, table: Table) -> Table:
        """A table without names, under those of a training table that had none either."""
        orders, width = self.record["column_orders"], len(table.names)
        for names in (names for names in orders if len(names) == width):
            return replace(table, frame=table.frame.set_axis(names, axis=1))
        if orders:
            widths = " or ".join(dict.fromkeys(str(len(names)) for names in orders))
            raise ValueError(
                f"{table.name} has {count(width, 'column')} without names, "
                f"but the model takes {widths}."
            )
        raise ValueError(
            f"{table.name} has no header, and the model finds its columns by name: "
            f"{listing(column.name for column in self._coding)}."
        )

    def _scores(self, table: Table) -> np.ndarray:
        coding = self._coding
        X = features_like(table, coding)
        if table.options.get("detect_codes", True):
            for row, j in codes_beyond(X, *self.ranges):
                name = [feature for column in coding for feature in column.features][j]
                advice = missing_advice({name: [X[row, j]]}, table.options)
                raise ValueError(
                    f"{table.name}, {table.place(row)}, column {cells.quote(name)}, is "
                    f"{cells.show(X[row, j])}, far from the training data's values "
                    f"({self.ranges[0, j]:.4g} to {self.ranges[1, j]:.4g}). If it means missing, "
                    f"give {advice}. If it is a true amount, give `detect_codes=False`."
                )
        with np.errstate(over="ignore", invalid="ignore"):
            scores = self.score(X)
        if not (finite := np.isfinite(scores).all(1)).all():
            place = table.place(int(finite.argmin()))
            raise ValueError(f"{table.name}, {place}, has a number too large to score.")
        return scores


def _beside(table: Table, added: dict[str, np.ndarray]) -> pd.DataFrame:
    """The table's columns and then these. One of its own that has such a name gains `_input`."""
    names, taken = list(table.frame.columns), {*table.frame.columns, *added}
    for j, name in enumerate(names):
        if name in added:
            names[j] = unused(name, taken)
            taken.add(names[j])
            table.notes.append(f"The column {cells.quote(name)} is now {cells.quote(names[j])}.")
    frame = table.frame.set_axis(pd.Index(names, tupleize_cols=False), axis=1)
    return pd.concat([frame, pd.DataFrame(added, index=frame.index)], axis=1)


def publish(model: TableModel, folder: OutputFolder) -> None:
    score = model.score
    form = {name: getattr(score, name) for name in ("activation", "link", "lam")}
    arrays = {"centre": score.centre, "gain": score.gain, "ranges": model.ranges}
    for k, (weights, bias) in enumerate(zip(score.weights, score.biases, strict=True)):
        arrays |= {f"weights_{k}": weights, f"bias_{k}": bias}
    files.write(folder, {**model.record, "layers": len(score.weights), **form}, arrays)


def load_model(folder: str | os.PathLike[str]) -> TableModel:
    """The model that `fit_table` or `jaxnoise fit` saved in this folder. It does not load JAX.

    Raises:
        ValueError: If the folder holds no model, a damaged one, or one of a later format.
    """
    saved, arrays = files.read(folder)
    fields: dict[str, Any] = dict(saved)
    record = cast(Record, {name: fields[name] for name in Record.__annotations__})
    try:
        score = DenseScore(
            centre=arrays["centre"],
            gain=arrays["gain"],
            weights=tuple(arrays[f"weights_{k}"] for k in range(saved["layers"])),
            biases=tuple(arrays[f"bias_{k}"] for k in range(saved["layers"])),
            activation=saved["activation"],
            link=saved["link"],
            lam=saved["lam"],
        )
        model = TableModel(record=record, score=score, ranges=arrays["ranges"])
        is_sound = _is_consistent(model)
    except (KeyError, ValueError):
        is_sound = False
    if not is_sound:
        cause = f"{files.RECORD} does not describe the arrays in {files.ARRAYS}"
        raise files.damaged(Path(folder), cause)
    return model


def _is_consistent(model: TableModel) -> bool:
    coding, score, classes = model._coding, model.score, len(model.record["classes"])
    features = sum(column.width for column in coding)
    layers = len(score.weights)
    return (
        model.ranges.shape == (2, features)
        and (layers > 1 if score.activation else layers == 1)
        and score(model.ranges).shape == (2, 1 if classes == 2 else classes)
        and classes > 1
        and all(
            one.fill in one.levels if one.levels else not isinstance(one.fill, str)
            for one in coding
        )
    )
