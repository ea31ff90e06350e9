"""`sweep`, `compare` and `datasets`, run in this process."""

import inspect
import shlex
import sys
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

import jaxnoise as jn
from jaxnoise.cli import app
from sims import demo
from tests.choices import read_options
from tests.records import settings_of

SMALL = "my.csv --label outcome --models squared --rates 0,0.2 --repeats 3"
MINE = """
import jax.numpy as jnp
from sklearn.naive_bayes import GaussianNB

number = 3

def my_loss(margin):
    return jnp.square(1 - margin)

def my_noise(key, X, y, rate):
    return X, -y

def interrupted(margin):
    raise KeyboardInterrupt
"""


def run(line, code=0):
    result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def error(line, code=1):
    (message,) = run(line, code).stderr.splitlines()
    assert message.startswith("Error: ")
    return message


@pytest.fixture(autouse=True)
def frame(tmp_path, monkeypatch):
    """Work in a folder that holds my.csv and the module `mine`."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(60, 2)).round(3), columns=["a", "b"])
    frame["outcome"] = np.where(frame.a + rng.normal(0, 0.4, 60) > 0, "yes", "no")
    frame.to_csv("my.csv", index=False)
    Path("mine.py").write_text(MINE)
    yield frame
    sys.modules.pop("mine", None)


@pytest.mark.slow
def test_the_chess_example_agrees_with_the_attribute_noise_paper(data_dir):
    run(
        "sweep kr-vs-kp --noise sy-de --rates 0,0.1,0.2,0.3,0.4 --models squared,logistic "
        "--repeats 200 --no-intercept --out runs/chess"
    )
    summary = pd.read_csv("runs/chess/summary.csv").query("model == 'squared'")
    # Means of 100 splits under the paper's protocol. The margins are three standard errors.
    expected = np.array([0.943, 0.937, 0.927, 0.899, 0.808])
    assert (abs(summary.accuracy - expected) <= [0.004, 0.004, 0.005, 0.006, 0.010]).all()
    assert (summary.fits == 200).all()


@pytest.mark.slow
def test_the_example_on_a_file_fills_its_folder():
    result = run("sweep my.csv --label outcome --noise boundary-laplace:lam=0.3 --out runs/mine")
    assert result.stdout.startswith("my: 60 rows, 2 features; positive class 'yes'")
    out = Path("runs/mine")
    assert (out / "figure.png").read_bytes().startswith(b"\x89PNG")
    assert (out / "figure.pdf").read_bytes().startswith(b"%PDF")
    summary = pd.read_csv(out / "summary.csv")
    pd.testing.assert_frame_equal(summary, jn.summarize(pd.read_csv(out / "results.csv")))
    assert all(f"{mean:.4f} ±" in result.stdout for mean in summary.accuracy)


@pytest.mark.slow
def test_the_demonstration_tells_its_models_apart(no_figures):
    assert run("sweep --out demo").stdout.startswith("wdbc: 569 rows")
    assert demo.SWEEP.items() <= settings_of("demo").items(), "the README's picture is of this run"
    last = pd.read_csv("demo/summary.csv").query("rate == rate.max()").set_index("model")
    assert last.accuracy_low["forward-logistic"] > last.accuracy_high["logistic"] + 0.1


@pytest.mark.slow
def test_flags_give_the_librarys_table_from_one_reading(no_figures, monkeypatch):
    opened, open_path = [], Path.open
    monkeypatch.setattr(
        Path, "open", lambda path, *a, **k: opened.append(path.name) or open_path(path, *a, **k)
    )
    run(f"sweep {SMALL} --seed 4 --alpha 1,8 --no-intercept --positive no --stratify --out o")
    assert opened.count("my.csv") == 1
    options = {"models": "squared", "rates": [0, 0.2], "repeats": 3, "seed": 4, "alpha": [1, 8]}
    table = jn.sweep(
        "my.csv", label="outcome", fit_intercept=False, positive="no", stratify=True, **options
    )
    pd.testing.assert_frame_equal(pd.read_csv("o/results.csv"), table, check_dtype=False)


@pytest.mark.parametrize("command", ["sweep", "compare"])
def test_every_keyword_has_a_flag(command):
    flags = {one.name for one in typer.main.get_command(app).commands[command].params} - {
        "spec",
        "baseline",
    }
    keywords = set(inspect.signature(getattr(jn, command)).parameters) - {"read_options"}
    assert flags == keywords | set(read_options()) | {"no_group"}


def test_without_out_it_writes_nothing_and_says_so():
    assert "Add --out DIR" in run(f"sweep {SMALL}").stdout
    assert sorted(path.name for path in Path().iterdir()) == ["mine.py", "my.csv"]


def test_a_record_runs_again_from_elsewhere_and_flags_override_it(no_figures, frame, monkeypatch):
    frame.assign(outcome=frame.outcome.mask(frame.b > 1, "maybe")).to_csv("my.csv", index=False)
    frame.head(20).to_csv("held.csv", index=False)
    result = run(f"sweep {SMALL} --positive yes --test held.csv --no-intercept --out first")
    assert "Test set held: 20 rows" in result.stdout
    monkeypatch.chdir("first")
    run("sweep --spec run.toml --out again")
    assert Path("again/results.csv").read_bytes() == Path("results.csv").read_bytes()
    run("sweep --spec run.toml --repeats 2 --fit-intercept --out other")
    settings = tomllib.loads(Path("other/run.toml").read_text())["settings"]
    assert (settings["repeats"], settings["fit_intercept"]) == (2, True)
    assert (settings["rates"], settings["positive"]) == ([0, 0.2], "yes")


def test_a_different_run_needs_overwrite(no_figures):
    run(f"sweep {SMALL} --out o")
    assert "--overwrite" in error(f"sweep {SMALL} --seed 1 --out o")
    run(f"sweep {SMALL} --seed 1 --out o --overwrite")
    assert tomllib.loads(Path("o/run.toml").read_text())["settings"]["seed"] == 1


@pytest.mark.slow
def test_users_code_comes_from_the_command_line_and_never_from_a_spec(no_figures):
    code = "--models squared,mine:my_loss,mine:GaussianNB --noise none --noise mine:my_noise"
    run(f"sweep {SMALL} --rates 0 {code} --out o")
    accuracy = pd.read_csv("o/summary.csv").set_index(["noise", "model"]).accuracy
    assert accuracy["none", "my_loss"] == pytest.approx(accuracy["none", "squared"])
    assert accuracy["none", "GaussianNB"] > 0.7
    assert accuracy["my_noise", "squared"] == pytest.approx(1 - accuracy["none", "squared"])

    del sys.modules["mine"]
    Path("spec.toml").write_text('models = ["mine:my_loss"]')
    for spec in ("o/run.toml", "spec.toml"):
        assert "never imports" in error(f"sweep --spec {spec}")
    assert "mine" not in sys.modules
    run(f"sweep --spec o/run.toml {code} --out o")


@pytest.mark.parametrize(
    ("reference", "words"),
    [
        ("absent:loss", "there is no module 'absent'"),
        ("needy:loss", "No module named 'absent'"),
        ("broken:loss", "SyntaxError"),
        ("mine:my_los", "Did you mean 'my_loss'"),
        ("mine:number", "int, which is not a model"),
        ("mine.py:my_loss", "leave out .py"),
        ("gce:q", "write key=number"),
    ],
)
def test_a_failed_import_names_its_cause(reference, words):
    Path("needy.py").write_text("import absent")
    Path("broken.py").write_text("def")
    assert words in error(f"sweep {SMALL} --models {reference}")


def test_commas_within_a_models_options_do_not_split_it():
    models = "squared, forward-logistic:pos=0.3,neg=0.1,mine:GaussianNB,gce:q=0.5"
    expected = "Choices: squared, forward-logistic:pos=0.3,neg=0.1, GaussianNB, gce:q=0.5."
    assert error(f"sweep {SMALL} --models '{models}' --baseline absent").endswith(expected)


@pytest.mark.slow
@pytest.mark.parametrize("protocol", ["nested", "best-of-grid"])
def test_compare_reports_wins_and_what_its_protocol_means(protocol, frame, no_figures):
    frame.to_csv("twin.csv", index=False)
    result = run(
        "compare my.csv twin.csv --label outcome --models squared,sklearn.dummy:DummyClassifier "
        f"--alpha 1,4 --folds 3 --repeats 4 --protocol {protocol} --out o"
    )
    assert [line[:5] for line in result.stdout.splitlines()[:2]] == ["my: 6", "twin:"]
    assert ("optimistic" in result.stdout) == (protocol == "best-of-grid")
    assert pd.read_csv("o/wins.csv").iloc[0].tolist() == ["squared", "DummyClassifier"] + 2 * [
        2,
        0,
        0,
    ]
    assert result.stdout.count("2/0/0") == 1 and "Nadeau and Bengio" in result.stdout
    first = pd.read_csv("o/summary.csv").iloc[0]
    assert f"± {first.accuracy_corrected_high - first.accuracy:.4f}" in result.stdout


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (f"sweep {SMALL} --rates 0,x", "--rates takes numbers"),
        (f"sweep {SMALL} --rates 1.5", "1.5"),
        (f"sweep {SMALL} --models sqared", "Did you mean 'squared'"),
        (f"sweep {SMALL} --noise unifrom", "Did you mean 'uniform'"),
        (f"sweep {SMALL} --label [/outcom]", "'[/outcom]'"),
        (f"sweep {SMALL} --out my.csv", "Choose another --out"),
        ("sweep absent.csv", "absent.csv"),
        ("sweep --spec absent.toml", "absent.toml"),
        ("compare", "at least one data set"),
        ("datasets voet", "Did you mean 'vote'"),
    ],
)
def test_bad_input_is_one_line(line, words):
    assert words in error(line)


@pytest.mark.parametrize(
    ("line", "words"),
    [("sweep --repeats many", "--repeats"), ("sweep --rate 1", "--rates"), ("swep", "swep")],
)
def test_a_wrong_flag_is_one_line(line, words):
    assert words in error(line, 2)


def test_users_text_is_not_markup(frame):
    frame.replace({"yes": "[red]:smile:", "no": "[/b]"}).to_csv("my.csv", index=False)
    printed = run(f"sweep {SMALL}").stdout
    assert "'[red]:smile:'" in printed and "'[/b]'" in printed


@pytest.mark.slow
def test_failed_fits_are_counted_and_warned_of_in_one_line():
    result = run(f"sweep {SMALL} --rates 0 --models logistic --max-steps 1")
    (warning,) = result.stderr.splitlines()
    assert warning.startswith("Warning: 3 of 3 fits") and "step-limit" in warning
    assert "3 of 3 fits did not converge" in result.stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    ("data", "units"), [(SMALL, "SDs of each training column"), ("square", "raw units")]
)
def test_additive_noise_has_its_units(data, units):
    printed = run(f"sweep {data} --noise additive --models squared --rates 1 --repeats 2").stdout
    assert f"standard deviation, in {units}." in printed


@pytest.mark.parametrize(("flag", "words"), [("--out o", "same command"), ("", "With --out")])
def test_ctrl_c_says_how_to_continue(flag, words):
    assert (
        words in run(f"sweep my.csv --label outcome --models mine:interrupted {flag}", 130).stderr
    )


def test_datasets_lists_the_whole_catalog():
    printed = "".join(run("datasets").stdout.split())
    for entry in jn.datasets.catalog().itertuples():
        for text in (f"{entry.name}: {entry.rows:,}", entry.source, entry.credit, entry.caveats):
            assert "".join(text.split()) in printed


def test_version():
    assert run("--version").stdout == f"jaxnoise {jn.__version__}\n"
