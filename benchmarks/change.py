"""Change detection: its accuracy on real and simulated pairs, and its speed beside Orfeo ToolBox.

The part `orfeo` needs `otbcli_MultivariateAlterationDetector`, from Debian's `otb-bin`.
"""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import scipy.io
from harness import SHARED, flight_line, measure, run_parts, side_by_side
from PIL import Image
from skimage.filters import threshold_otsu

import hsiscale as hs

SEEDS = range(3)
ANOMALOUS = ("chronochrome", "covariance_equalisation", "hyperbolic", "elliptical")


def _row(*cells: object) -> None:
    shown = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("|", " | ".join(shown), "|", flush=True)


def _kappa(found: np.ndarray, truth: np.ndarray, known: np.ndarray | bool = True) -> float:
    return hs.evaluate.accuracy(1 + found, (1 + truth) * known).kappa


def _scenes() -> dict[str, np.ndarray]:
    jasper = scipy.io.loadmat(SHARED / "scenes/jasper_ridge/JasperRidge2_R198.mat")["Y"]
    return {
        "Indian Pines": np.load(SHARED / "scenes/indian_pines/indian_pines.npz")["cube"],
        "Jasper Ridge": jasper.T.reshape(100, 100, -1, order="F"),
    }


def _second_date(scene: np.ndarray, **options: object) -> list[np.ndarray]:
    return [each.values for each in hs.simulate.second_date(scene, **options)]


def taizhou(_: Path) -> None:
    folder = SHARED / "scenes/taizhou"
    dates = hs.open(folder / "2000TM"), hs.open(folder / "2003TM")
    truth, steady = (np.array(Image.open(folder / f"{n}.bmp")) > 0 for n in ("change", "unchanged"))
    known = truth | steady
    lengths = {
        **{n: getattr(hs.change, n)(*dates) ** 0.5 for n in ("irmad", "mad", *ANOMALOUS[:2])},
        "change_vectors": hs.change.change_vectors(*dates).magnitude,
        "spectral_angle": hs.change.spectral_angle(dates[0], hs.change.normalise(*dates)),
    }
    maps = {"auto": [each.values for each in hs.change.auto(*dates)]}
    maps |= {k: [v.values, v.values > threshold_otsu(v.values)] for k, v in lengths.items()}
    _row("Taizhou", "AUC", "Kappa")
    for name, (score, found) in maps.items():
        area = hs.evaluate.auc(np.where(known, score, np.nan), truth)
        _row(f"`{name}`", area, _kappa(found, truth, known))


def simulated(_: Path) -> None:
    conditions = [{}, {"snr": 25}, {"size": 3}, {"shift": (1, 0)}, {"shift": (0.5, 0.5)}]
    conditions += [{"shift": (-2.3, 1.6)}, {"shadows": 0.05}]
    _row("`auto`, worst seed", *(f"{name}: kappa | flagged without change" for name in _scenes()))
    for options in conditions:
        cells = []
        for scene in _scenes().values():
            kappas, flagged = [], []
            for seed in SEEDS:
                after, truth, _shadows = _second_date(scene, seed=seed, **options)
                kappas.append(_kappa(hs.change.auto(scene, after).changed.values, truth))
                after = _second_date(scene, changes=0, seed=seed, **options)[0]
                flagged.append(hs.change.auto(scene, after).changed.values.mean())
            cells += [min(kappas), f"{max(flagged):.2%}"]
        _row(options, *cells)


def adjustment(_: Path) -> None:
    _row("AUC", "Aligned", "Shifted", "`radius=1`", "Recovered")
    for scene_name, scene in _scenes().items():
        aligned, truth, _shadows = _second_date(scene, size=2, changes=0.01)
        shifted = _second_date(scene, size=2, changes=0.01, shift=(0, 1))[0]
        for name in ANOMALOUS:
            best, plain, adjusted = (
                hs.evaluate.auc(getattr(hs.change, name)(scene, after, radius=radius), truth)
                for after, radius in ((aligned, 0), (shifted, 0), (shifted, 1))
            )
            recovered = f"{(adjusted - plain) / (best - plain):.0%}"
            _row(f"{scene_name}, `{name}`", best, plain, adjusted, recovered)


