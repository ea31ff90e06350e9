import ast
import graphlib
import re
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "jaxnoise"
PURE = {"core", "models", "noise"}
ALLOWED = {
    "core": set(),
    "spec": {"core"},
    "data": {"core", "spec"},
    "datasets": {"data"},
    "models": {"core"},
    "noise": {"core"},
    "linear": PURE,
    "networks": PURE | {"linear"},
    "exact": PURE | {"linear", "data"},
    "estimator": PURE | {"linear", "data", "engine", "migrations"},
    "runs": PURE | {"linear", "data", "spec", "migrations", "stats"},
    "migrations": {"core", "models", "noise", "data", "runs"},
    "engine": PURE | {"linear", "data", "networks"},
    "stats": {"core", "data", "migrations"},
    "studies": PURE | {"linear", "exact", "data", "engine", "runs", "spec", "stats"},
    "deploy": PURE | {"linear", "data", "engine", "runs", "spec", "stats", "studies"},
    "plot": PURE | {"linear", "exact", "data", "runs", "stats"},
}


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def imports(part):
    for path in [*PACKAGE.glob(f"{part}.py"), *PACKAGE.glob(f"{part}/**/*.py")]:
        yield from imports_of(path)


def test_every_part_has_a_place():
    parts = {path.stem for path in PACKAGE.iterdir() if path.suffix != ".typed"}
    assert {part for part in parts if not part.startswith("_")} == {*ALLOWED, "cli"}


@pytest.mark.parametrize("part", ALLOWED)
def test_imports_point_one_way(part):
    used = {name.split(".")[1] for name in imports(part) if name.startswith("jaxnoise.")}
    assert {name for name in used if not name.startswith("_")} <= ALLOWED[part] | {part}


@pytest.mark.parametrize("part", ["models", "noise", "linear"])
def test_the_core_does_no_input_or_output(part):
    libraries = {name.split(".")[0] for name in imports(part)}
    assert not libraries & {"pandas", "matplotlib", "sklearn", "os", "pathlib", "warnings"}


@pytest.mark.slow
def test_importing_leaves_jax_alone():
    script = """
import sys, jaxnoise as jn
jn.datasets.load("square")
assert "jax" not in sys.modules
import jax
before = dict(jax.config.values)
for name in jn.__all__:
    getattr(jn, name)
assert {name: jax.config.values[name] for name in before} == before and not jax.live_arrays()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_simulations_import_only_public_names():
    pinned = (PACKAGE.parent / "tests" / "public_surface.txt").read_text().splitlines()
    public = {line.split()[0].replace("jn.", "jaxnoise.", 1) for line in pinned}
    used = {name for name in imports("../sims") if name.startswith("jaxnoise.")}
    assert used and used <= public


def test_no_modules_import_each_other_in_a_circle():
    def module_of(name):
        """The module that an imported name is, or is in."""
        while name not in files:
            name = name.rpartition(".")[0]
        return name

    paths = {
        path: path.relative_to(PACKAGE.parent).with_suffix("") for path in PACKAGE.rglob("*.py")
    }
    files = {".".join(name.parts).removesuffix(".__init__"): path for path, name in paths.items()}
    graph = {
        module: {module_of(name) for name in imports_of(path) if name.startswith("jaxnoise.")}
        - {module, "jaxnoise"}  # whose names load on first use
        for module, path in files.items()
    }
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(files)


def test_only_the_command_line_names_flags():
    """The library names a keyword in backticks, which the command line prints as its flag."""
    library = (path for path in PACKAGE.rglob("*.py") if not {"cli", "spec"} & set(path.parts[-2:]))
    found = [
        f"{path.relative_to(PACKAGE)}:{node.lineno}"
        for path in library
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Constant) and re.search(r"(?<![\w-])--[a-z]{2}", str(node.value))
    ]
    assert found == []


@pytest.mark.slow
@pytest.mark.parametrize("setting", ["", "gc.disable()", "gc.freeze()"])
def test_a_study_leaves_the_garbage_collector_as_it_found_it(setting):
    script = f"""
import gc, jaxnoise as jn
{setting}
before = gc.isenabled(), gc.get_threshold()
jn.sweep("square", rates=0.1, repeats=1, models="squared", train_size=20)
assert (gc.isenabled(), gc.get_threshold()) == before
assert (gc.get_freeze_count() > 5000) == {"freeze" in setting}
"""
    subprocess.run([sys.executable, "-c", script], check=True)
