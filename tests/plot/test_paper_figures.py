"""Grids of panels, differences, diagrams of ranks, phase maps, and their fitness for print."""

import io
import itertools
import pickle
import warnings

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure

import jaxnoise as jn
from tests.fixtures.tables import crossed, joined, read_back

RATES = [0.0, 0.1, 0.2]


def legend(figure):
    return [text.get_text() for text in figure.legends[0].texts]


def caption(figure):
    return figure.legends[0].get_title().get_text() if figure.legends else figure.get_supxlabel()


def two_rates(**varied):
    table = crossed(noise=["cc"], noise_pos=RATES, noise_neg=[0.0, 0.3], **varied)
    return table.assign(rate=0.4 * table.noise_pos + 0.6 * table.noise_neg)


def test_data_sets_are_rows_and_noises_are_columns_even_with_a_gap():
    table = crossed(data=["a", "b"], noise=["u", "v", "w"], rate=RATES)
    table = table[(table.data + table.noise) != "bv"]
    table = table.assign(train_size=table.data.map({"a": 50, "b": 70}))
    places = {
        ax.get_title(): (ax.get_subplotspec().rowspan[0], ax.get_subplotspec().colspan[0])
        for ax in jn.plot.sweep(table).axes
    }
    assert len(places) == 5 and places["a, v noise"] == (0, 1) and places["b, w noise"] == (1, 2)


def test_a_column_of_panels_names_its_rate_once():
    figure = jn.plot.sweep(crossed(data=["a", "b"], noise=["uniform", "additive"], rate=RATES))
    labels = [ax.get_xlabel() for ax in figure.axes]
    assert labels[:3] == ["", "", "Noise rate"] and "SDs" in labels[3]


def test_a_noise_with_one_rate_sets_its_models_side_by_side():
    table = joined(crossed(rate=RATES), crossed(noise=["cc"]).assign(accuracy=0.9))
    ax = jn.plot.sweep(table).axes[1]
    first, second = (line.get_transform().transform(line.get_xydata()) for line in ax.lines[::2])
    assert second[0, 0] - first[0, 0] > 20 and ax.get_ylim()[1] > 0.9


def test_differences_are_the_contrasts():
    table = crossed(rate=RATES)
    (ax,) = jn.plot.sweep(table, baseline="logistic").axes
    expected = jn.contrast(table)
    np.testing.assert_allclose(ax.lines[0].get_xydata(), expected[["rate", "difference"]])
    assert ax.collections[0].get_paths()[0].vertices[:, 1].max() == expected.high.max()
    assert "logistic" in ax.get_ylabel()


@pytest.mark.parametrize("models", [["logistic"], ["logistic", "hinge"]])
def test_several_rates_learning_curves_share_a_panel(models):
    table = crossed(rate=RATES, train_size=[10, 30], model=models)
    figure = jn.plot.sweep(table, lines="rate")
    (ax,) = figure.axes
    assert legend(figure) == [*models, "rate 0", "rate 0.1", "rate 0.2"]
    means = table.groupby(["rate", "model", "train_size"], sort=False).accuracy.mean()
    np.testing.assert_allclose(np.ravel([line.get_ydata() for line in ax.lines]), means)
    looks = {(line.get_color(), str(line._unscaled_dash_pattern)) for line in ax.lines}
    assert len(looks) == 3 * len(models)


def test_options_are_an_axis_or_part_of_a_name_unless_they_were_tuned():
    gce = crossed(model=["gce"], model_q=[0.3, 0.7], rate=RATES)
    table = read_back(joined(crossed(model=["logistic"], rate=RATES), gce))
    assert legend(jn.plot.sweep(table)) == ["logistic", "gce (q = 0.3)", "gce (q = 0.7)"]
    figure = jn.plot.sweep(table, x="model_q")
    assert legend(figure) == ["logistic", "gce"] and len(figure.axes) == 3
    tuned = gce[(gce.model_q == 0.3) == (gce.repeat < 3)].assign(tuned_by="clean-accuracy (oracle)")
    figure = jn.plot.sweep(tuned)
    assert legend(figure) == ["gce"] and "oracle" in caption(figure)


def test_a_rate_that_follows_from_a_noises_options_is_no_axis():
    figure = jn.plot.sweep(two_rates())
    assert [ax.get_title() for ax in figure.axes] == ["neg = 0", "neg = 0.3"]
    assert figure.axes[0].get_xlabel() == "Noise option pos"


def test_the_diagram_puts_models_at_their_ranks_and_joins_those_that_do_not_differ():
    table = crossed(data=range(12), model=["a", "b", "c"])
    table["accuracy"] += 0.2 * (table.model == "c")
    ranks = jn.ranking(table)
    for given in (table, read_back(ranks)):
        (ax,) = jn.plot.ranking(given).axes
        *models, bar = ax.lines
        assert [line.get_xdata()[0] for line in models] == pytest.approx(list(ranks.mean_rank))
        assert bar.get_xdata() == pytest.approx(list(ranks.mean_rank[1:]), abs=0.05)
    assert "under 7 data sets" in caption(jn.plot.ranking(table[table.data < 6]))


