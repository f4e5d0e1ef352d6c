"""The noise's covariance, from the differences between neighbours in a row."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from hsiscale.engine import Pixels, reduce
from hsiscale.errors import InputError
from hsiscale.kernels.moments import Moments, moments
from hsiscale.kernels.residuals import Residuals, is_well_conditioned
from hsiscale.stats import MomentsOfPixels, moments_for

_ENOUGH_PIXELS = 100_000


def noise_from_neighbours(cube: xr.DataArray) -> np.ndarray:
    """Over the good bands of a cube in blocks of whole rows, in the pass of `statistics`.

    A large cube gives only some of its rows, in float32 if its statistics are. Where that proves
    too little or too coarse, a second pass takes every row in float64.
    """
    signal = moments_for(cube)
    stride = max(cube.shape[0] * cube.shape[1] // _ENOUGH_PIXELS, 1)
    residuals: Residuals | None = getattr(signal, "residuals", None)
    if residuals is not None:
        residuals = residuals._replace(offset=np.zeros_like(residuals.offset))
    found: Moments = reduce(cube, _Differences(stride, residuals), signal)[0]
    is_sparse = stride > 1 and found.pixel_count < _ENOUGH_PIXELS / 5
    if is_sparse or (residuals is not None and not is_well_conditioned(found.scatter)):
        found = reduce(cube, _Differences(1, None))[0]
    elif residuals is not None:
        found = residuals.undone(found)
    if found.pixel_count < 2:
        raise InputError("too few pixels have a neighbour in their row to estimate the noise.")
    return found.scatter / (2 * (found.pixel_count - 1))


@dataclass(frozen=True, eq=False)
class _Differences(MomentsOfPixels):
    stride: int
    residuals: Residuals | None
    label = "noise"
    is_portable = False

    def step(self, pixels: Pixels) -> Moments:
        adjacent = (np.diff(pixels.columns) == 1) & (np.diff(pixels.rows) == 0)
        left = np.flatnonzero(adjacent & (pixels.rows[1:] % self.stride == 0))
        steps = pixels.spectra[left + 1]
        steps -= pixels.spectra[left]
        return moments(steps) if self.residuals is None else self.residuals.moments(steps)
