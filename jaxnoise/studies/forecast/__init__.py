"""Forecasts: a sweep whose results are worked out instead of drawn."""

from jaxnoise.studies.forecast.study import forecast

__all__ = ["forecast"]
