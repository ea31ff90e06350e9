"""Records of formats 1 and 2: the run.toml that releases 0.1 and 0.2 wrote.

A setting that a record lacks has today's default, so a new setting needs nothing here. A default
or a spelling that changes does: write the old meaning into the record's settings.
"""

import re
from typing import Any

# Those releases dropped rows with gaps, split row by row, and read every number as an amount.
_OLD_DEFAULTS = {"missing": "drop", "group": False, "detect_codes": False}
_OLD_SET, _ITS_NEW_NAME = "cardiotocography", "cardiotocography-paper"
_NUMBER_AS_SWITCH = re.compile(r"(\brelabel\s*=\s*)([-+]?[\d.]+)", re.IGNORECASE)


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
