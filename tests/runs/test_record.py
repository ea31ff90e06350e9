import functools
import os
import subprocess
import sys
import tomllib

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import tomli_w
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxnoise as jn
from jaxnoise.runs.identity import digest
from jaxnoise.runs.record import plain_settings
from jaxnoise.runs.spec import read_spec
from sims.common import penalty


@pytest.fixture
def spec(tmp_path):
    def read(text, supplied=()):
        (tmp_path / "spec.toml").write_text(text, "utf-8")
        return read_spec(tmp_path / "spec.toml", "sweep", set(supplied))

    return read


def recorded(**settings):
    plain = plain_settings("sweep", settings)
    return tomli_w.dumps({"format": 3, "command": "sweep", "settings": plain})


def test_settings_come_back_as_plain_values(spec):
    text = recorded(
        data="WDBC",
        noise=[jn.noise.AsyIn([0.12, 0.23]), "uniform"],
        models={"mine": "gce:q=0.5", "base": "squared"},
        rates=(0.0, np.float64(0.1)),
        repeats=np.int64(3),
        positive="<=50K",
        drop=pd.Index(["a", "b"]),
        header=False,
        tol=None,
    )
    assert spec(text) == {
        "data": "WDBC",
        "noise": ["asy-in:p=0.12/0.23", "uniform"],
        "models": {"mine": "gce:q=0.5", "base": "squared"},
        "rates": [0.0, 0.1],
        "repeats": 3,
        "positive": "<=50K",
        "drop": ["a", "b"],
        "header": False,
    }


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.text(), st.lists(st.floats(allow_nan=False)), st.integers(0, 2**70))
def test_toml_keeps_every_value_exactly(label, alpha, seed):
    given = {"label": label, "alpha": alpha, "seed": seed}
    assert tomllib.loads(recorded(**given))["settings"] == given


class OwnUniform(jn.noise.Uniform):
    pass


@pytest.mark.parametrize(
    ("key", "value", "remedy"),
    [
        ("models", ["squared", lambda margin: -margin], "`models=module:name`"),
        ("models", {"mine": jn.models.get("gce")}, "`models=module:name`"),
        (
            "noise",
            jn.noise.from_function(lambda *rows: rows, name="uniform"),
            "`noise=module:name`",
        ),
        ("noise", OwnUniform(0.1), "`noise=module:name`"),
        ("data", (np.eye(2), [0, 1]), "as `data=`"),
        ("test", pd.DataFrame({"a": [1]}), "as `test=`"),
        ("clean_label", [0, 1], "as `clean_label=`"),
    ],
)
def test_code_and_memory_must_be_supplied_again(spec, key, value, remedy):
    text = recorded(seed=1, **{key: value})
    with pytest.raises(ValueError, match=remedy):
        spec(text)
    assert spec(text, supplied=[key]) == {"seed": 1}


def defined(source):
    namespace = {"__name__": "mine", "jnp": jnp, "jax": jax}
    exec(source, namespace)
    return namespace["f"]


def many_things():
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    def scaled(k):
        return lambda margin: k * margin

    sources = [
        "f = lambda m: jnp.exp(-m)",
        "f = lambda m: jnp.tanh(-m)",
        "f = lambda m: m + 1",
        "f = lambda m: m - 1",
        "f = lambda m, k=1: m * k",
        "f = lambda m, k=2: m * k",
        *(f"K = {k}\ndef g(m): return K * f(m)\ndef f(m): return g(m)" for k in (1, 2)),
        *(f"f = jax.jit(lambda m: m * {k})" for k in (1, 2)),
        *(f"class C:\n def loss(self): return {k}\nf = C()" for k in (1, 2)),
        *(f"class C: pass\nf = C(); f.q = {k}; f.me = f" for k in (1, 2)),
    ]
    return [
        *map(defined, sources),
        *map(scaled, (1, 2, jnp.ones(2), jnp.zeros(2), jax.random.key(0), jax.random.key(1))),
        *(functools.partial(jnp.maximum, k) for k in (0, 1)),
        *(jn.models.from_margin(f) for f in (jnp.exp, jax.nn.softplus, scaled(1), scaled(2))),
        *(jn.models.get("gce", q=q) for q in (0.5, 0.6)),
        *(make_pipeline(LogisticRegression(**penalty(alpha))) for alpha in (1, 2)),
        *(LogisticRegression(random_state=np.random.RandomState(seed)) for seed in (0, 1)),
        *(np.arange(5000.0) + (np.arange(5000) == row) for row in (2500, 2501)),
        *(pd.DataFrame({name: [text]}) for name in "ab" for text in "xy"),
    ]


def test_digests_tell_things_apart_and_ignore_addresses():
    first, second = many_things(), many_things()
    assert list(map(digest, first)) == list(map(digest, second))
    assert len(set(map(digest, first))) == len(first)


def test_comments_and_position_do_not_change_a_function():
    assert digest(defined("def f(m): return -m")) == digest(
        defined("\n\ndef f(m):\n  return -m  # x")
    )


def test_a_digest_is_the_same_in_another_process():
    source = (
        "S = {'a', 'b', 'c', 'd'}\nclass C: pass\nf = lambda m, c=C(): m in S or m in {'x', 'y'}"
    )
    script = (
        "from jaxnoise.runs.identity import digest\n"
        f"space = {{'__name__': 'mine'}}; exec({source!r}, space); print(digest(space['f']))"
    )
    there = subprocess.check_output(
        [sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": "1"}, text=True
    )
    assert there.strip() == digest(defined(source))
