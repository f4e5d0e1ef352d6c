"""The quadratic form behind MAD and the anomalous-change detectors, and its local adjustment."""

from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import numpy as np
import xarray as xr

from hsiscale.change.canonical import Variates, side_by_side
from hsiscale.change.dates import Dates, single
from hsiscale.cube.options import check_count
from hsiscale.engine import Output, Window, map_windows
from hsiscale.engine.products import on_bands_of
from hsiscale.stats import Statistics

_WIDEST_RADIUS = 10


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
    form = Form(*single(form.slope, form.variance), form.finish)  # type: ignore[call-arg,arg-type]
    if radius == 0:
        return dates.map(_score, variates.single(), form, stats=stats, output=output)
    layers = variate_layers(dates, stats, variates)
    every = np.ones(layers.shape[2], bool)
    output = on_bands_of(layers, output)
    return map_windows(layers, _adjusted, form, radius, radius=radius, bands=every, output=output)


def check_radius(radius: int) -> None:
    check_count("radius", radius, 0, _WIDEST_RADIUS)


def variate_layers(dates: Dates, stats: Statistics, variates: Variates) -> xr.DataArray:
    """A cube for kernels that look at neighbours, which `unpacked` takes apart."""
    output = Output("variates", dim="band", width=1 + 2 * variates.first.shape[1])
    return dates.map(side_by_side, variates.single(), stats=stats, output=output, flagged=True)


def unpacked(layers: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The pixels that may serve as neighbours, and the variates of each date."""
    u, v = np.split(layers[..., 1:], 2, axis=2)
    return layers[..., 0] == 1, u, v


def neighbours(shape: tuple[int, ...], radius: int) -> list[tuple[tuple[slice, ...], ...]]:
    """For each step of up to `radius`, the pixels that have a neighbour there, and those."""
    along = [
        [
            (slice(max(-step, 0), size - max(step, 0)), slice(max(step, 0), size - max(-step, 0)))
            for step in range(-radius, radius + 1)
            if abs(step) < size
        ]
        for size in shape[:2]
    ]
    return [tuple(zip(rows, columns, strict=True)) for rows, columns in product(*along)]


def _score(before: np.ndarray, after: np.ndarray, variates: Variates, form: Form) -> np.ndarray:
    return form(*variates.of(before, after))[:, None]


def _adjusted(window: Window, form: Form, radius: int) -> np.ndarray:
    """Each date's pixel takes its best match nearby, and the worse of the two counts."""
    counts, u, v = unpacked(window.values)
    best = np.full((2, *counts.shape), np.nan, np.float32)
    for here, there in neighbours(counts.shape, radius):
        scores = form(u[here], v[there])
        for least, own, other in ((best[0], here, there), (best[1], there, here)):
            np.fmin(least[own], scores, out=least[own], where=counts[other] | (here == there))
    return best.max(axis=0)[window.core][..., None]
