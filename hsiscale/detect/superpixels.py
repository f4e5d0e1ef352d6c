"""Each pixel's spectrum beside the mean spectrum of its superpixel."""

import xarray as xr

from hsiscale.engine import join_bands
from hsiscale.errors import InputError
from hsiscale.features import superpixel_means
from hsiscale.stats import statistics


def with_superpixel_means(cube: xr.DataArray, size: int) -> xr.DataArray:
    """The good bands, twice over."""
    stats = statistics(cube)
    good = stats.bands.good
    if not stats[good].whitening.any():
        raise InputError("every pixel of the cube is the same, so none can stand out.")
    means = superpixel_means(cube, size=size)
    left_out = {key: means.attrs[key] for key in ("bands_left_out",) if key in means.attrs}
    return join_bands([cube if good.all() else cube[..., good], means]).assign_attrs(left_out)
