import importlib

import pytest

from jaxnoise.data.named import download
from sims import __main__ as everything


def test_every_script_can_be_run():
    names = everything.scripts()
    assert {"attribute_tables", "class_tables"} < set(names)
    assert all(callable(importlib.import_module(f"sims.{name}").run) for name in names)


def test_unavailable_data_is_named_and_later_scripts_still_run(monkeypatch, tmp_path, capsys):
    def offline(file, target):
        raise ConnectionError

    monkeypatch.delenv("JAXNOISE_DATA", raising=False)
    monkeypatch.setattr(download, "cache_folder", lambda: tmp_path / "cache")
    monkeypatch.setattr(download, "_download", offline)
    monkeypatch.setattr(everything, "scripts", lambda: ["class_crowd", "class_curves"])
    with pytest.raises(SystemExit, match=r"sims.class_crowd: .*Could not download.*JAXNOISE_DATA"):
        everything.run(tmp_path, True)
    assert (tmp_path / "class-figure-4.png").is_file()
    assert "Traceback" not in capsys.readouterr().err
