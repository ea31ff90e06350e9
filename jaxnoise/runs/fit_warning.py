"""The one warning that a finished study gives about its fits, with what to try."""

import warnings

import pandas as pd

from jaxnoise.core.warning_types import FitWarning
from jaxnoise.linear.status import Status
from jaxnoise.stats.captions import one_class_note
from jaxnoise.stats.results import Kind, Results


def warn_of_fits(table: pd.DataFrame, stacklevel: int) -> None:
    """`stacklevel` counts from this function's caller."""
    results = Results.read(table)
    troubles = (_failures(results), _one_class_tests(results), _one_class_fits(results))
    if message := " ".join(filter(None, troubles)):
        warnings.warn(message, FitWarning, stacklevel=stacklevel + 1)


def _failures(results: Results) -> str | None:
    if not (failed := results.failed.sum()):
        return None
    table = results.table
    if results.kind is Kind.COMPARISON:  # which counts its failures, and keeps no status
        by_model = results.failed.groupby(table["model"], sort=False).sum()
        detail = (
            f"By model: {', '.join(f'{name} {n:,}' for name, n in by_model.items() if n)}. "
            "Raise `max_steps`, or the smallest `alpha` and `beta`."
        )
    else:
        counts = table["status"].value_counts()
        found = [one for one in Status if one.label in counts and one is not Status.CONVERGED]
        detail = " ".join(f"{counts[one.label]:,} {one.label}: {one.message}." for one in found)
        if Status.UNCORRECTABLE in found:
            rates = table.loc[table["status"] == Status.UNCORRECTABLE.label, "rate"].unique()
            detail += f" Cannot be undone: rate {', '.join(f'{rate:g}' for rate in rates)}."
    return f"{failed:,} of {results.fits.sum():,} fits did not converge. {detail}"


def _one_class_fits(results: Results) -> str | None:
    if not (constant := results.column("one_class").eq(True)).any():
        return None
    models = ", ".join(results.table.loc[constant, "model"].unique())
    return (
        f"In {constant.sum():,} of {len(constant):,} results, tuning chose a fit that "
        f"predicts one class ({models}). If a class is rare, try "
        "`tune_by='balanced-accuracy'` or `tune_by='auc'`."
    )


def _one_class_tests(results: Results) -> str | None:
    if results.kind is Kind.FORECAST or not results.one_class_tests.any():
        return None
    if results.kind is Kind.COMPARISON:
        advice = "Folds stratify as far as groups and clean labels let them: use fewer."
    elif results.given_test_set:
        advice = "Give a test set with both classes, or leave it out and use `stratify`."
    elif results.fresh_rows[results.one_class_tests].all():
        advice = "The distribution has one class, or `test_size` is too small for two."
    elif results.record.get("stratify"):
        advice = "Even `stratify` needs a `test_size` with room for the rarer class."
    else:
        advice = "Try `stratify=True`, or a larger `test_size`."
    return f"{one_class_note(results)}. {advice}"
