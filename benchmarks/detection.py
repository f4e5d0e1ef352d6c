"""The detectors: their AUC on real scenes, and their speed beside Spectral Python."""

from functools import partial
from pathlib import Path

import numpy as np
import scipy.io
import spectral
from harness import SHARED, best_seconds, flight_line, run_parts

import hsiscale as hs

ANOMALY_DETECTORS = {
    "anomalies": hs.detect.anomalies,
    "rx": hs.detect.rx,
    'rx(background="robust")': partial(hs.detect.rx, background="robust"),
    "local_rx": hs.detect.local_rx,
    "local_rx(window=(15, 19))": partial(hs.detect.local_rx, window=(15, 19)),
    'local_rx(covariance="global")': partial(hs.detect.local_rx, covariance="global"),
    "crd": hs.detect.crd,
    "cluster_rx": hs.detect.cluster_rx,
    "kernel_rx": hs.detect.kernel_rx,
    "superpixel_kernel_rx": hs.detect.superpixel_kernel_rx,
    "rsad": hs.detect.rsad,
    "causal_rx": hs.detect.causal_rx,
}
# The windows that the published figures used, as (inner, outer).
PUBLISHED_WINDOWS = {
    "local_rx": {"abu-airport-2": (15, 19), "abu-beach-1": (13, 17), "abu-urban-1": (5, 11)},
    "crd": {
        "abu-airport-2": (15, 17),
        "abu-beach-1": (15, 25),
        "abu-urban-1": (7, 9),
        "HYDICE-urban": (7, 15),
    },
}


def _row(*cells: object) -> None:
    print(
        "|",
        " | ".join(f"{c:.4f}" if isinstance(c, float) else str(c) for c in cells),
        "|",
        flush=True,
    )


def anomalies(_: Path) -> None:
    paths = sorted(SHARED.glob("scenes/anomaly/*.mat"), key=lambda path: path.stem.lower())
    scenes = {path.stem: (hs.open(path), scipy.io.loadmat(path)["map"]) for path in paths}
    _row("AUC", *scenes, "Mean")
    for name, detector in ANOMALY_DETECTORS.items():
        areas = [hs.evaluate.auc(detector(cube).values, truth) for cube, truth in scenes.values()]
        _row(f"`{name}`", *areas, np.mean(areas))
    for name, windows in PUBLISHED_WINDOWS.items():
        detector = getattr(hs.detect, name)
        areas = [
            hs.evaluate.auc(detector(cube, window=windows[key]).values, truth)
            if key in windows
            else ""
            for key, (cube, truth) in scenes.items()
        ]
        _row(f"`{name}`, published windows", *areas, "")


def targets(_: Path) -> None:
    scene = scipy.io.loadmat(SHARED / "scenes/muufl/an_hsi_img_for_tgt_det_demo.mat")
    cube, target, truth = scene["hsi_sub"], scene["tgt_spectra"].ravel(), scene["gtImg_sub"]
    _row("AUC on MUUFL", "By pixel", "`halo=1`")
    for name in ("ace", "matched_filter", "cem", "amf", "glrt", "osp", "asd", "kernel_cem"):
        scores = getattr(hs.detect, name)(cube, target).values
        _row(f"`{name}`", *(hs.evaluate.auc(scores, truth, halo=halo) for halo in (0, 1)))


def _compare(name: str, ours: partial, theirs: partial, repeats: int) -> None:
    """Arrays in memory, to arrays in memory. Nothing is remembered between calls on an array."""
    spectral.settings.show_progress = False
    results = []
    peer = best_seconds(lambda: results.append(theirs()), repeats)
    difference = np.abs(ours().values - results[0]) / results[0]
    own = best_seconds(lambda: ours().values)
    _row(name, f"{own:.3f} s", f"{peer:.2f} s", f"{peer / own:.1f}x", f"{difference.max():.0e}")


def local(_: Path) -> None:
    pines = np.load(SHARED / "scenes/indian_pines/indian_pines.npz")["cube"].astype("f8")
    for cube in (pines[..., 5:185:6].copy(), pines[:100, :100].copy()):
        calls = (partial(rx, cube, window=(5, 21)) for rx in (hs.detect.local_rx, spectral.rx))
        _compare(f"Local RX (5, 21), {' x '.join(map(str, cube.shape))}", *calls, repeats=1)


def long_line(scratch: Path) -> None:
    def seconds(name: str) -> float:
        def work() -> None:
            scores = getattr(hs.detect, name)(hs.open(line / "line.hdr"))
            hs.save(scores, scratch / "scores.zarr", overwrite=True)

        return best_seconds(work)

    with flight_line(scratch, 4000) as line:
        rx, recommended = seconds("rx"), seconds("anomalies")
        print(
            f"file to file: rx {rx:.2f} s; anomalies {recommended:.2f} s, {recommended / rx:.1f}x"
        )


if __name__ == "__main__":
    run_parts(__doc__, anomalies, targets, local, long_line)
