"""Cubes on the same pixels as one, so that a pixel method or a reduction sees them all."""

from collections.abc import Sequence
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr

from hsiscale.engine.blocks import run_chains
from hsiscale.engine.devices import tiles_on
from hsiscale.engine.recipes import Recipe, shared
from hsiscale.engine.threads import single_threaded_blas
from hsiscale.kernels.decode import Decoder, Encoding


def join(
    cubes: Sequence[xr.DataArray], bands: Sequence[np.ndarray], *, every: int = 1
) -> xr.DataArray:
    """The masked bands of each cube in turn, without coordinates, decoded straight into place.

    With `every`, only rows that far apart, and no others are read where that can be helped.
    """
    recipes = [Recipe.of(cube.data) for cube in cubes]
    if every > 1:
        recipes = [each.on_rows(range(every // 2, each.shape[0], every)) for each in recipes]
    chunks = recipes[0].stored.chunks[:2]
    used = [np.flatnonzero(mask) for mask in bands]
    values = da.map_blocks(
        _join_blocks,
        shared([(r.encoding, r.chain, own) for r, own in zip(recipes, used, strict=True)]),
        *(each.stored.rechunk((*chunks, -1)) for each in recipes),
        token="join",
        chunks=(*chunks, (sum(map(len, used)),)),
        meta=np.empty((0, 0, 0), np.float32),
    )
    return xr.DataArray(values, dims=("y", "x", "band"))


@single_threaded_blas
def _join_blocks(job: Any, *blocks: np.ndarray) -> np.ndarray:
    ends = np.cumsum([len(bands) for *_, bands in job.value])
    out = np.empty((*blocks[0].shape[:2], ends[-1]), np.float32)
    parts = np.split(out, ends[:-1], axis=2)
    for (encoding, chain, bands), stored, part in zip(job.value, blocks, parts, strict=True):
        if chain:
            stored, encoding = run_chains(stored, encoding, [chain])[0].values, Encoding()
        decoder = Decoder(encoding, stored.shape[2], bands)
        for rows, tile in tiles_on("cpu", stored):
            part[rows] = decoder(tile, complete_only=False)[0].reshape(part[rows].shape)
    return out