def test_the_diagram_is_one_overall_ranking_unless_panels_are_asked_for():
    table = crossed(data=range(4), model=["a", "b", "c"], rate=RATES)
    figure = jn.plot.ranking(table)
    (ax,) = figure.axes
    expected = list(jn.ranking(table, overall=True).mean_rank)
    assert [line.get_xdata()[0] for line in ax.lines[:3]] == pytest.approx(expected)
    assert "4 data sets" in ax.get_title() and "over all settings" in caption(figure)
    assert len(jn.plot.ranking(jn.ranking(table)).axes) == 3
    assert all(ax.lines for ax in jn.plot.ranking(table, ax=Figure().subplots(3)).axes)


def test_a_model_keeps_its_look_wherever_another_is_added():
    def looks(models):
        handles = jn.plot.sweep(crossed(rate=RATES, model=models)).legends[0].legend_handles
        return {
            model: (line.get_color(), line.get_marker(), line.get_fillstyle(), line.get_linestyle())
            for model, line in zip(models, handles, strict=True)
        }

    models = ["mine", "gce", "sigmoid", "other", "logistic", "probit", "sce", "yours", "hinge"]
    everyone = looks(models)
    assert len({look[0] for look in everyone.values()}) == len(models)
    for fewer in (models[:3], models[3:], models[::-2]):
        assert looks(fewer).items() < everyone.items()


def test_a_model_has_one_colour_in_all_the_figures_of_a_study():
    def colours(figure):
        (box,) = figure.legends
        return dict(
            zip(legend(figure), (one.get_color() for one in box.legend_handles), strict=True)
        )

    gce = crossed(model=["gce"], model_q=[0.3, 0.7], rate=RATES)
    table = joined(gce, crossed(model=["sigmoid"], rate=RATES).assign(accuracy=0.9))
    figures = jn.plot.sweep(table), jn.plot.sweep(table, x="model_q"), jn.plot.phase(table)
    assert len({colours(figure)["sigmoid"] for figure in figures}) == 1


def test_bars_may_overlap_but_never_join_two_that_differ():
    p = np.ones((4, 4))
    p[0, 2] = p[0, 3] = 0.01
    ranks = pd.DataFrame(np.minimum(p, p.T), columns=[f"holm_p_{name}" for name in "abcd"])
    ranks = ranks.assign(model=list("abcd"), mean_rank=[1, 2, 3, 4], datasets=20)

    def bars(friedman_p):
        (ax,) = jn.plot.ranking(ranks.assign(friedman_p=friedman_p)).axes
        return [
            line.get_xdata().round().tolist() for line in ax.lines if len(line.get_xdata()) == 2
        ]

    assert bars(0.01) == [[1, 2], [2, 4]]
    assert bars(0.2) == [[1, 4]]


def test_a_phase_map_shows_winners_doubts_and_ties():
    table = two_rates()
    lead = table.noise_pos.map({0.0: 0, 0.1: 0.001, 0.2: -0.2}) * (table.model == "hinge")
    wobble = (table.repeat % 2 - 0.5) * (table.model == "hinge") * (table.noise_pos == 0.1)
    table = table.assign(accuracy=0.7 + lead + wobble / 10)
    figure = jn.plot.phase(joined(table, crossed(rate=RATES)))
    tie, doubt, win = figure.axes[0].collections[0].get_array()[1]
    assert tuple(win) == to_rgba(jn.plot.model_style("logistic")["color"])
    assert tuple(doubt[:3]) == to_rgba(jn.plot.model_style("hinge")["color"])[:3] and doubt[3] < 1
    assert len(set(tie[:3])) == 1 and "left out: uniform" in caption(figure)


def test_a_phase_map_of_one_model_or_of_its_lead():
    table = two_rates()
    means = table.pivot_table("accuracy", ["model", "noise_pos"], "noise_neg")
    for options, expected in [
        ({"model": "hinge"}, means.loc["hinge"]),
        ({"baseline": "logistic"}, means.loc["hinge"] - means.loc["logistic"]),
    ]:
        mesh = jn.plot.phase(table, x="noise_neg", **options).axes[0].collections[0]
        np.testing.assert_allclose(mesh.get_array(), expected)


def test_axes_that_the_table_lacks_are_refused():
    with pytest.raises(ValueError, match="two settings that vary"):
        jn.plot.phase(crossed(rate=RATES))
    with pytest.raises(ValueError, match="Did you mean 'noise_pos'"):
        jn.plot.phase(two_rates(), x="noise_p")
    with pytest.raises(ValueError, match="must be different"):
        jn.plot.sweep(crossed(rate=RATES), x="rate", lines="rate")


def test_models_of_ones_own_differ_in_more_than_colour():
    def shape(name):
        return tuple(jn.plot.model_style(name)[key] for key in ("marker", "fillstyle", "linestyle"))

    own = [shape(f"mine{i}") for i in range(100)]
    assert np.mean([a == b for a, b in itertools.combinations(own, 2)]) < 0.01
    assert not {one[:2] for one in own} & {shape(name)[:2] for name in jn.models.NAMES}


@pytest.mark.parametrize("own_axes", [False, True])
def test_a_pdf_has_no_type_3_font_and_other_scripts_warn_once(own_axes):
    table = crossed(rate=RATES, model=["损失函数", "потеря", "\U00013000\U00013001"])
    before, pdf = dict(matplotlib.rcParams), io.BytesIO()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        figure = jn.plot.sweep(table, ax=Figure().subplots() if own_axes else None)
        pickle.loads(pickle.dumps(figure)).savefig(pdf, format="pdf")
    assert len(caught) <= 1
    assert b"/Type3" not in pdf.getvalue() and b"/FontFile2" in pdf.getvalue()
    assert dict(matplotlib.rcParams) == before
