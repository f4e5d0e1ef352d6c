"""How one date is shifted and blurred against the other, from a few strips of both."""

import numpy as np
from scipy import fft, ndimage

from hsiscale.change.layers import neighbours, unpacked
from hsiscale.errors import warn
from hsiscale.kernels.filters import gaussian

LEADING = 3  # components: they hold the scene's structure, and little noise
_FINEST_STEP = 0.05  # pixels
_LEAST_SHIFT = 0.11  # pixels; resampling for less would blur more than it aligns
_LEAST_CORRELATION = 0.1
_CHANCE = 6  # a peak must be this many times what unrelated pixels would give
_KERNEL_PIXELS = 20_000
_FEWEST_FOR_KERNEL = 200
_ROUNDS = 5


def shift_in(strips: list[np.ndarray], most: int) -> tuple[float, float]:
    """The rows and columns at which the dates' edges correlate best; none if they barely do."""
    lags = np.arange(-(most + 1) / _FINEST_STEP, (most + 1) / _FINEST_STEP + 0.5) * _FINEST_STEP
    shape = [fft.next_fast_len(size + most + 1) for size in strips[0].shape[:2]]
    cross, powers, count = np.zeros(shape, complex), np.zeros(2), 0
    for strip in strips:
        counts, *dates = unpacked(strip)
        edges = [_edges(each[..., :LEADING], counts) for each in dates]
        early, late = (fft.fft2(each, shape, axes=(0, 1)) for each in edges)
        cross += np.vecdot(early, late)
        powers += [np.square(each).sum() for each in edges]
        count += counts.sum()
    down, across = (np.exp(2j * np.pi * np.outer(lags, fft.fftfreq(size))) for size in shape)
    surface = (down @ cross @ across.T).real / cross.size
    if (
        surface.max()
        <= max(_LEAST_CORRELATION, _CHANCE / max(count, 1) ** 0.5) * powers.prod() ** 0.5
    ):
        return 0.0, 0.0
    peak = lags[list(np.unravel_index(surface.argmax(), surface.shape))]
    if np.abs(peak).max() > most + 0.5:
        warn(f"the dates seem to be shifted by over {most} pixels, and are left as they are.")
        return 0.0, 0.0
    rows, columns = np.where(np.abs(peak - peak.round()) < _LEAST_SHIFT, peak.round(), peak)
    return round(float(rows), 2) + 0.0, round(float(columns), 2) + 0.0


def _edges(features: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Fine detail, with the strongest flattened so that changes cannot outweigh the rest."""
    detail = gaussian(features, counts, 0.7) - gaussian(features, counts, 2)
    detail[~counts] = 0
    usual = 3 * np.abs(detail).sum(axis=(0, 1)) / max(counts.sum(), 1)
    return np.tanh(detail / np.where(usual > 0, usual, 1))


def matching_kernels(strips: list[np.ndarray]) -> np.ndarray:
    """(date, 9) weights on each neighbour's excess over a pixel, which make the dates as sharp.

    One date is filtered, and the other's are zero: whichever predicts the other better.
    """
    found = []
    step = 1 + sum(each[..., 0].size for each in strips) // _KERNEL_PIXELS
    for strip in (each for each in strips if min(each.shape[:2]) >= 3):
        counts, u, v = unpacked(strip)
        whole = ndimage.binary_erosion(counts, np.ones((3, 3)))
        rows, columns = (each[::step, None] for each in np.nonzero(whole))
        down, across = np.divmod(np.arange(9), 3)
        around = rows + down - 1, columns + across - 1
        found.append([each[..., :LEADING][around].swapaxes(1, 2) for each in (u, v)])
    kernels = np.zeros((2, 9), np.float32)
    if sum(len(each[0]) for each in found) >= _FEWEST_FOR_KERNEL:
        u, v = np.concatenate(found, axis=1, dtype=float)
        fits = _fitted_kernel(u, v[..., 4]), _fitted_kernel(v, u[..., 4])
        better = int(fits[1][0] < fits[0][0])
        kernels[better] = fits[better][1]
    return kernels


def shifting_kernel(rows: float, columns: float) -> np.ndarray:
    """The weights that fetch a value from under a pixel away, bilinearly."""
    down, across = (np.maximum(1 - np.abs(np.arange(-1, 2) - each), 0) for each in (rows, columns))
    return np.outer(down, across).ravel().astype(np.float32) * (np.arange(9) != 4)


def filtered(values: np.ndarray, counts: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """By nine such weights. An absent neighbour is taken to be like the pixel."""
    if not kernel.any():
        return values
    result = values.copy()
    for here, there in neighbours(counts.shape, 1):
        down, across = (b.start - a.start + 1 for a, b in zip(here, there, strict=True))
        excess = np.where(counts[there][..., None], values[there] - values[here], 0)
        result[here] += kernel[3 * down + across] * excess
    return result


def _fitted_kernel(windows: np.ndarray, target: np.ndarray) -> tuple[float, np.ndarray]:
    """From (pixel, feature, 9) to (pixel, feature), beside an affine map of the features.

    The least squares are reweighted, so that changed pixels count for little.
    """
    count, features = target.shape
    centre = windows[..., 4]
    affine = np.einsum("pi,fg->pfgi", np.c_[centre, np.ones(count)], np.eye(features))
    terms = np.concatenate([windows - centre[..., None], affine.reshape(count, features, -1)], 2)
    weights = np.ones(count)
    for _ in range(_ROUNDS):
        weighted = (terms * weights[:, None, None]).reshape(count * features, -1)
        normal = weighted.T @ terms.reshape(weighted.shape)
        solution = np.linalg.lstsq(normal, weighted.T @ target.ravel(), rcond=1e-12)[0]
        errors = np.square(target - terms @ solution).sum(axis=1)
        weights = 1 / np.square(1 + errors / (4 * np.median(errors) + 1e-12))
    return float(np.median(errors)), solution[:9]
