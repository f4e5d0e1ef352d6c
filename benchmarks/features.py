"""Reductions, bands and features: speed beside peers, memory, and worth to a classifier."""

import inspect
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import spectral
from harness import SHARED, best_seconds, flight_line, measure, run_parts
from skimage import morphology
from skimage.feature import graycomatrix, graycoprops
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import hsiscale as hs
from hsiscale.kernels.texture import GLCM_PROPERTIES

FEATURES = [name for name in hs.features.__all__ if name != "stack"]

# Saving all of a feature would time the disk, so each ends in one angle a pixel.
JOB = """
import sys, numpy as np, hsiscale as hs
cube, name = hs.open(sys.argv[1]), sys.argv[2]
if name == "stack":
    mnf = hs.reduce.mnf(cube, n_components=20).transform(cube)
    parts = hs.features.gaussian(mnf, sigmas=(1, 2, 4)), hs.features.morphological_profile(mnf)
    made = hs.features.stack([mnf, *parts])
else:
    made = getattr(hs.features, name)(cube)
made = made if made.ndim == 2 else hs.match.sam(made, np.ones(made.shape[2]))
hs.save(made, sys.argv[3], overwrite=True)
"""


def _pines() -> tuple[np.ndarray, np.ndarray]:
    scene = np.load(SHARED / "scenes/indian_pines/indian_pines.npz")
    return np.ascontiguousarray(scene["cube"], np.float32), scene["labels"]


def _compare(job: str, ours: float, peer: str, theirs: float) -> None:
    print(f"| {job} | {ours:.3f} s | {peer} | {theirs:.2f} s | {theirs / ours:.1f}x |", flush=True)


def peers(_: Path) -> None:
    """In memory, fit and transform, with each side free to use every core."""
    large = np.tile(_pines()[0], (7, 4, 1))
    for cube in (_pines()[0], large, large.astype(np.int16)):
        pixels, size = cube.reshape(-1, cube.shape[2]), f"{len(cube)} lines, {cube.dtype}"

        def ours(method: object, cube: np.ndarray = cube) -> float:
            time.sleep(0.3)  # the peer's BLAS threads spin for a while after their work
            return best_seconds(lambda: method(cube, n_components=20).transform(cube).values)

        def their_mnf(cube: np.ndarray = cube) -> np.ndarray:
            noise = spectral.noise_from_diffs(cube, "right")
            return spectral.mnf(spectral.calc_stats(cube), noise).reduce(cube, num=20)

        _compare(f"`mnf`, {size}", ours(hs.reduce.mnf), "Spectral Python", best_seconds(their_mnf))
        solvers = {
            solver: best_seconds(partial(PCA(20, svd_solver=solver).fit_transform, pixels), repeats)
            for solver, repeats in (("covariance_eigh", 3), ("randomized", 1))
        }
        fastest = min(solvers, key=solvers.__getitem__)
        _compare(
            f"`pca`, {size}", ours(hs.reduce.pca), f"scikit-learn, {fastest}", solvers[fastest]
        )

    image = _pines()[0][..., 30]

    def their_glcm() -> None:
        grey = np.digitize(image, np.linspace(image.min(), image.max(), 33)[1:-1]).astype(np.uint8)
        for y, x in np.ndindex(image.shape):
            window = grey[max(y - 3, 0) : y + 4, max(x - 3, 0) : x + 4]
            matrix = graycomatrix(window, [1], np.arange(4) * np.pi / 4, 32, symmetric=True)
            for name in GLCM_PROPERTIES:
                graycoprops(matrix, name).mean()

    mine = best_seconds(lambda: hs.features.glcm(image).values)
    _compare("`glcm`, one band", mine, "a loop over scikit-image", best_seconds(their_glcm, 1))


def reach(_: Path) -> None:
    """How often the default reach gives scikit-image's unbounded result, on three components."""
    cube = _pines()[0]
    images = hs.reduce.pca(cube, n_components=3).transform(cube).values

    def opening(image: np.ndarray, radius: int) -> np.ndarray:
        marker = morphology.erosion(image, morphology.disk(radius), mode="ignore")
        return morphology.reconstruction(marker, image)

    for method, peer, steps in (
        (hs.features.morphological_profile, opening, (2, 4, 6, 8)),
        (hs.features.attribute_profile, morphology.area_opening, (16, 64, 256, 1024)),
    ):
        ours = np.delete(method(images).values.reshape(145, 145, 3, 9), 4, axis=3)
        sides = [(-1, step) for step in steps[::-1]] + [(1, step) for step in steps]
        theirs = [[s * peer(s * images[..., k], step) for s, step in sides] for k in range(3)]
        errors = (ours - np.transpose(theirs, (2, 3, 0, 1))) / images.std(axis=(0, 1))[:, None]
        print(
            f"{method.__name__}: {(abs(errors) < 1e-5).mean():.1%} equal, RMS {errors.std():.3f} SD"
        )


def accuracy(_: Path) -> None:
    """Indian Pines, a random tenth of the labels, defaults, and an RBF SVM with C = 100."""
    cube, labels = _pines()
    chosen = np.random.default_rng(0).random(labels.shape) < 0.1
    train, test = (labels > 0) & chosen, (labels > 0) & ~chosen

    def report(name: str, values: np.ndarray, seconds: float = 0) -> None:
        model = make_pipeline(StandardScaler(), SVC(C=100)).fit(values[train], labels[train])
        score = 100 * model.score(values[test], labels[test])
        print(f"| `{name}` | {values.shape[2]} | {score:.0f} | {seconds:.1f} s |", flush=True)

    report("all bands", cube)
    for family in (hs.reduce, hs.bands, hs.features):
        for name, method in inspect.getmembers(family, inspect.isfunction):
            if name in family.__all__ and name not in ("stack", "superpixels"):
                given = (
                    {"labels": labels * chosen}
                    if "labels" in inspect.signature(method).parameters
                    else {}
                )
                given |= {"n_components": 10} if name in ("pca", "mnf") else {}
                began = time.perf_counter()
                made = method(cube, **given)
                values = (made if family is hs.features else made.transform(cube)).values
                report(name, values, time.perf_counter() - began)


def memory(scratch: Path) -> None:
    """Whole processes on 20,000 lines of 600 pixels and 200 bands."""
    with flight_line(scratch, 20_000) as line:
        for name in (*FEATURES, "stack"):
            cost = measure(
                [sys.executable, "-c", JOB, line / "line.hdr", name, scratch / "out.zarr"]
            )
            print(f"| `{name}` | {cost} |", flush=True)


if __name__ == "__main__":
    run_parts(__doc__, peers, reach, accuracy, memory)
