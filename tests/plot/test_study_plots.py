import io
import itertools

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

import jaxnoise as jn


def results(**varied):
    grid = {"data": ["d"], "noise": ["uniform"], "rate": [0.2], "model": ["logistic", "hinge"]}
    grid |= {"repeat": range(4), "train_size": [50], "alpha": [1.0], "beta": [np.nan]} | varied
    table = pd.DataFrame(itertools.product(*grid.values()), columns=list(grid))
    return table.assign(accuracy=np.random.default_rng(0).random(len(table)), status="converged")


def test_lines_and_bands_show_the_means_and_intervals():
    table = results(rate=[0.2, 0.0, 0.1]).assign(held_out=10)
    figure = jn.plot.sweep(table)
    (ax,) = figure.axes
    scores = table[table.model == "logistic"].groupby("rate").accuracy
    np.testing.assert_allclose(ax.lines[0].get_xydata(), scores.mean().reset_index())
    x, y = ax.collections[0].get_paths()[0].vertices.T
    at_01 = scores.get_group(0.1)
    interval = stats.t.interval(0.95, 3, at_01.mean(), at_01.std() * np.sqrt(1 / 4 + 10 / 50))
    assert sorted(y[x == 0.1]) == pytest.approx(list(interval))
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("Noise rate", "Test accuracy")
    assert [text.get_text() for text in figure.legends[0].texts] == ["logistic", "hinge"]
    assert ax.lines[0].get_color() != ax.lines[1].get_color()


@pytest.mark.parametrize(
    ("varied", "xlabel", "titles"),
    [
        ({"rate": [0, 0.1], "noise": ["a", "b"]}, "Noise rate", ["a noise", "b noise"]),
        ({"rate": [0, 0.1], "train_size": [9, 20, 90]}, "Training rows", ["rate 0", "rate 0.1"]),
        ({"alpha": [0, 1, 100]}, "Penalty α", ["d, uniform noise, rate 0.2"]),
        ({"rate": [0, 0.1], "data": list("vwxyz")}, "Noise rate", list("vwxyz")),
    ],
)
def test_what_varies_sets_the_axis_and_the_panels(varied, xlabel, titles):
    figure = jn.plot.sweep(results(**varied))
    assert [ax.get_title() for ax in figure.axes] == titles
    assert figure.axes[-1].get_xlabel() == xlabel


def test_a_rate_that_drifts_with_the_training_size_is_not_an_axis():
    table = results(train_size=[10, 20, 30])
    (ax,) = jn.plot.sweep(table.assign(rate=0.2 + 0.01 / table.train_size)).axes
    assert ax.get_xlabel() == "Training rows"


def test_tuned_penalties_are_not_an_axis():
    table = results(rate=[0, 0.1])
    (ax,) = jn.plot.sweep(table.assign(alpha=2.0 ** np.arange(len(table)))).axes
    assert ax.get_xlabel() == "Noise rate"


def test_a_model_without_the_setting_is_a_level_in_every_panel():
    grid = results(model=["asym-laplace"], alpha=[1, 2, 4], beta=[1, 2])
    forest = results(model=["forest"], alpha=[np.nan])
    figure = jn.plot.sweep(pd.concat([grid, forest]))
    assert len(figure.axes) == 2
    level = forest.accuracy.mean()
    for ax in figure.axes:
        np.testing.assert_allclose(ax.lines[1].get_xydata(), [[1, level], [4, level]])


def test_a_single_rate_gives_a_dot_for_each_model():
    table = results()
    (ax,) = jn.plot.sweep(table).axes
    assert [label.get_text() for label in ax.get_yticklabels()] == ["logistic", "hinge"]
    assert ax.lines[3].get_xdata() == pytest.approx([table.accuracy[4:].mean()])


def test_a_comparison_has_a_band_for_each_data_set_and_says_what_failed():
    table = results(data=["x", "y"]).drop(columns=["noise", "rate", "train_size", "status"])
    figure = jn.plot.compare(table.assign(protocol="best-of-grid", fits=10, failed=1))
    assert [label.get_text() for label in figure.axes[0].get_yticklabels()] == ["x", "y"]
    caption = figure.legends[0].get_title().get_text()
    assert "optimistic" in caption and "16 of 160 fits did not converge" in caption