def shadows(_: Path) -> None:
    _row("Shadows flagged when 90% of changes are", "`physical`", "`change_vectors`")
    for name, scene in _scenes().items():
        shares = []
        for seed in SEEDS:
            after, truth, shaded = _second_date(scene, shadows=0.1, seed=seed)
            methods = hs.change.physical, hs.change.change_vectors
            scores = (method(scene, after)[0].values for method in methods)
            shares.append([(s[shaded] > np.quantile(s[truth], 0.1)).mean() for s in scores])
        _row(name, *(f"{share:.1%}" for share in np.mean(shares, axis=0)))


@contextmanager
def _pair(scratch: Path, lines: int, columns: slice = slice(None)) -> Iterator[tuple[Path, Path]]:
    """A flight line and a second date of it, both as int16 ENVI files."""
    with flight_line(scratch, lines) as line:
        before = hs.open(line / "line.hdr")[:, columns]
        dates = {"before.hdr": before, "after.hdr": hs.simulate.second_date(before).cube}
        packing = {"scale_factor": 1e-4, "_FillValue": -9999}
        stored = {
            name: (cube * 1e4).round().fillna(-9999).astype("i2").assign_attrs(packing)
            for name, cube in dates.items()
        }
        hs.save(stored, line, interleave="bil")
        yield line / "before.hdr", line / "after.hdr"


def _process(call: str, output: Path, *cubes: Path) -> list[object]:
    code = "import sys, hsiscale as hs; d = map(hs.open, sys.argv[2:]); "
    code += f"hs.save({call}, sys.argv[1], overwrite=True)"
    return [sys.executable, "-c", code, output, *cubes]


def orfeo(scratch: Path) -> None:
    def compare(name: str, before: Path, after: Path, repeats: int) -> None:
        ours, theirs = scratch / "ours.tif", scratch / "theirs.tif"
        data = [path.with_suffix(".img") if path.suffix else path for path in (before, after)]
        peer = ["otbcli_MultivariateAlterationDetector", "-in1", data[0], "-in2", data[1]]
        commands = {
            ours: _process("hs.change.mad(*d, variates=True)", ours, before, after),
            theirs: [*peer, "-out", theirs],
        }
        own, other = side_by_side(commands, repeats)
        with warnings.catch_warnings(action="ignore"):
            a, b = (hs.open(path).values.reshape(-1, hs.open(path).shape[2]) for path in commands)
        worst = 1 - min(abs(np.corrcoef(x, y)[0, 1]) for x, y in zip(a.T, b.T, strict=True))
        _row(name, own, other, f"{other.seconds / own.seconds:.1f}x", f"{worst:.0e}")

    _row("MAD variates", "hsiscale", "Orfeo ToolBox", "Speed-up", "1 - least correlation")
    compare("Taizhou", *(SHARED / "scenes/taizhou" / n for n in ("2000TM", "2003TM")), 3)
    for lines in (300, 1500):
        with _pair(scratch, lines, slice(25, 575)) as dates:  # Orfeo ToolBox would count nodata
            compare(f"{lines} x 550 x 200", *dates, 1)


def long_line(scratch: Path) -> None:
    with _pair(scratch, 8000) as dates:
        calls = {
            "rx": ("hs.detect.rx(*d)", dates[:1]),
            "irmad": ("hs.change.irmad(*d)", dates),
            "auto": ("hs.change.auto(*d)._asdict()", dates),
        }
        for name, (call, cubes) in calls.items():
            output = scratch / (name if name == "auto" else f"{name}.zarr")
            print(f"{name}:", measure(_process(call, output, *cubes)), flush=True)


if __name__ == "__main__":
    run_parts(__doc__, taizhou, simulated, adjustment, shadows, orfeo, long_line)
