"""The manual's links lead somewhere, and each of its examples runs."""

import os
import re
import subprocess
import sys
import types
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "figures" / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
RUN, SHOWN = ("python", "sh"), ("text", "toml", "latex", "csv")
SAVED_AS = re.compile(r"[#%] ([\w-]+\.\w+)\n")  # as a block's first line
GENERATED = ("api.md", "commands.md")  # whose blocks are signatures
NEED_PUBLIC_DATA = ("data.md", "your-own-code.md")


def blocks_of(page):
    return [] if page.name in GENERATED else BLOCK.findall(page.read_text(encoding="utf-8"))


def run_commands(commands):
    """`make` would install the package and start these tests again, so it only plans its work."""
    commands = re.sub(r"^make ", f"make --dry-run -C '{ROOT}' ", commands, flags=re.MULTILINE)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "PYTHONPATH": str(ROOT)}
    done = subprocess.run(["bash", "-ec", commands], env=environment, capture_output=True)
    assert done.returncode == 0, f"{commands}\n{done.stderr.decode()}"


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", filter(blocks_of, PAGES), ids=lambda page: str(page.relative_to(ROOT))
)
def test_every_example_runs(page, tmp_path, monkeypatch, request):
    """In order, in one folder, as a reader would."""
    if page.name in NEED_PUBLIC_DATA:
        request.getfixturevalue("data_dir")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "page", types.ModuleType("page"))
    for language, block in blocks_of(page):
        assert language in (*RUN, *SHOWN), block
        if saved := SAVED_AS.match(block):
            Path(saved[1]).write_text(block, encoding="utf-8")
        if language == "python":
            exec(compile(block, page.name, "exec"), vars(sys.modules["page"]))
        elif language == "sh":
            run_commands(block)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(
        r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")
    ):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_index_lists_every_page():
    index = (ROOT / "docs" / "README.md").read_text(encoding="utf-8")
    pages = {page.name for page in ROOT.glob("docs/*.md")} - {"README.md"}
    assert [page for page in sorted(pages) if f"]({page})" not in index] == []