def test_a_comparison_shows_the_corrected_interval_and_says_so():
    table = results(model=["hinge"]).assign(protocol="nested")
    table = table.assign(fold_0=table.accuracy - 0.1, fold_1=table.accuracy + 0.1)
    (ax,) = jn.plot.compare(table).axes
    (row,) = jn.summarize(table).itertuples()
    assert list(ax.lines[0].get_xdata()) == [
        row.accuracy_corrected_low,
        row.accuracy_corrected_high,
    ]
    assert "corrected" in ax.get_xlabel()


def test_an_accuracy_axis_stays_within_0_and_1_and_a_difference_need_not():
    table = results(rate=[0, 0.1], noise=["a", "b"], repeat=range(2))
    assert {ax.get_ylim() for ax in jn.plot.sweep(table).axes} == {(0, 1)}
    assert jn.plot.sweep(results(repeat=range(2))).axes[0].get_xlim() == (0, 1)
    assert jn.plot.sweep(table, baseline="hinge").axes[0].get_ylim()[0] < 0
    low, high = jn.plot.sweep(table.assign(accuracy=1.0)).axes[0].get_ylim()
    assert 0.9 < low < high == 1


def test_legends_name_models_in_words_and_keep_them_apart():
    models = ["mlp:loss=mine:capped,hidden=16", "mine:capped", "a:own", "b:own", "Mine: the best"]
    figure = jn.plot.sweep(results(rate=[0, 0.1], model=models))
    assert [text.get_text() for text in figure.legends[0].texts] == [
        "mlp (capped loss, hidden = 16)",
        "capped",
        "a:own",
        "b:own",
        "Mine: the best",
    ]


def test_without_accuracy_the_first_metric_is_drawn_and_its_gaps_counted():
    table = results(rate=[0, 0.1])
    table = table.assign(accuracy=np.nan, auc=table.accuracy.where(table.index > 2))
    figure = jn.plot.sweep(table)
    assert figure.axes[0].get_ylabel() == "Test AUC"
    assert "3 of 16 results have no auc, since" in figure.legends[0].get_title().get_text()


def test_each_panel_of_additive_noise_has_its_units():
    table = results(rate=[0, 1], data=["d", "square"], noise=["mine", "uniform"])
    table.attrs["settings"] = {"noise": {"mine": "additive", "uniform": "uniform"}}
    assert [ax.get_xlabel().partition("\n")[2] for ax in jn.plot.sweep(table).axes] == [
        "(additive: in SDs of each training column)",
        "",
        "(additive: in raw units)",
        "",
    ]
    assert "training column" in jn.plot.sweep(results(noise=["additive:sd=1"])).axes[0].get_xlabel()


def test_it_draws_on_the_callers_axes():
    figure = Figure()
    axes = figure.subplots(1, 2)
    table = results(rate=[0, 0.1], noise=["a", "b"])
    assert jn.plot.sweep(table, ax=axes) is figure
    assert [len(ax.lines) for ax in axes] == [2, 2]
    assert axes[0].get_legend() is not None and not figure.legends
    with pytest.raises(ValueError, match="2 panels, but ax holds 1"):
        jn.plot.sweep(table, ax=axes[0])


@pytest.mark.parametrize("rates", [[0.1], [0, 0.1]])
def test_users_text_is_not_mathtext(rates):
    table = results(rate=rates, data=[r"$\a$"], noise=["$^$", "{x}"], model=["_m", "$_$"])
    figure = jn.plot.sweep(table)
    figure.savefig(io.BytesIO(), format="png", dpi=30)
    assert [text.get_text().strip() for text in figure.legends[0].texts] == ["_m", r"\$_\$"]


def test_what_cannot_be_drawn_is_refused():
    with pytest.raises(ValueError, match="Did you mean 'accuracy'"):
        jn.plot.sweep(results(), metric="acuracy")
    with pytest.raises(ValueError, match="finite log_loss"):
        jn.plot.sweep(results().assign(log_loss=np.nan), metric="log_loss")
    with pytest.raises(ValueError, match="results of compare"):
        jn.plot.compare(results())
    with pytest.raises(ValueError, match="65 panels"):
        jn.plot.sweep(results(rate=[0, 0.1], data=range(65)))
