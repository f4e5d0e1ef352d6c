"""The recommended change detector."""

from typing import NamedTuple

import numpy as np
import xarray as xr
from scipy import ndimage

from hsiscale.change.canonical import Variates, common_axes, reweighted
from hsiscale.change.dates import SAMPLE_SIZE, Dates, single
from hsiscale.change.documenting import documented
from hsiscale.change.forms import unpacked, variate_layers
from hsiscale.change.pairing import MAX_SHIFT, check_max_shift
from hsiscale.change.registration import (
    filtered,
    local_mean,
    matching_kernels,
    shift_in,
    strips_of,
)
from hsiscale.cube.history import recorded
from hsiscale.engine import (
    CubeLike,
    Output,
    RandomSample,
    Window,
    as_layers,
    map_windows,
    reduce_on,
)
from hsiscale.engine.products import on_bands_of
from hsiscale.engine.threads import single_threaded_blas
from hsiscale.errors import InputError

_COMPONENTS = 10
_ITERATIONS = 30
_TOLERANCE = 0.02  # of the scene's own variance: a smaller difference is no change, however clear
_MISREGISTRATION = 0.1  # of the local variance: about what a third of a pixel leaves
_CERTAIN = 4.0  # scores above this are all alike to the threshold
_SPILL = 0.35  # the share of a strong change that blur can put in the next pixel
_REACH = 1 + 2 + 1 + 3  # pixels: the kernel, the local variance, the spill and the smoothing


class Change(NamedTuple):
    """`changed` is true where `score` exceeds `changed.attrs["threshold"]`, and false at nodata."""

    score: xr.DataArray
    changed: xr.DataArray


class _Fit(NamedTuple):
    kernels: np.ndarray
    variates: Variates
    variance: np.ndarray


@recorded
@documented
@single_threaded_blas
def auto(before: CubeLike, after: CubeLike, *, max_shift: int = MAX_SHIFT) -> Change:
    """The recommended change map, which needs no tuning: `.score` and `.changed`, both (y, x).

    The dates are reduced to ten common principal components. A shift of whole pixels is removed,
    and one date is filtered by the 3 x 3 kernel that best gives it the other's sharpness and
    position. IR-MAD then finds how they differ where nothing changed, with its variances kept from
    shrinking, and widened by 2% of the scene's variance and a tenth of the local one. The score is
    the root mean square of its standardised variates, so about 1 or less without change. It is
    smoothed by one pixel, but a strong change does not spread to its neighbours.

    The threshold is Otsu's, of the scores cut off at 4, and never below `1 + 1.2 / sqrt(k)` for
    `k` variates, so that a pair without change is not split in two. This is no published method.
    Fitting reads a sample and up to eight strips, and the threshold takes one pass.

    {dates}
    max_shift
        The largest shift to look for, in pixels.
    """
    check_max_shift(max_shift)
    dates = Dates.of(before, after)
    stats = dates.sample()[1]
    axes = common_axes(stats, _COMPONENTS)
    strips = strips_of(layers := variate_layers(dates, stats, axes))
    rows, columns = map(round, shift_in(strips, max_shift) if max_shift else (0, 0))
    if rows or columns:
        strips = strips_of(layers := variate_layers(dates.shifted((rows, columns)), stats, axes))
    fit = _fitted(strips)
    attrs = {"long_name": "change score", "shift": [rows, columns]}
    score = map_windows(
        layers,
        _score,
        fit,
        radius=_REACH,
        bands=np.ones(layers.shape[2], bool),
        output=on_bands_of(layers, Output("score", attrs)),
    )
    scores = reduce_on(as_layers(score), np.ones(1, bool), RandomSample(200_000, 0)).spectra
    level = max(_otsu(scores.ravel()), 1 + 1.2 / len(fit.variance) ** 0.5)
    changed = score.copy(data=score.data > level).rename("changed")
    return Change(score, changed.assign_attrs(long_name="changed", threshold=level))


def _fitted(strips: list[np.ndarray]) -> _Fit:
    kernels, parts = matching_kernels(strips), []
    for strip in strips:
        counts, u, v = unpacked(strip)
        parts.append(np.hstack([each[counts] for each in _matched(counts, u, v, kernels)]))
    pixels = np.concatenate(parts)
    if len(pixels) <= 2 * pixels.shape[1]:
        raise InputError(f"{len(pixels)} pixels with data on both dates are too few to compare.")
    chosen = np.random.default_rng(0).permutation(len(pixels))[:SAMPLE_SIZE]
    fit = reweighted(pixels[chosen].astype(float), _ITERATIONS, tolerance=_TOLERANCE)
    return _Fit(kernels, fit.variates.single(), *single(fit.variance))


def _matched(
    counts: np.ndarray, u: np.ndarray, v: np.ndarray, kernels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    return filtered(u, counts, kernels[0]), filtered(v, counts, kernels[1])


def _score(window: Window, fit: _Fit) -> np.ndarray:
    counts, *features = unpacked(window.values)
    u, v = fit.variates.of(*_matched(counts, *features, fit.kernels))  # type: ignore[call-arg]
    # A new edge is on one date only, and misregistration needs the edge on both.
    texture = np.minimum(*(local_mean(w * w, counts, 0.8) - local_mean(w, counts, 0.8) ** 2 for w in (u, v)))
    variance = fit.variance + _MISREGISTRATION * texture.clip(min=0)
    own = np.sqrt((np.square(u - v) / variance).mean(axis=2))
    strongest = ndimage.maximum_filter(np.where(counts, own, 0), 3)
    own = np.maximum(own - _SPILL * (strongest - _CERTAIN).clip(min=0), np.minimum(own, 0.5))[..., None]
    return np.minimum(local_mean(own, counts, 1), 2 * own)[window.core]


def _otsu(scores: np.ndarray) -> float:
    counts, edges = np.histogram(scores.clip(max=_CERTAIN), 400, (0, _CERTAIN))
    share = counts / counts.sum()
    below, moment = share.cumsum(), (share * edges[1:]).cumsum()
    between = np.square(moment[-1] * below - moment) / (below * (1 - below) + 1e-12)
    return float(edges[1 + between.argmax()])
