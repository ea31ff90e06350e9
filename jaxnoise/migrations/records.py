"""Records of formats 1 and 2: the run.toml that releases 0.1 and 0.2 wrote.

A setting that a record lacks has today's default, so a new setting needs nothing here. A default
or a spelling that changes does: write the old meaning into the record's settings, in
`upgraded_record` if the old run can only be read so, and otherwise in `as_it_ran`.
"""

import re
from collections.abc import Iterator
from typing import Any

# Those releases dropped rows with gaps, split row by row, and read every number as an amount.
_OLD_DEFAULTS = {"missing": "drop", "group": False, "detect_codes": False}
_OLD_SET, _ITS_NEW_NAME = "cardiotocography", "cardiotocography-paper"
_NUMBER_AS_SWITCH = re.compile(r"(\brelabel\s*=\s*)([-+]?[\d.]+)", re.IGNORECASE)
_MLP, _RBF = (re.compile(rf"\s*{name}\s*(:|$)", re.IGNORECASE) for name in ("mlp", "rbf"))
_INSTANCE = re.compile(r"(^|\+)\s*instance\b", re.IGNORECASE)
_RATES_BY_COLUMN = re.compile(r"\s*asy[-_]in\s*:\s*p\s*=([\d\s.e-]+/[\d\s./e-]+)", re.IGNORECASE)
_TAKES_RATES = re.compile(r"\b(forward|unbiased|weighted|auto)[-_]", re.IGNORECASE)
_LEARNS_RATES = re.compile(r"\bflip[-_]logistic", re.IGNORECASE)


def upgraded_record(record: dict[str, Any]) -> dict[str, Any]:
    """A run's record with today's sections and settings.

    Its `format` and `versions` still say what wrote it, which keeps its rows apart from new ones.
    """
    if record.get("format") not in (1, 2):
        return record
    upgraded: dict[str, Any] = record | {"traces": {}}  # format 2's are of other programs
    if not isinstance(record.get("settings"), dict):
        return upgraded
    settings = upgraded["settings"] = _OLD_DEFAULTS | record["settings"]
    if "noise" in settings:
        settings["noise"] = _with_boolean_switches(settings["noise"])
    for key in settings.keys() & {"data", "test"}:
        settings[key] = _with_new_set_names(settings[key])
    if settings.get("data") != record["settings"].get("data"):
        upgraded["datasets"] = [
            entry | {"name": _with_new_set_names(entry.get("name"))}
            for entry in record.get("datasets", [])
        ]
    return upgraded


def _with_new_set_names(source: object) -> object:
    """A record names a file by its absolute path, so a bare name is a named set's."""
    if isinstance(source, list):
        return [_with_new_set_names(one) for one in source]
    return _ITS_NEW_NAME if str(source).strip().lower() == _OLD_SET else source


def _with_boolean_switches(noise: object) -> object:
    """Those releases took any number for `relabel` in a noise's name, and all but 0 as true."""
    if isinstance(noise, dict):
        return {name: _with_boolean_switches(one) for name, one in noise.items()}
    if isinstance(noise, list):
        return [_with_boolean_switches(one) for one in noise]
    if not isinstance(noise, str):
        return noise
    return _NUMBER_AS_SWITCH.sub(
        lambda found: found[1] + ("true" if found[2].strip("+-0.") else "false"), noise
    )


def as_it_ran(record: dict[str, Any]) -> dict[str, Any]:
    """The settings to change, so that today's release computes what the record's release did."""
    if record.get("format") not in (1, 2):
        return {}
    settings = record["settings"]
    changed = {
        "models": _with_old_learning_rate(settings),
        "rates": _rates_of_touched_columns(settings),
        "tune_by": _old_criterion(record),
    }
    return {key: value for key, value in changed.items() if value is not None}


def what_differs(record: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Each setting that gives other results than it did even so, and how."""
    if record.get("format") not in (1, 2):
        return
    settings, changed = record["settings"], as_it_ran(record)
    models, noises = (_texts(settings.get(key)).values() for key in ("models", "noise"))
    if any(map(_RBF.match, models)):
        yield "models", "rbf now has the table's own columns beside its random features"
    if any(map(_INSTANCE.search, noises)):
        yield "noise", "instance noise now draws its weights for each repeat"
    if any(_touched_share(noise) < 1 for noise in noises):
        said = "the rate of asy-in noise is now that of the columns that it touches"
        if "rates" in changed:
            said += f", so the same noise has the rates {changed['rates']}"
        yield "rates", said
    if _is_tuned_by_default(record) and "tune_by" not in changed:
        if any(map(_LEARNS_RATES.search, models)):
            yield "tune_by", "flip-logistic is now tuned by own-loss"
        yield "tune_by", "where a class is rare, tuning may now go by balanced accuracy"


def _texts(parts: object) -> dict[str, str]:
    """A record's models or noises, by their names in its table."""
    if isinstance(parts, dict):
        return {name: str(part) for name, part in parts.items()}
    listed = parts if isinstance(parts, list) else [] if parts is None else [parts]
    return {str(part).strip().lower(): str(part) for part in listed}


def _with_old_learning_rate(settings: dict[str, Any]) -> dict[str, str] | None:
    """`mlp` had 0.001 on any table. Each model keeps its name."""
    if "optimizer" in settings or "learning_rate" in str(settings.get("model_grid")):
        return None
    models = _texts(settings.get("models"))
    slower = {
        name: f"{model}{',' if ':' in model else ':'}learning_rate=0.001"
        for name, model in models.items()
        if _MLP.match(model) and "learning_rate" not in model
    }
    return models | slower if slower else None


def _touched_share(noise: str) -> float:
    """Of the columns, under a noise that has a rate for each. A rate was the mean over them all."""
    found = _RATES_BY_COLUMN.search(noise)
    rates = found[1].split("/") if found else []
    touched = [rate for rate in rates if re.match(r"[^e]*[1-9]", rate)]
    return len(touched) / len(rates) if touched else 1.0


def _rates_of_touched_columns(settings: dict[str, Any]) -> list[float] | None:
    """All of a study's noises have the same `rates`, so they must all need the same factor."""
    noises, rates = _texts(settings.get("noise")).values(), settings.get("rates")
    shares = set(map(_touched_share, noises))
    if len(shares) != 1 or not all(map(_RATES_BY_COLUMN.fullmatch, noises)):
        return None
    [share] = shares
    if share == 1 or not isinstance(rates, list) or any(isinstance(r, str) for r in rates):
        return None
    return [round(rate / share, 12) for rate in rates]


def _is_tuned_by_default(record: dict[str, Any]) -> bool:
    settings = record["settings"]
    is_tuned = record.get("command") == "compare" or bool(settings.get("tune"))
    return is_tuned and "tune_by" not in settings


def _old_criterion(record: dict[str, Any]) -> str | None:
    """0.1 tuned by accuracy, and 0.2 too unless a model was given its rates. One must serve all."""
    if not _is_tuned_by_default(record):
        return None
    settings = record["settings"]
    models = _texts(settings.get("models")).values()
    if record["format"] == 1:
        return "accuracy"
    if any(model.startswith("<python") for model in models):  # which may or may not be given them
        return None
    takes_rates = [bool(_TAKES_RATES.search(model)) for model in models]
    searches_rates = re.search(r"'(pos|neg)'", str(settings.get("model_grid")))
    if not any(takes_rates):
        return "accuracy"
    return "corrected-accuracy" if all(takes_rates) and not searches_rates else None
