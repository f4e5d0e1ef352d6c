"""Change between products: abundances, and class maps."""

import numpy as np
import pandas as pd
import xarray as xr
from affine import Affine

from hsiscale.change.overlap import on_same_pixels
from hsiscale.cube.grid import Grid, spatial_coords
from hsiscale.cube.history import recorded
from hsiscale.cube.library import material_names
from hsiscale.engine import CubeLike, as_cube
from hsiscale.errors import InputError
from hsiscale.evaluate import accuracy
from hsiscale.io.labels import as_labels, labels_on


@recorded
def abundance_difference(before: CubeLike, after: CubeLike) -> xr.DataArray:
    """The later abundances less the earlier, lazily: (y, x, material), where the two overlap.

    Parameters
    ----------
    before
        The earlier abundances, (y, x, material). The result has their pixels and their order.
    after
        The later ones, of the same materials, in any order if both are named.
    """
    early, late = on_same_pixels([as_cube(before), as_cube(after)])
    is_named = "material" in early.coords and "material" in late.coords
    first, second = (
        material_names(each) if is_named else [str(k) for k in range(each.shape[2])]
        for each in (early, late)
    )
    if sorted(first) != sorted(second):
        raise InputError(
            f"the dates have other materials, {first!s:.200} and {second!s:.200}; unmix both with "
            "the same endmembers."
        )
    values = late.data[..., [second.index(name) for name in first]] - early.data
    attrs = {k: v for k, v in early.attrs.items() if k != "bands_left_out"}
    attrs["long_name"] = "change of abundance"
    result = xr.DataArray(
        values, spatial_coords(early), ("y", "x", "material"), "difference", attrs
    )
    return result.assign_coords(material=early["material"].values) if is_named else result


def transitions(before: CubeLike, after: CubeLike) -> pd.DataFrame:
    """What became of each class: a table of `from`, `to`, `pixels` and `area`, largest first.

    Ground that kept its class has rows too, and nodata in either map has none. Classes are matched
    by name where the maps number them differently. Areas are in square map units, or pixels
    without georeferencing. It takes one pass.

    Parameters
    ----------
    before
        The earlier class map, integers (y, x). Its pixels are the ones counted.
    after
        The later one, on any grid.
    """
    early = as_labels(before)
    late = labels_on(early, after)
    try:
        found = accuracy(late, early, reach=0)
    except InputError as error:
        if "test pixel" not in str(error):
            raise
        raise InputError("no pixel has a class on both maps.") from None
    names, (old, new) = np.array(found.class_names), np.nonzero(found.counts)
    table = pd.DataFrame({"from": names[old], "to": names[new], "pixels": found.counts[old, new]})
    table["area"] = table["pixels"] * abs(
        (Grid.of(early).transform or Affine.identity()).determinant
    )
    return table.sort_values("pixels", ascending=False, kind="stable", ignore_index=True)
