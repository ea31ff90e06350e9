"""The scripts, and the README.md that lists what each has written.

A file's name begins with its script's, with hyphens: `class_tables` writes `class-tables.png`.
"""

import ast
import functools
from pathlib import Path

HERE = Path(__file__).parent
NOT_SCRIPTS = ("__init__", "__main__", "common", "index", "peers", "published")
MARK = "<!-- Written by python -m sims, and by each of its scripts. -->"
INTRODUCTION = """# Figures and tables

Each heading is a script in `sims/`, and each file's name begins with its script's.
`python -m sims` runs them all, and `python -m sims.NAME` one. With `--pdf` they also write each
figure as a PDF for a journal."""


@functools.cache
def scripts() -> list[str]:
    return sorted(path.stem for path in HERE.glob("*.py") if path.stem not in NOT_SCRIPTS)


def script_of(file: Path) -> str | None:
    """The script with the longest name that begins the file's."""
    names = [name for name in scripts() if f"{file.stem}-".startswith(name.replace("_", "-") + "-")]
    return max(names, key=len, default=None)


def section(name: str, files: list[Path]) -> str:
    source = ast.parse((HERE / f"{name}.py").read_text(encoding="utf-8"))
    purpose = (ast.get_docstring(source) or "").split("\n\n")[0]
    links = "\n".join(f"- [{file.name}]({file.name})" for file in files)
    return "\n\n".join([f"## `{name}`", purpose, links])


def files_of(name: str, out: Path) -> list[Path]:
    """The tables and pictures that a script has written."""
    files = [file for file in (*out.glob("*.csv"), *out.glob("*.png")) if script_of(file) == name]
    return sorted(files, key=lambda file: (file.stem, file.suffix))


def text(out: Path) -> str:
    written = {name: files_of(name, out) for name in scripts()}
    sections = [section(name, files) for name, files in written.items() if files]
    return "\n\n".join([MARK, INTRODUCTION, *sections]) + "\n"


def write(out: Path) -> None:
    """Write the index, unless the folder has a README.md from elsewhere."""
    page = out / "README.md"
    if not page.exists() or page.read_bytes().startswith(MARK.encode()):
        page.write_text(text(out), encoding="utf-8")


if __name__ == "__main__":
    write(HERE.parent / "figures")
