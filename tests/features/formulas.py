"""Spatial features by direct float64 formulas, on whole (y, x, band) images with NaN."""

import warnings

import numpy as np
import pywt
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage
from skimage import morphology
from skimage.feature import graycomatrix, graycoprops, local_binary_pattern
from skimage.filters import gabor_kernel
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


def each_image(formula, values, *args):
    """A formula on float32 components, as the features hold them."""
    images = np.moveaxis(values.astype("f4").astype("f8"), 2, 0)
    return np.where(
        np.isnan(values[..., :1]), np.nan, np.dstack([formula(i, *args) for i in images])
    )


def profile(image, thinning, steps):
    thickenings = [-thinning(-image, step) for step in steps[::-1]]
    return np.dstack([*thickenings, image, *(thinning(image, step) for step in steps)])


def sunk(image):
    return np.nan_to_num(image, nan=-1e30)


def opening(image, radius):
    marker = morphology.erosion(-sunk(-image), morphology.disk(radius), mode="ignore")
    return morphology.reconstruction(np.minimum(marker, sunk(image)), sunk(image))


def area_opening(image, area):
    return morphology.area_opening(sunk(image), area)


def extinction_thinning(image, share):
    """Floods from the top. Where regions meet, all but the largest lose their maximum."""
    regions, owner, died = {}, {}, {}
    has = map(tuple, np.argwhere(np.isfinite(image)))
    for y, x in sorted(has, key=lambda at: -image[at]):
        near = {owner[at] for at in [(y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)] if at in owner}
        *losers, peak = sorted(near, key=lambda at: (len(regions[at]), image[at])) or [(y, x)]
        died |= {at: len(regions[at]) for at in losers}
        joining = [(y, x), *(pixel for at in losers for pixel in regions.pop(at))]
        regions.setdefault(peak, []).extend(joining)
        owner |= dict.fromkeys(joining, peak)
    died |= {at: len(pixels) for at, pixels in regions.items()}
    least = sorted(died.values(), reverse=True)[int(share * len(died))]
    marker = np.full(image.shape, -1e30)
    for at in (at for at, area in died.items() if area > least):
        marker[at] = image[at]
    return morphology.reconstruction(marker, sunk(image), footprint=morphology.diamond(1))


def gabor(image, period, count):
    out, near = [], around(image[..., None], int(np.ceil(3 * 0.5622 * period)))[:, :, 0]
    for angle in np.pi * np.arange(count) / count:
        square = 3 / max(abs(np.cos(angle)), abs(np.sin(angle)))
        kernel = gabor_kernel(1 / period, angle, n_stds=square).ravel()
        total = np.where(np.isnan(image), np.nan, np.isfinite(near) @ np.abs(kernel))
        mean = np.nan_to_num(near) @ np.abs(kernel) / total
        out.append(np.abs(np.nan_to_num(near - mean[..., None]) @ kernel) / total)
    return np.dstack(out)


def glcm(image, window, levels, distance=1, limits=None):
    """scikit-image in every window. Nodata is one more level, which is then cut off."""
    low, high = limits or np.nanmean(image) + np.array([-3, 3]) * np.nanstd(image, ddof=1)
    grey = np.floor((image - low) / (high - low) * levels).clip(0, levels - 1)
    windows = np.nan_to_num(around(grey[..., None], window // 2), nan=levels).astype("u1")
    angles, has = np.arange(4) * np.pi / 4, np.isfinite(image)
    matrices = [
        graycomatrix(each, [distance], angles, levels + 1, symmetric=True)[:-1, :-1]
        for each in windows[has].reshape(-1, window, window)
    ]
    matrices, out = np.concatenate(matrices, axis=2), np.full((*image.shape, 8), np.nan)
    names = "contrast dissimilarity homogeneity energy correlation entropy mean variance"
    counted = matrices.any(axis=(0, 1))
    out[has] = np.transpose(
        [graycoprops(matrices, k).mean(1, where=counted) for k in names.split()]
    )
    return out


def lbp(image, window, points=8, radius=1):
    with warnings.catch_warnings(action="ignore"):  # about floating-point images
        codes = local_binary_pattern(np.nan_to_num(image), points, radius, "uniform")
    whole = np.isfinite(around(image[..., None], radius)).all(axis=3)
    hits = np.where(whole, codes[..., None] == np.arange(points + 2), np.nan)
    near = around(hits, window // 2)
    return np.nansum(near, axis=3) / np.isfinite(near).sum(axis=3).clip(min=1)


def haar_sizes(values, groups=None):
    """One level by PyWavelets, in windows of three; with `groups`, along the spectrum too."""
    rows, columns, _ = values.shape
    padded = np.pad(values.astype("f8"), [(2, 2), (2, 2), (0, 0)], constant_values=np.nan)
    near = around(padded, 1)
    means = np.nansum(near, axis=3) / np.isfinite(near).sum(axis=3).clip(min=1)
    (parts,) = pywt.swtn(np.where(np.isnan(padded), means, padded), "haar", 1, axes=(0, 1))
    if groups:
        halves = {key: pywt.dwt(part, "haar") for key, part in parts.items()}
        parts = {key + s: pair[s == "d"] for key, pair in halves.items() for s in "ad"}
    smooth, *details = (parts[key][2:-2, 2:-2] for key in sorted(parts))
    sizes = [
        each.reshape(rows, columns, groups or 1, -1).mean(axis=3)
        for each in (*map(np.abs, details), smooth)
    ]
    return in_windows(np.nanmean, np.dstack(sizes) + 0 * values[..., :1], 1)
