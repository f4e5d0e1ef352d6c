"""For `width.py`: a scene's files, what each step is given, its peers and its arithmetic."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import spams
import spectral
import xarray as xr
from affine import Affine
from gfit.util import remove_hull
from scipy import interpolate, optimize, signal
from sklearn import cluster, decomposition, random_projection
from tensorly.datasets import load_indian_pines

import hsiscale as hs
from hsiscale.cube.bands import Bands
from hsiscale.cube.grid import Grid, epsg_wkt
from hsiscale.cube.library import new_library

# These read or make other things than cubes, and are timed with the formats or take no time.
NOT_TIMED = {
    *("load_model", "open", "open_labels", "open_library", "orthorectify", "simulate.scene"),
    *("evaluate.pair_endmembers", "match.identify", "match.select", "deep.quantize"),
}

# These take tens of microseconds a pixel, or train for minutes, so they get the small scene only.
SLOW = (
    "detect.local_rx",
    "detect.crd",
    "classify.joint_sparse",
    "unmix.gbm",
    "unmix.ppnm",
    "deep.",
)

# A required option's value, by its name or by "step:name". A string is a file of the scene.
VALUES: dict[str, Any] = {
    **dict.fromkeys(["cube", "before"], "cube.hdr"),
    **dict.fromkeys(["labels", "where"], "labels.zarr"),
    **dict.fromkeys(["target", "source"], "target.csv"),
    **dict.fromkeys(["undesired", "destination"], "other.csv"),
    **dict.fromkeys(["endmembers", "measured", "reflectance"], "endmembers.csv"),
    **dict.fromkeys(["truth", "changed", "abundance"], "mask.zarr"),
    **dict.fromkeys(["estimates", "references"], "fractions.zarr"),
    **dict.fromkeys(["dates", "cubes"], ("cube.hdr", "later.hdr")),
    **dict.fromkeys(
        ["change.abundance_difference:before", "change.abundance_difference:after"],
        "fractions.zarr",
    ),
    **dict.fromkeys(
        ["change.transitions:before", "change.transitions:after", "classes"], "classes.zarr"
    ),
    **dict.fromkeys(["change.polygons:labels", "spectra.mask:where"], "mask.zarr"),
    **{"after": "later.hdr", "library": "library.csv", "scores": "scores.zarr"},
    **{"white": "white.hdr", "probabilities": "fractions.zarr", "model": "model.zarr"},
    **{"evaluate.accuracy:truth": "labels.zarr", "n": 6, "threshold": 0.999},
    **{"wavelengths": [2100, 2300], "first": 860, "second": 660},
    "onto": list(range(450, 2400, 30)),
}
OPTIONS = {"n_components": 20}  # for the steps of `reduce` that have a peer


def write_scene(folder: Path, rows: int, columns: int, band_count: int) -> None:
    """Indian Pines, mirrored to this size and interpolated to these bands, with fresh noise."""
    pines, rng = load_indian_pines(), np.random.default_rng(0)
    truth, known = (np.asarray(each) for each in pines.ticks)
    wavelength = np.linspace(known.min(), known.max(), band_count)
    scene = interpolate.interp1d(known, np.asarray(pines.tensor) / 1e4)(wavelength).astype("f4")
    y, x = (np.pad(np.arange(145), (0, n), "symmetric")[:n] for n in (rows, columns))
    bands = Bands.parse(band_count, wavelength=wavelength)
    grid = Grid(epsg_wkt(32616), Affine(20, 0, 5e5, 0, -20, 4.48e6)).coords(rows, columns)

    def image(values: np.ndarray, **coords: Any) -> xr.DataArray:
        return xr.DataArray(values, grid | coords, ("y", "x", "band")[: values.ndim])

    values = scene[y][:, x]
    values += 1e-3 * rng.standard_normal(values.shape, "f4")
    cube, classes = image(values, **bands.coords()), truth[y][:, x].astype("u1")
    labelled = (
        (rng.random(classes.shape) < 0.1)
        & (np.arange(rows) < 145)[:, None]
        & (np.arange(columns) < 145)
    )
    means = np.array([scene[truth == k].mean(axis=0) for k in range(1, 17)])
    library = new_library(means, [f"class {k}" for k in range(1, 17)], bands)
    scores = rng.random(classes.shape, "f4")
    files = {
        "cube.hdr": cube,
        "later.hdr": hs.simulate.second_date(cube)[0],
        "white.hdr": cube[:4] * 0 + 2,
        "library.csv": library,
        "endmembers.csv": library[1::2],
        "target.csv": library[15:],
        "other.csv": library[5:6],
        "labels": image(classes * labelled),
        "classes": image(classes + 1),
        "mask": image((scores > 0.999).astype("u1")),
        "scores": image(scores),
        "fractions": hs.unmix.fcls(cube, library[1::2]),
        "model": hs.classify.train(cube, classes * labelled),
    }
    for name, each in files.items():
        hs.save({name: each}, folder)


def _flat(cube: np.ndarray) -> np.ndarray:
    return cube.reshape(-1, cube.shape[2])


def _mnf(cube: np.ndarray) -> np.ndarray:
    return spectral.mnf(spectral.calc_stats(cube), spectral.noise_from_diffs(cube)).reduce(
        cube, num=20
    )


def _fcls(cube: np.ndarray, endmembers: np.ndarray) -> Any:
    pixels = np.asfortranarray(_flat(cube).T, "f8")
    return spams.decompSimplex(pixels, np.asfortranarray(endmembers.T), computeXtX=True)


def _resampled(cube: np.ndarray, onto: list[int]) -> np.ndarray:
    weights = spectral.BandResampler(np.linspace(400, 2500, cube.shape[2]), onto).matrix
    return _flat(cube) @ weights.T.astype("f4")


def _fitted(kind: type, count: int, **options: Any) -> Callable[[np.ndarray], Any]:
    return lambda cube: kind(count, **options).fit_transform(_flat(cube))


# The fastest that we know of, on NumPy arrays in the order of the step's required options.
PEERS: dict[str, tuple[str, Callable[..., Any]]] = {
    "statistics": ("spectral", spectral.calc_stats),
    "detect.rx": ("spectral", spectral.rx),
    "detect.local_rx": ("spectral", lambda cube: spectral.rx(cube, window=(5, 21))),
    "detect.ace": ("spectral", lambda cube, target: spectral.ace(cube, target[0])),
    "detect.matched_filter": (
        "spectral",
        lambda cube, target: spectral.matched_filter(cube, target[0]),
    ),
    "match.sam": (
        "spectral",
        lambda cube, library: spectral.spectral_angles(cube, library.astype("f4")),
    ),
    "unmix.ucls": ("spectral", spectral.unmix),
    "unmix.nnls": (
        "scipy",
        lambda cube, members: [optimize.nnls(members.T, x) for x in _flat(cube)],
    ),
    "unmix.fcls": ("SPAMS", _fcls),
    "endmembers.purity": ("spectral", lambda cube: spectral.ppi(cube[..., :10], 10_000)),
    "endmembers.smacc": ("spectral", lambda cube, n: spectral.smacc(cube, n)),
    "reduce.pca": ("scikit-learn", _fitted(decomposition.PCA, 20, svd_solver="covariance_eigh")),
    "reduce.mnf": ("spectral", _mnf),
    "reduce.ica": ("scikit-learn", _fitted(decomposition.FastICA, 20, whiten_solver="eigh")),
    "reduce.random_projection": (
        "scikit-learn",
        _fitted(random_projection.GaussianRandomProjection, 20),
    ),
    "classify.kmeans": ("scikit-learn", lambda cube: cluster.KMeans(10).fit_predict(_flat(cube))),
    "spectra.remove_continuum": ("gfit", lambda cube: remove_hull(_flat(cube), vb=False)),
    "spectra.smooth": ("scipy", lambda cube: signal.savgol_filter(cube, 11, 2)),
    "spectra.derivative": ("scipy", lambda cube: signal.savgol_filter(cube, 11, 2, deriv=1)),
    "spectra.resample": ("spectral", _resampled),
}


def operations(step: str, bands: int) -> float:
    """Float32 operations a pixel, for the dense methods; one in float64 counts as two."""
    whitening = ("rx", "ace", "glrt", "mtmf", "infeasibility", "asd")
    moments = (
        "statistics",
        "matched_filter",
        "cem",
        "amf",
        "lcmv",
        "tcimf",
        "pca",
        "mnf",
        "hysime",
    )
    columns = {"sam": 16, "pca": 20, "mnf": 20, "random_projection": 20, "ucls": 16, "purity": 0}
    name = step.rpartition(".")[2]
    return bands**2 * ((name in moments) + 2 * (name in whitening)) + 2 * bands * columns.get(
        name, 0
    )
