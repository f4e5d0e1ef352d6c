"""Unmixing and matching: accuracy on simulated and real scenes, speed beside peers, and memory."""

import contextlib
import io
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import scipy.io
from harness import SHARED, best_seconds, run_parts

import hsiscale as hs
from hsiscale.evaluate.unmixing import abundance_rmse, pair_endmembers

sys.path.append(str(Path(__file__).parents[1]))
from tests.unmix.scenes import real_scene

EXTRACTORS = [
    "ppi",
    "nfindr",
    "vca",
    "sga",
    "atgp",
    "iea",
    "smacc",
    "cca",
    "amee",
    "spp",
    "mvsa",
    "sisal",
]
NONLINEAR = ["bilinear", "gbm", "ppnm", "kernel_fcls", "regression"]
PENALTIES = ["volume", "dispersion", "sparseness", "smoothness", "separation", "dissimilarity"]


def _row(*cells: object) -> None:
    print("|", " | ".join(f"{c:.3f}" if isinstance(c, float) else str(c) for c in cells), "|")


def _minerals() -> np.ndarray:
    return scipy.io.loadmat(SHARED / "scenes/libraries/_EndCupriteS1_R188.mat")["M"].T[
        [0, 2, 4, 6, 10]
    ]


def _blind(cube: np.ndarray, n: int) -> Iterator[tuple]:
    """Each method's name, endmembers and abundances."""
    yield "`auto`", *hs.unmix.auto(cube, n)[:2]
    for name in EXTRACTORS:
        members = getattr(hs.endmembers, name)(cube, n)
        yield f"`{name}`", members, hs.unmix.scaled(cube, members / members.max("band"))
    for penalty in PENALTIES:
        weights = {} if penalty == "volume" else {"volume": 0, penalty: 1e-3}
        yield f"`nmf`, {penalty}", *hs.unmix.nmf(cube, n, **weights)[:2]
    yield "`ica`", *hs.unmix.ica(cube, n)


def simulated(_: Path) -> None:
    spectra = _minerals()
    scenes = [hs.simulate.scene(spectra, purity=most, patch=2, snr=40) for most in (1, 0.8)]
    angles = [
        {name: pair_endmembers(found, spectra).mean_angle for name, found, _ in _blind(cube, 5)}
        for cube, *_ in scenes
    ]
    for name in angles[0]:
        _row(name, *(each[name] for each in angles))
    _row("mixing", "fcls", *NONLINEAR)
    for mixing in ("linear", "bilinear", "gbm", "ppnm", "intimate"):
        cube, _, truth = hs.simulate.scene(spectra, mixing=mixing, snr=40)
        methods = [getattr(hs.unmix, name) for name in ["fcls", *NONLINEAR]]
        methods[-1] = partial(methods[-1], mixing=mixing)
        _row(mixing, *(abundance_rmse(method(cube, spectra), truth) for method in methods))


def real(_: Path) -> None:
    table: dict[str, list[object]] = {}
    for scene in ("jasper", "samson"):
        cube, spectra, truth = real_scene(SHARED, scene)
        counts = hs.endmembers.hysime, hs.endmembers.hfc, partial(hs.endmembers.hfc, whiten=True)
        print(
            scene,
            "HySime, HFC, NWHFC:",
            [count(cube) for count in counts],
            "auto:",
            len(hs.endmembers.auto(cube)),
        )
        for name, members, abundances in _blind(cube, len(spectra)):
            pairing = pair_endmembers(members, spectra)
            error = abundance_rmse(abundances, truth, pairing=pairing)
            table.setdefault(name, []).append(f"{pairing.mean_angle:.3f} / {error:.3f}")
        members = hs.endmembers.auto(cube, len(spectra))
        members = members[pair_endmembers(members, spectra).order]
        for name in ["ucls", "scls", "nnls", "fcls", "scaled", "sparse", "mesma", *NONLINEAR]:
            error = abundance_rmse(getattr(hs.unmix, name)(cube, members), truth)
            table.setdefault(f"`{name}`", []).append(error)
    for name, cells in table.items():
        _row(name, *cells)


def speed(_: Path) -> None:
    import spams
    import spectral

    pines = np.load(SHARED / "scenes/indian_pines/indian_pines.npz")["cube"] / np.float32(1e4)
    rng = np.random.default_rng(0)
    cube = np.tile(pines, (12, 4, 1))
    cube += 6e-4 * rng.standard_normal(cube.shape, np.float32)
    columns = np.asfortranarray(cube.reshape(-1, 200).T, np.float64)

    def compare(job: str, ours: object, theirs: object, repeats: int = 2) -> None:
        with contextlib.redirect_stdout(io.StringIO()):
            seconds = best_seconds(ours, 5), best_seconds(theirs, repeats)
        _row(job, *seconds, f"{seconds[1] / seconds[0]:.1f}x")

    for n in (4, 8, 20):
        members = hs.endmembers.nfindr(pines, n).values
        compare(
            f"FCLS, {n} endmembers",
            lambda members=members: hs.unmix.fcls(cube, members).values,
            partial(spams.decompSimplex, columns, np.asfortranarray(members.T), numThreads=2),
        )
    part = cube[:145]
    compare(
        "PPI counts, 1,000 skewers",
        lambda: hs.endmembers.purity(part, skewers=1000).values,
        partial(spectral.ppi, part, 1000),
        1,
    )
    components = hs.reduce.mnf(part, n_components=10).transform(part).values
    compare(
        "the same, on 10 components",
        lambda: hs.endmembers.purity(components, skewers=1000).values,
        partial(spectral.ppi, components, 1000),
        1,
    )


if __name__ == "__main__":
    run_parts(__doc__, simulated, real, speed)
