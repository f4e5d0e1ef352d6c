"""The survey job beside its peers, its accuracy and its first run; and every pipeline's growth."""

import subprocess
import sys
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import scipy.io
import zarr
from harness import (
    HSISCALE,
    SHARED,
    Cost,
    best_seconds,
    flight_line,
    run_parts,
    side_by_side,
    survey_command,
)
from sklearn.metrics import roc_auc_score

import hsiscale as hs
from hsiscale import demo
from hsiscale.pipeline.report import Report

sys.path.append(str(Path(__file__).parents[1]))
from tests import reference


def speed(scratch: Path) -> None:
    """Lines of 2 GB in each layout, and one of half that for the peer that loads it whole."""
    ours, theirs = scratch / "ours", scratch / "theirs"
    layouts = [(8400, 600, "bil"), (8400, 600, "bip"), (8400, 600, "bsq"), (4100, 1242, "bil")]
    for peer, layout in [*(("dask", each) for each in layouts), ("memory", (4000, 600, "bil"))]:
        lines, samples, interleave = layout
        with flight_line(scratch, lines, interleave, samples) as line:
            peer_command = [sys.executable, SHARED / "tools/peer_survey.py", peer, line, theirs]
            commands = {theirs: peer_command, ours: survey_command(line, ours)}
            if interleave == "bil" and peer == "dask":
                hs.save(hs.open(line / "line.hdr"), line / "line.zarr")
                commands[scratch / "zarr"] = survey_command(line, scratch / "zarr", "line.zarr")
            slow, *costs = side_by_side(commands)
            for source, cost in zip((interleave, "zarr"), costs, strict=False):
                ratio = slow.seconds / cost.seconds
                print(
                    f"{lines} x {samples} {source}: {cost}; {peer} {slow}; {ratio:.1f}x", flush=True
                )
            if layout == layouts[0]:
                _compare(ours, theirs, line)


def _compare(ours: Path, theirs: Path, line: Path) -> None:
    for name in ("rx", "ace", "sam", "pca", "fcls"):
        expected = zarr.open_array(theirs / f"{name}.zarr")[:]
        product = hs.open(ours / f"{name}.zarr").values.reshape(expected.shape)
        if name == "pca":  # the peer's signs are arbitrary
            expected *= np.sign(np.nansum(expected * product, axis=0))
        difference = np.nanmax(np.abs(product - expected) / (expected if name == "rx" else 1))
        same_nodata = np.array_equal(np.isnan(product), np.isnan(expected))
        print(f"  {name}: largest difference {difference:.1e}; same nodata: {same_nodata}")
    # Where the abundances differ most, an exhaustive solver says which of the two is off.
    worst = np.argsort(np.nan_to_num(np.abs(product - expected).max(axis=1)))[-20:]
    cube = hs.open(line / "line.hdr")
    pixels = np.array([cube[divmod(index, cube.shape[1])] for index in worst], "f8")
    exact = reference.fcls(pixels, hs.open_library(line / "endmembers.csv").values)
    errors = [np.abs(values[worst] - exact).max() for values in (product, expected)]
    print(f"  fcls against the exact answer there: hsiscale {errors[0]:.1e}, peer {errors[1]:.1e}")


def growth(scratch: Path) -> None:
    """Each ready pipeline on the demo's line, at one length and at ten times that."""
    library, endmembers = (
        f"--set={name}={scratch / name}.csv" for name in ("library", "endmembers")
    )
    options = {
        "survey": [library, endmembers, f"--set=target={demo.TARGET}"],
        "anomalies": [],
        "targets": [library, f"--set=target={demo.TARGET}"],
        "unmix": [],
        "minerals": [library],
        "classify": [f"--set=labels={scratch}/fields.gpkg"],
        "change": [f"--set=before={scratch}/other.hdr"],
    }
    costs: dict[str, list[Cost]] = {name: [] for name in options}
    for lines in (1000, 10000):
        demo.write_inputs(scratch, lines, overwrite=True)
        other = hs.simulate.second_date(hs.open(scratch / "line.hdr")).cube
        hs.save(other, scratch / "other.hdr", overwrite=True)
        for name, own in options.items():
            command = [HSISCALE, "run", name, scratch / "line.hdr", *own, "-o", scratch / "out"]
            costs[name] += side_by_side({scratch / "out": command}, repeats=1)
    for name, (short, long) in costs.items():
        print(f"{name}: 1,000 lines {short}; 10,000 {long}; {long.seconds / short.seconds:.1f}x")


def start(scratch: Path) -> None:
    """Importing, compiling on a first run, and what the report adds."""
    bare, importing = (
        best_seconds(partial(subprocess.run, [sys.executable, "-c", code]))
        for code in ("pass", "import hsiscale")
    )
    print(f"import hsiscale: {importing - bare:.3f} s")
    with flight_line(scratch, 100) as line:
        command = ["env", f"NUMBA_CACHE_DIR={scratch}/cache", *survey_command(line, line / "out")]
        first, later = (side_by_side({line / "out": command}, repeats=1)[0] for _ in range(2))
        print(f"100 lines: the first run {first}; a later one {later}")
    with flight_line(scratch, 8400) as line:
        settings = {name: line / f"{name}.csv" for name in ("library", "endmembers")}
        options = {"output": line / "out", "parameters": settings | {"target": "class_16"}}
        run = partial(hs.pipeline.run, "survey", line / "line.hdr", overwrite=True, **options)
        with_report = best_seconds(run)
        with mock.patch.multiple(Report, views=[], page=lambda *_: ""):
            print(
                f"8,400 lines: {with_report:.2f} s with the report, {best_seconds(run):.2f} s "
                f"without"
            )


def accuracy(_: Path) -> None:
    for path in sorted(SHARED.glob("scenes/anomaly/*.mat")):
        scene, scores = scipy.io.loadmat(path), hs.detect.rx(hs.open(path)).values
        error = np.abs(scores / reference.on_image(reference.rx, scene["data"]) - 1).max()
        print(
            f"{path.stem}: RX within {error:.1e}, AUC "
            f"{roc_auc_score(scene['map'].ravel(), scores.ravel()):.4f}"
        )
        large = np.tile(scene["data"], (5, 5, 1))  # enough pixels for the float32 moments
        part = hs.detect.rx(large)[: len(scores), : scores.shape[1]].values
        exact = (
            reference.on_image(reference.rx, scene["data"])
            * (25 * scores.size - 1)
            / (25 * scores.size - 25)
        )
        print(f"  tiled 5 x 5: within {np.abs(part / exact - 1).max():.1e}")
    rng, cube = (
        np.random.default_rng(0),
        np.load(SHARED / "scenes/indian_pines/indian_pines.npz")["cube"],
    )
    for difference in (1e-2, 1e-3, 1e-4):
        endmembers = cube[rng.integers(0, 145, 4), rng.integers(0, 145, 4)] / 1e4
        endmembers = np.vstack(
            [endmembers, endmembers * rng.normal(1, difference, endmembers.shape)]
        )
        image = rng.normal(
            rng.dirichlet(np.ones(8), (50, 50)) @ endmembers, difference / 10
        ).astype("f4")
        error = np.abs(
            hs.unmix.fcls(image, endmembers).values
            - reference.on_image(reference.fcls, image, endmembers)
        ).max()
        print(f"FCLS, four pairs of endmembers {difference:g} apart: within {error:.1e}")


if __name__ == "__main__":
    run_parts(__doc__, speed, growth, start, accuracy)
