"""The words that go with a study's numbers: the same on the screen, in a figure and in LaTeX."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from jaxnoise.core.names import PLUS
from jaxnoise.stats import settings
from jaxnoise.stats.results import Kind, Results

# A colon opens a spec's options only before `key=`. Any other follows the name of a module.
_SPEC = re.compile(r"(?P<name>[\w.:/-]+?):(?P<options>\w+=[^,]*(?:,\w+=[^,]*)*)(?P<rest>, .*)?")
_MODULE = re.compile(r"^[A-Za-z_][\w.]*:(?=[A-Za-z_]\w*$)")


def readable(spec: object, *, noun: str = "", modules: bool = False) -> str:
    """A model's or a noise's name in words. Text that is no spec stays as it is.

    `mlp:loss=mine:capped,hidden=16` becomes `mlp (capped loss, hidden = 16)`. A `noun` follows the
    name, and `modules` keeps the module of a user's function.
    """

    def plain(name: str) -> str:
        return name if modules else _MODULE.sub("", name)

    def in_words(option: str) -> str:
        key, _, value = option.partition("=")
        return f"{plain(value)} loss" if key == "loss" else f"{key} = {value}"

    parts = PLUS.split(str(spec)) if noun else [str(spec)]
    names = []
    for part in parts:
        ending = f" {noun}" if noun else ""
        if found := _SPEC.fullmatch(part):
            options = ", ".join(map(in_words, found["options"].split(",")))
            names.append(f"{plain(found['name'])}{ending} ({options}){found['rest'] or ''}")
        else:
            names.append(plain(part) + ending)
    return " + ".join(names)


def readable_names(models: Sequence[str]) -> dict[str, str]:
    """Each model's name in words. Two that differ only in their modules keep them."""
    short = [readable(model) for model in models]
    return {
        model: readable(model, modules=short.count(name) > 1)
        for model, name in zip(models, short, strict=True)
    }


def setting_in_words(column: str, value: object) -> str:
    """One setting's value, for a title or a legend."""
    if column == "noise":
        return "no added noise" if value == "none" else readable(value, noun="noise")
    if column == "model":
        return readable(value)
    return settings.setting_of(column).phrase.format(settings.value_text(value))


def over_repeats(results: Results) -> str:
    counts = results.group.value_counts()
    least, most = counts.min(), counts.max()
    if most == 1:
        return "over one repeat"
    return f"over {most:,} repeats" if least == most else f"over {least:,} to {most:,} repeats"


def has_intervals(results: Results, metrics: Sequence[str]) -> bool:
    """A comparison has them from its folds, but a sweep needs a second repeat."""
    if results.kind is not Kind.COMPARISON and not results.group.duplicated().any():
        return False
    return any(np.isfinite(results.scores(metric).test_variance).any() for metric in metrics)


def interval_notes(results: Results, metrics: Sequence[str]) -> list[str]:
    """How the intervals and tests of these metrics allow for the rows that repeats share."""
    if not has_intervals(results, metrics):
        return []
    scores = [results.scores(metric) for metric in metrics]
    notes = []
    if any((one.overlap > 0).any() for one in scores):
        notes.append("corrected for the rows that repeats share (Nadeau and Bengio)")
    if any((one.test_variance > 0).any() for one in scores):
        notes.append("accuracy allows for the size of the given test set")
    if not all(one.covers_sample[np.isfinite(one.test_variance)].all() for one in scores):
        which = "other metrics cover" if notes and len(metrics) > 1 else "this covers"
        notes.append(f"{which} the noise on the given test set, not another sample")
    return notes


def result_notes(results: Results, metrics: Sequence[str]) -> list[str]:
    """What a reader must know of the fits and their scores, each as a clause in lower case."""
    total, notes = len(results.table), []
    if failed := results.failed.sum():
        notes.append(f"{failed:,} of {results.fits.sum():,} fits did not converge")
    if missing := np.any([results.missing(metric) for metric in metrics], axis=0).sum():
        what = "forecast" if results.kind is Kind.FORECAST else "score"
        notes.append(
            f"{missing:,} of {total:,} results have no {what}; their settings have no mean"
        )
    if set(metrics) & set(results.two_class_metrics) and results.one_class_tests.any():
        notes.append(one_class_note(results))
    if untested := [metric for metric in metrics if _lacks_test_variance(results, metric)]:
        names = ", ".join(untested).replace("_", " ")
        notes.append(f"on a given test set there is no interval or test for {names}")
    if constant := results.column("one_class").eq(True).sum():
        notes.append(f"in {constant:,} of {total:,} results, the tuned fit predicts one class")
    if results.oracles:
        everyone = len(results.oracles) == results.table["model"].nunique()
        who = "" if everyone else f": {', '.join(map(readable, results.oracles))}"
        notes.append(f"tuned on clean labels, as an oracle{who}")
    if results.column("protocol").eq("best-of-grid").any():
        notes.append("best-of-grid is optimistic: it tunes on the folds that it scores")
    return notes + split_notes(results)


def _lacks_test_variance(results: Results, metric: str) -> bool:
    scores = results.scores(metric)
    return bool((np.isnan(scores.test_variance) & np.isfinite(scores.values)).any())


def split_notes(results: Results) -> list[str]:
    """Which rows were kept together and what leaks, with the data sets if not all are meant."""
    shown, data_sets = results.table["data"].unique(), dict[str, list[str]]()
    for name in shown:
        for note in results.splits.get(name, ()):
            data_sets.setdefault(note[0].lower() + note[1:], []).append(name)
    return [
        note if len(names) == len(shown) else f"{note} ({', '.join(names)})"
        for note, names in data_sets.items()
    ]


def one_class_note(results: Results) -> str:
    return (
        f"{results.one_class_tests.sum():,} of {len(results.table):,} results have no "
        f"{' or '.join(results.two_class_metrics)}, since a test set lacked a class"
    )


def sentence(clause: str) -> str:
    return f"{clause[0].upper()}{clause[1:]}."


def additive_units(results: Results) -> pd.Series:
    """For each row that has additive noise, the units of its deviation."""
    given, noise = results.record.get("noise"), results.column("noise")
    renamed = given if isinstance(given, dict) else {}
    specs = {name: str(renamed.get(name, name)).lower() for name in noise.unique()}
    additive = [name for name, spec in specs.items() if re.search(r"(^|\+)\s*additive\b", spec)]
    units = np.where(results.fresh_rows, "raw units", "SDs of each training column")
    return pd.Series(units, noise.index).where(noise.isin(additive))
