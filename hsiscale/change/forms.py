"""The quadratic form behind MAD and the anomalous-change detectors."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import xarray as xr

from hsiscale.change.adjustment import adjusted
from hsiscale.change.canonical import Variates
from hsiscale.change.dates import Dates, single
from hsiscale.change.layers import variate_layers
from hsiscale.engine import Output, map_windows
from hsiscale.engine.products import on_bands_of
from hsiscale.stats import Statistics


class Form(NamedTuple):
    """`sum((v - slope u)^2 / variance)` over the variates `u` and `v` of the two dates.

    `finish` turns that sum, `|u|^2` and `|v|^2` into the score, if that is anything more.
    """

    slope: np.ndarray
    variance: np.ndarray
    finish: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray] | None = None

    def __call__(self, u: np.ndarray, v: np.ndarray) -> np.ndarray:
        errors = v - self.slope * u
        distance = np.square(errors, out=errors) @ (1 / self.variance)
        if self.finish is None:
            return distance
        return self.finish(distance, np.vecdot(u, u), np.vecdot(v, v))


def map_form(
    dates: Dates, stats: Statistics, variates: Variates, form: Form, radius: int, output: Output
) -> xr.DataArray:
    slope, variance = single(form.slope, form.variance)
    form = Form(slope, variance, form.finish)
    if radius == 0:
        return dates.map(_score, variates.single(), form, stats=stats, output=output)
    layers = variate_layers(dates, stats, variates)
    every = np.ones(layers.shape[2], bool)
    output = on_bands_of(layers, output)
    return map_windows(layers, adjusted, form, radius, radius=radius, bands=every, output=output)


def _score(before: np.ndarray, after: np.ndarray, variates: Variates, form: Form) -> np.ndarray:
    return form(*variates.of(before, after))[:, None]
