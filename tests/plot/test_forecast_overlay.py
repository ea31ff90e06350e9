import numpy as np
import pytest

import jaxnoise as jn
from tests.fixtures.tables import crossed, read_back


def tables(**varied):
    sweep = crossed(**varied)
    lead = 0.01 * (sweep["model"] == "logistic")
    theory = {"limit_accuracy": 0.9 + lead, "forecast_accuracy": 0.8 + 2 * lead - sweep["rate"]}
    return sweep, sweep.drop(columns="accuracy").assign(**theory, flag="few-rows")


def drawn(figure, axis="y"):
    lines = figure.axes[0].lines
    return [np.round(getattr(line, f"get_{axis}data")(), 6).tolist() for line in lines]


def test_the_limit_and_the_forecast_lie_over_the_points():
    sweep, forecast = tables(rate=[0.0, 0.2])
    figure = jn.plot.sweep(sweep, forecast=read_back(forecast))
    points = sweep[sweep["model"] == "hinge"].groupby("rate")["accuracy"].mean().round(6).tolist()
    assert all(line in drawn(figure) for line in ([0.91, 0.91], [0.82, 0.62], [0.8, 0.6], points))
    (legend,) = figure.legends
    assert [text.get_text() for text in legend.texts][-2:] == ["forecast", "limit"]
    assert "few-rows" in legend.get_title().get_text()
    assert [0.82, 0.62] in drawn(jn.plot.sweep(forecast))


def test_differences_from_a_baseline_and_dots_have_them_too():
    sweep, forecast = tables(rate=[0.0, 0.2])
    assert [0.02, 0.02] in drawn(jn.plot.sweep(sweep, forecast=forecast, baseline="hinge"))
    sweep, forecast = tables()
    assert [0.62] in drawn(jn.plot.sweep(sweep, forecast=forecast), "x")


def test_a_caption_counts_empty_forecasts_as_what_they_are():
    _, forecast = tables(rate=[0.0, 0.2])
    kinked = forecast["model"] == "hinge"
    forecast.loc[kinked, ["forecast_accuracy", "flag"]] = np.nan, "kink"
    forecast["forecast_balanced_accuracy"] = forecast["forecast_accuracy"]
    forecast["limit_balanced_accuracy"] = forecast["limit_accuracy"]
    for metric in ("accuracy", "balanced_accuracy"):
        caption = jn.plot.sweep(forecast, metric=metric).legends[0].get_title().get_text()
        assert "12 of 24 results have no forecast" in caption and "class" not in caption


def test_a_limit_that_cannot_be_corrected_in_one_repeat_is_not_drawn():
    sweep, forecast = tables(rate=[0.0, 0.5])
    forecast.loc[(forecast["rate"] == 0.5) & (forecast["repeat"] == 0), "status"] = "uncorrectable"
    lines = drawn(jn.plot.sweep(sweep, forecast=forecast))
    limits = [line for line in lines if line[0] >= 0.9]
    assert len(limits) == 2 and np.isnan([line[1] for line in limits]).all()


def test_a_forecast_of_other_settings_is_refused():
    sweep, forecast = tables(rate=[0.0, 0.2])
    with pytest.raises(ValueError, match="same arguments"):
        jn.plot.sweep(sweep, forecast=forecast.assign(alpha=2.0))
    with pytest.raises(ValueError, match="results of forecast"):
        jn.plot.sweep(sweep, forecast=sweep)
    with pytest.raises(ValueError, match="no auc"):
        jn.plot.sweep(sweep.assign(auc=0.5), forecast=forecast, metric="auc")
