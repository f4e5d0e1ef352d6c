"""One small look at a cube, by pixel position: which bands are usable, and how bright it is."""

from dataclasses import replace

import numpy as np
import xarray as xr

from hsiscale.cube.bands import Bands, over_all_bands
from hsiscale.engine.fold import RandomSample, fold
from hsiscale.engine.recipes import Recipe, notes
from hsiscale.errors import InputError

# With 16 rows, a fault confined to one of them stays under the tenth that makes a band bad.
_ROWS = 16
_PIXELS = 4096
_ENOUGH_PIXELS = 256
_FEWEST_TO_CALL_CONSTANT = 16
# With barely more pixels than bands, every covariance would look too ill-conditioned for float32.
_FEWEST_TYPICAL, _TYPICAL_A_BAND = 512, 4


def good_bands(cube: xr.DataArray) -> Bands:
    """The cube's bands, good unless flagged, constant, or missing in over a tenth of the pixels."""
    bands = Bands.of(cube)
    if "vouched" in notes(cube.data) and bands.good.any():
        return bands
    good, _ = _probe(cube, bands.good)
    return replace(bands, good=good)


def vouched(cube: xr.DataArray) -> xr.DataArray:
    """Marks a product whose flags need no probe, which would compute whole blocks for its rows."""
    notes(cube.data)["vouched"] = True
    return cube


def typical_pixels(cube: xr.DataArray) -> np.ndarray:
    """Some of the probe's (pixel, band) spectra, with data in all of the good bands."""
    return _probe(cube, Bands.of(cube).good)[1]


def _probe(cube: xr.DataArray, unflagged: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if not unflagged.any():
        raise InputError("every band of the cube is flagged as bad.")
    known, key = notes(cube.data), ("probe", unflagged.tobytes())
    if key not in known:
        height, width, _ = cube.shape
        step = max(1, height // max(_ROWS, _PIXELS // width))
        look = [RandomSample(_PIXELS, seed=0, complete_only=False)]
        while True:
            rows = Recipe.of(cube.data).on_rows(range(step // 2, height, step))
            (found,) = fold(rows, np.flatnonzero(unflagged), look, label=None)
            if len(found.spectra) >= _ENOUGH_PIXELS or step == 1:
                break
            step = max(1, step // 8)  # rows of nodata tell nothing, so look closer
        good = unflagged.copy()
        good[unflagged] = usable = _usable(found.spectra)
        complete = np.flatnonzero(np.isfinite(found.spectra).all(axis=1, where=usable))
        wanted = max(_FEWEST_TYPICAL, _TYPICAL_A_BAND * len(usable))
        typical = found.spectra[complete[:: 1 + len(complete) // wanted]]
        known[key] = good, over_all_bands(typical, unflagged, np.nan).astype(np.float32)
    return known[key]


def _usable(pixels: np.ndarray) -> np.ndarray:
    if len(pixels) == 0:  # nothing but nodata, which is then every result
        return np.ones(pixels.shape[1], bool)
    highest, lowest = np.fmax.reduce(pixels, axis=0), np.fmin.reduce(pixels, axis=0)
    good, varies = ~np.isnan(highest), highest > lowest
    if len(pixels) >= _FEWEST_TO_CALL_CONSTANT and varies.any():
        good = varies
    # Constant bands can hold their value in the margins too, so they do not make a pixel count.
    if not (present := np.isfinite(pixels)).all():
        good &= present[present.any(axis=1, where=good)].mean(axis=0) >= 0.9
    if not good.any():
        raise InputError("every band of the cube is missing in over a tenth of its pixels.")
    return good
