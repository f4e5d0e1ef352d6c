"""`hs.open_labels`: rasters, shapes and cloud masks, as integers on a cube's grid."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from hsiscale.cube.grid import Grid, sensor_indices, sensor_positions, spatial_coords
from hsiscale.cube.labels import class_attrs
from hsiscale.engine.gather import Lookup, Reprojection, gather
from hsiscale.engine.inputs import PACKING_ATTRS, CubeLike, as_image
from hsiscale.errors import InputError, located
from hsiscale.io.files import Location, PathLike, existing
from hsiscale.io.opening import is_hdf5, is_matlab, read_source

_VECTOR_SUFFIXES = (".gpkg", ".geojson", ".json", ".shp", ".zip", ".fgb", ".kml")


def open_labels(
    path: PathLike,
    *,
    like: CubeLike | None = None,
    field: str | None = None,
    layer: str | None = None,
) -> xr.DataArray:
    """Open labels, lazily: integers (y, x), where 0 is unlabelled.

    The names of the classes are in `attrs["class_names"]`, listed by label from 0.

    Parameters
    ----------
    path
        A raster; polygons or points (GeoPackage, GeoJSON, shapefile); or an EMIT, PRISMA or
        Tanager file, whose cloud mask gives 1 for cloud and 2 for cirrus.
    like
        The cube whose grid to put them on, from any coordinate system. Shapes need it.
    field
        The attribute that holds the class, or the MATLAB variable, where it is not obvious.
    layer
        The layer of a GeoPackage that has several.
    """
    return read_labels(path, None if like is None else as_image(like), field, layer)


def read_labels(
    path: PathLike,
    like: xr.DataArray | None,
    field: str | None = None,
    layer: str | None = None,
    *,
    classes: bool = True,
) -> xr.DataArray:
    """Without `classes`, all shapes are one class, whatever their attributes."""
    found = existing(path)
    with located(path):
        if found.suffix.lower() not in _VECTOR_SUFFIXES:
            labels = as_labels(_raster(found, field))
            return labels if like is None else on_grid_of(like, labels)
        if like is None:
            raise InputError("shapes need a grid to be drawn on; pass the cube as like=.")
        from hsiscale.io import vectors

        size = like.sizes["y"], like.sizes["x"]
        burnt = vectors.read(found, Grid.of(like), size, field, layer, classes=classes).lazy()
        return burnt.drop_vars(list(burnt.coords)).assign_coords(spatial_coords(like))


def labels_on(like: xr.DataArray, labels: CubeLike) -> xr.DataArray:
    """A method's `labels` argument, as integers on the cube's grid."""
    if isinstance(labels, np.ma.MaskedArray):
        labels = labels.filled(0)
    return on_grid_of(like, as_labels(labels))


def as_labels(raster: CubeLike) -> xr.DataArray:
    """Integers (y, x), with 0 for nodata."""
    labels = as_image(raster)
    if labels.size != labels.sizes["y"] * labels.sizes["x"]:
        raise InputError(f"labels have one band, not the shape {labels.shape}.")
    labels = labels.squeeze(
        [dim for dim in labels.dims if dim not in ("y", "x")], drop=True
    ).transpose("y", "x")
    if "_FillValue" in labels.attrs:  # as rioxarray opens a raster
        labels = labels.where(labels != labels.attrs["_FillValue"], 0)
    if labels.dtype.kind == "f":
        labels = xr.apply_ufunc(
            _whole, labels, dask="parallelized", output_dtypes=[np.int32], keep_attrs=True
        )
    labels.attrs = {key: value for key, value in labels.attrs.items() if key not in PACKING_ATTRS}
    return labels.astype(np.uint8) if labels.dtype == bool else labels


def _whole(values: np.ndarray) -> np.ndarray:
    values = np.nan_to_num(values, posinf=0, neginf=0)
    if (values % 1).any():
        raise InputError(f"labels are whole numbers, unlike {values[values % 1 != 0][0]:g}.")
    return values.astype(np.int32)


def on_grid_of(like: xr.DataArray, labels: xr.DataArray) -> xr.DataArray:
    """By map position if both have one, else by the sensor's rows and columns, else as they lie."""
    size, new, own = (like.sizes["y"], like.sizes["x"]), Grid.of(like), Grid.of(labels)
    rows, columns = sensor_indices(like)
    lookup: Lookup
    if new.transform is not None and own.transform is not None and new != own:
        if not new.overlaps(size, own, labels.shape):
            raise InputError(
                "the labels and the cube do not overlap; check both coordinate systems."
            )
        lookup = Reprojection(new, own)
    elif labels.shape == size:
        return (
            labels.drop_vars(list(labels.coords))
            .assign_coords(spatial_coords(like))
            .rename("labels")
        )
    elif new.transform is None and own.transform is None and _is_crop(rows, columns, labels):
        row_places, column_places = sensor_positions(labels)
        lookup = _Crop(row_places[rows], column_places[columns])
    else:
        raise InputError(
            f"the labels have the shape {labels.shape} and the cube {size}, and no grid relates "
            f"them."
        )
    return gather([(labels, lookup)], size, spatial_coords(like)).rename("labels")


def _is_crop(rows: np.ndarray, columns: np.ndarray, labels: xr.DataArray) -> bool:
    """A cube that starts at the corner may be another image, unless its provider drew the mask."""
    own_rows, own_columns = sensor_indices(labels)
    is_inside = np.isin(rows, own_rows).all() and np.isin(columns, own_columns).all()
    is_moved = rows[-1] >= len(rows) or columns[-1] >= len(columns)
    return bool(is_inside and (is_moved or labels.attrs.get("long_name") == "cloud mask"))


@dataclass(frozen=True)
class _Crop:
    rows: np.ndarray
    columns: np.ndarray

    def __call__(self, rows: slice, columns: slice) -> tuple[np.ndarray, np.ndarray]:
        row, column = np.meshgrid(self.rows[rows], self.columns[columns], indexing="ij")
        return row, column


def _raster(path: Location, field: str | None) -> xr.DataArray:
    if path.is_file() and is_matlab(path):
        from hsiscale.io import matlab

        return xr.DataArray(matlab.read_labels(path, field), dims=("y", "x"), name="labels")
    if path.is_file() and is_hdf5(path):
        from hsiscale.io.sensors.containers import read_cloud_flags

        cloud, *cirrus = (
            source.lazy()[..., layer] == 1 for source, layer in read_cloud_flags(path)
        )
        labels = xr.where(cloud, 1, 2 * cirrus[0].variable if cirrus else 0).astype(np.uint8)
        labels.attrs = {"long_name": "cloud mask", **class_attrs(["clear", "cloud", "cirrus"])}
        return labels.drop_vars(["good", "band_name"], errors="ignore").rename("labels")
    return read_source(path).lazy().rename("labels")
