"""The manual's links lead somewhere, and each of its examples runs."""

import os
import re
import shutil
import subprocess
import sys
import types
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [
    *sorted(ROOT.glob("*.md")),
    ROOT / "figures" / "README.md",
    *sorted(ROOT.glob("docs/*.md")),
]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
RUN, SHOWN = ("python", "sh"), ("text", "toml", "latex", "csv")
SAVED_AS = re.compile(r"[#%] ([\w-]+\.\w+)\n")  # as a block's first line
TUTORIAL = ROOT / "docs" / "your-own-code.md"
NEED_PUBLIC_DATA = ("commands.md", "data.md", TUTORIAL.name)


def blocks_of(page):
    return BLOCK.findall(page.read_text(encoding="utf-8"))


def has_examples(page):
    return any(language in RUN for language, _ in blocks_of(page))


def run_commands(commands):
    """`make` would install the package and start these tests again, so it only plans its work."""
    commands = re.sub(r"^make ", f"make --dry-run -C '{ROOT}' ", commands, flags=re.MULTILINE)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "PYTHONPATH": str(ROOT)}
    done = subprocess.run(["bash", "-ec", commands], env=environment, capture_output=True)
    assert done.returncode == 0, f"{commands}\n{done.stderr.decode()}"


@pytest.fixture
def run_examples(tmp_path, monkeypatch, request):
    """Runs a page in order, in one folder, as a reader would. Gives the names that it defined."""

    def run(page):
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
        return sys.modules["page"]

    return run


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if has_examples(page) and page != TUTORIAL],  # which has its own test
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_every_example_runs(page, run_examples):
    run_examples(page)


@pytest.mark.slow
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_the_tutorials_examples_lead_from_a_loss_to_a_paper(run_examples):
    contrasts = run_examples(TUTORIAL).contrasts
    assert len(contrasts) == 4 * 2 * 3 and (contrasts.pairs == 25).all()
    assert r"bounded\\\strut (t=4)" in Path("table.tex").read_text(encoding="utf-8")
    for name in ("ranking.pdf", "phase.pdf"):
        assert b"/FontFile2" in Path(name).read_bytes()

    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex to compile the paper")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper"]
    for _ in range(2):  # the second pass finds the table's number
        log = subprocess.run(command, capture_output=True, errors="replace")
        assert log.returncode == 0, log.stdout[-1500:]
    assert not re.search("Overfull|too large|undefined", log.stdout), log.stdout


def test_the_way_from_a_loss_to_a_paper_is_short():
    text = TUTORIAL.read_text(encoding="utf-8")
    section = text.split("\n## From a loss to a paper\n")[1].split("\n## ")[0]
    code = "".join(block for language, block in BLOCK.findall(section) if language == "python")
    assert 0 < len(code.splitlines()) < 30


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
