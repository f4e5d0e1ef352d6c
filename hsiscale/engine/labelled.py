"""The pixels under labels, from only the blocks that hold any."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask
import numpy as np
import xarray as xr

from hsiscale.cube.grid import spatial_coords
from hsiscale.engine.fold import Pixels, RandomSample, Reduction
from hsiscale.engine.probe import good_bands
from hsiscale.engine.recipes import Recipe, shared
from hsiscale.engine.schedule import block_tasks, joined, run_pass
from hsiscale.kernels.decode import Encoding

Sums = dict[int, np.ndarray]  # by label: the sum of its spectra, then their count


def reduce_labelled(
    cube: xr.DataArray, bands: np.ndarray, labels: xr.DataArray, reduction: Reduction[Any]
) -> Any:
    """A reduction over the pixels with a label above 0. The label follows the masked bands."""
    values = Recipe.of(cube.data).lazy()
    marks = labels.chunk().data.rechunk(values.chunks[:2])[..., None]
    corners: list[Any] = run_pass(block_tasks(marks, _corner_if_occupied), joined, "finding labels")
    blocks = zip(values.to_delayed().flat, marks.to_delayed().flat, corners, strict=True)
    job = shared((bands, reduction))
    tasks = [dask.delayed(_step)(job, block, mark, at) for block, mark, at in blocks if at]
    if not tasks:
        nothing = np.empty((0, 0, len(bands)), np.float32)
        return reduction.finish(reduction.step(_under(nothing, nothing[..., 0], bands, (0, 0))))
    return reduction.finish(run_pass(tasks, reduction.merge, reduction.label))


def labelled_pixels(
    cube: xr.DataArray, bands: np.ndarray, labels: xr.DataArray, most: int, seed: int
) -> tuple[Pixels, np.ndarray]:
    """The complete pixels under labels, by position, and their labels; `most` of each at most."""
    found = reduce_labelled(cube, bands, labels, _SampleOfEach(most, seed))
    spectra = np.ascontiguousarray(found.spectra[:, :-1])
    return found._replace(spectra=spectra), found.spectra[:, -1].astype(np.int64)


def class_means(cube: xr.DataArray, labels: xr.DataArray) -> dict[int, np.ndarray]:
    """For each label, the mean of its complete pixels; NaN in bad bands."""
    good = good_bands(cube).good
    sums = reduce_labelled(cube, good, labels, _SumOfEach())
    means = {label: np.full(len(good), np.nan) for label in sorted(sums)}
    for label, mean in means.items():
        mean[good] = sums[label][:-1] / sums[label][-1]
    return means


def label_counts(labels: xr.DataArray) -> Counter[int]:
    """How many pixels have each label above 0. One pass."""
    tasks = block_tasks(labels.chunk().data[..., None], _counted)
    return run_pass(tasks, partial(sum, start=Counter()), "counting labels")


def label_points(labels: xr.DataArray) -> "Points":
    """Every labelled pixel, by position, in about ten bytes each. One pass."""
    parts: list[Any] = run_pass(
        block_tasks(labels.chunk().data[..., None], _points), joined, "reading labels"
    )
    rows, columns, values = map(np.concatenate, zip(*parts, strict=True))
    return Points(rows, columns, values, (*labels.shape, 1)).take(np.lexsort((columns, rows)))


@dataclass(frozen=True)
class Points:
    """A label image that is 0 except at these pixels, which are in order of row."""

    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    shape: tuple[int, ...]
    native_block = None

    @property
    def dtype(self) -> np.dtype:
        return self.values.dtype

    def take(self, which: np.ndarray) -> "Points":
        return Points(self.rows[which], self.columns[which], self.values[which], self.shape)

    def read(self, rows: slice, columns: slice) -> np.ndarray:
        own = slice(*np.searchsorted(self.rows, np.array([rows.start, rows.stop], np.int32)))
        out = np.zeros((rows.stop - rows.start, self.shape[1]), self.dtype)
        out[self.rows[own] - rows.start, self.columns[own]] = self.values[own]
        return out[:: rows.step, columns, None]

    def lazy(self, like: xr.DataArray) -> xr.DataArray:
        values = Recipe.reading(self, Encoding()).stored[..., 0]
        return xr.DataArray(values, spatial_coords(like), ("y", "x"), "labels", dict(like.attrs))


def _corner_if_occupied(marks: np.ndarray, *corner: int) -> list[tuple[int, ...]]:
    return [corner if (marks > 0).any() else ()]


def _counted(marks: np.ndarray, *_: int) -> Counter[int]:
    labels, counts = np.unique(marks[marks > 0], return_counts=True)
    return Counter(dict(zip(labels.tolist(), counts.tolist(), strict=True)))


def _points(marks: np.ndarray, top: int, left: int) -> list[tuple[np.ndarray, ...]]:
    rows, columns, _ = np.nonzero(marks > 0)
    return [((rows + top).astype(np.int32), (columns + left).astype(np.int32), marks[marks > 0])]


def _step(job: Any, block: np.ndarray, marks: np.ndarray, corner: tuple[int, int]) -> Any:
    bands, reduction = job.value
    pixels = _under(block, marks[..., 0], bands, corner)
    if reduction.complete_only:
        pixels = pixels.take(np.isfinite(pixels.spectra).all(axis=1))
    return reduction.step(pixels)


def _under(
    block: np.ndarray, marks: np.ndarray, bands: np.ndarray, corner: tuple[int, int]
) -> Pixels:
    rows, columns = np.nonzero(marks > 0)
    values = [block[rows, columns].compress(bands, axis=1), marks[rows, columns, None]]
    return Pixels(np.hstack(values, dtype=np.float32), rows + corner[0], columns + corner[1])


class _SampleOfEach(RandomSample):
    label = "picking"

    def step(self, pixels: Pixels) -> Pixels:
        labels = pixels.spectra[:, -1]
        each = [RandomSample.step(self, pixels.take(labels == k)) for k in np.unique(labels)]
        return Pixels.joined(each) if each else pixels


class _SumOfEach(Reduction[Sums]):
    label = "picking"

    def step(self, pixels: Pixels) -> Sums:
        spectra, labels = pixels.spectra[:, :-1], pixels.spectra[:, -1]
        return {
            int(k): np.append(spectra[labels == k].sum(axis=0, dtype=np.float64), count)
            for k, count in zip(*np.unique(labels, return_counts=True), strict=True)
        }

    def merge(self, parts: Sequence[Sums]) -> Sums:
        labels = {label for part in parts for label in part}
        return {k: np.sum([part[k] for part in parts if k in part], axis=0) for k in labels}
