import importlib

import pytest

from sims import __main__ as everything
from sims import class_crowd, class_curves, index
from sims.common import FIGURES


def test_every_script_can_be_run():
    names = index.scripts()
    assert {"attribute_tables", "class_tables"} < set(names)
    assert all(callable(importlib.import_module(f"sims.{name}").run) for name in names)


def test_unavailable_data_is_named_and_later_scripts_still_run(
    monkeypatch, tmp_path, capsys, no_data
):
    def offline(*arguments, **options):
        raise ConnectionError

    monkeypatch.setattr("platformdirs.user_cache_path", lambda _: tmp_path / "cache")
    monkeypatch.setattr("requests.get", offline)
    with pytest.raises(SystemExit, match=r"sims.class_crowd: .*Could not download.*JAXNOISE_DATA"):
        everything.run(tmp_path, True, ["class_crowd", "class_curves"])
    assert (tmp_path / "class-curves-asymmetric.png").is_file()
    assert "Traceback" not in capsys.readouterr().err


def test_a_stopped_run_continues_and_a_whole_one_starts_afresh(monkeypatch, tmp_path):
    calls = []

    def crowd(out, quick):
        calls.append("crowd")
        (out / "class-crowd.csv").touch()

    def curves(out, quick):
        calls.append("curves")
        if len(calls) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(class_crowd, "run", crowd)
    monkeypatch.setattr(class_curves, "run", curves)
    names = ["class_crowd", "class_curves"]
    with pytest.raises(KeyboardInterrupt):
        everything.run(tmp_path, True, names)
    assert "(class-crowd.csv)" in (tmp_path / "README.md").read_text()
    everything.run(tmp_path, True, names)
    everything.run(tmp_path, True, names)
    assert calls == ["crowd", "curves", "curves", "crowd", "curves"]


def test_the_index_shows_every_figure_and_table():
    page = (FIGURES / "README.md").read_text(encoding="utf-8")
    assert page == index.text(FIGURES), "make docs writes it again"
    files = [file.name for file in FIGURES.glob("[!.]*") if file.suffix not in (".md", ".pdf")]
    assert [name for name in files if f"({name})" not in page or "_" in name] == []


def test_the_index_spares_a_readme_from_elsewhere(tmp_path):
    (tmp_path / "README.md").write_text("mine")
    index.write(tmp_path)
    assert (tmp_path / "README.md").read_text() == "mine"
