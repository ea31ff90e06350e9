"""Forecasts: a sweep's `plan`, whose `cells` are worked out instead of drawn."""

from jaxnoise.studies.forecast.study import forecast

__all__ = ["forecast"]
