import re
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[1] / "docs" / "tutorial.md").read_text(encoding="utf-8")
CODE = "".join(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL))


def test_the_tutorial_is_short():
    assert len(CODE.splitlines()) < 30


@pytest.mark.slow
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_the_tutorial_runs_and_makes_what_it_says(data_dir, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "tutorial"}
    exec(compile(CODE, "tutorial.md", "exec"), names)
    assert len(names["contrasts"]) == 4 * 2 * 3 and (names["contrasts"].pairs == 25).all()
    assert r"bounded\\\strut (t=4)" in Path("table.tex").read_text(encoding="utf-8")
    for name in ("ranking.pdf", "phase.pdf"):
        assert b"/FontFile2" in Path(name).read_bytes()
