"""Spatial features by direct float64 formulas, on whole (y, x, band) images with NaN."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage
from skimage.segmentation import slic

from tests import reference


def components(values, count):
    return reference.on_image(reference.pca, values, count)


def guide_of(values):
    guide = components(values, min(3, values.shape[2]))
    return guide / np.nanstd(guide[..., 0], ddof=1)


def around(values, radius):
    """(y, x, band, neighbour), with NaN past the edge."""
    padded = np.pad(values.astype("f8"), [(radius,) * 2] * 2 + [(0, 0)], constant_values=np.nan)
    windows = sliding_window_view(padded, (2 * radius + 1,) * 2, axis=(0, 1))
    return windows.reshape(*values.shape, -1)


def in_windows(statistic, values, radius):
    out, has = np.full(values.shape, np.nan), np.isfinite(values[..., 0])
    out[has] = statistic(around(values, radius)[has], axis=-1)
    return out


def local(statistic, values, widths):
    each = np.stack([in_windows(statistic, values, width // 2) for width in widths], axis=3)
    return each.reshape(*values.shape[:2], -1)


def gaussian(values, sigma):
    total, weight = (
        ndimage.gaussian_filter(v.astype("f8"), sigma, mode="constant", truncate=3, axes=(0, 1))
        for v in (np.nan_to_num(values), np.isfinite(values))
    )
    return total / np.where(np.isfinite(values), weight, np.nan)


def guided(values, guide, radius, epsilon):
    """A ridge regression in every window."""
    has, depth = np.isfinite(values[..., 0]), guide.shape[2]
    design = np.dstack([guide, np.where(has, 1, np.nan)])
    x, y = (np.nan_to_num(around(each, radius)[has]) for each in (design, values))
    ridge = epsilon * x[:, -1].sum(axis=1)[:, None, None] * np.diag([1] * depth + [0])
    fits = np.full((*design.shape, values.shape[2]), np.nan)
    fits[has] = np.linalg.solve(x @ x.mT + ridge, x @ y.mT)
    return sum(
        design[..., k, None] * in_windows(np.nanmean, fits[:, :, k], radius)
        for k in range(depth + 1)
    )


def bilateral(values, guide, sigma, contrast):
    radius = round(3 * sigma)
    distances = np.square(np.indices((2 * radius + 1,) * 2) - radius).sum(axis=0).ravel()
    differences = np.square(around(guide, radius) - guide[..., None]).sum(axis=2)
    weights = np.exp(-distances / 2 / sigma**2 - differences / 2 / contrast**2)[:, :, None]
    total = np.nansum(weights * around(values, radius), axis=3)
    return total / np.where(np.isfinite(values), np.nansum(weights, axis=3), np.nan)


def total_variation(values, weight, steps):
    """Chambolle's equation 9."""
    values = values.astype("f8")
    weight = weight * np.nanstd(values, axis=(0, 1), ddof=1)
    dual, divergence = np.zeros((2, *values.shape)), 0
    for _ in range(steps):
        inner = divergence - values / weight
        slope = np.nan_to_num([np.diff(inner, axis=k, append=np.nan) for k in (0, 1)])
        dual = (dual + slope / 4) / (1 + np.hypot(*slope) / 4)
        divergence = sum(np.diff(dual[k], axis=k, prepend=0) for k in (0, 1))
    return values - weight * divergence


def superpixels(values, size=8):
    guide, gaps = guide_of(values), np.isnan(values[..., 0])
    guide = guide[tuple(ndimage.distance_transform_edt(gaps, return_indices=True)[1])]
    labels = slic(guide, gaps.size // size**2, 0.5 / np.ptp(guide), convert2lab=False)
    return np.where(gaps, 0, labels)


def segment_means(values, labels):
    means = np.full(values.shape, np.nan)
    for label in np.unique(labels[labels > 0]):
        means[labels == label] = values[labels == label].mean(axis=0, dtype="f8")
    return means
