"""The classifiers: their accuracy on real scenes, and their speed beside scikit-learn."""

import os
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import xarray as xr
from harness import HSISCALE, SHARED, best_seconds, flight_line, measure, run_parts
from joblib import Parallel, delayed
from sklearn import ensemble, pipeline, preprocessing, svm

import hsiscale as hs
from hsiscale.classify.estimators.named import NAMED
from hsiscale.engine import as_cube

SEEDS = range(5)
Mapper = Callable[[xr.DataArray, Any], xr.DataArray]  # from a cube and its labels to a map


def _mapper(learn: Callable[..., Any], **options: Any) -> Mapper:
    return lambda cube, labels: learn(cube, labels, **options).predict(cube)


def _refined(refine: Callable[[xr.DataArray, xr.DataArray], xr.DataArray]) -> Mapper:
    return lambda cube, labels: refine(hs.classify.train(cube, labels).predict_proba(cube), cube)


def _row(*cells: object) -> None:
    shown = (f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("|", " | ".join(shown), "|", flush=True)


def _pines() -> tuple[xr.DataArray, np.ndarray, np.ndarray]:
    scene = np.load(SHARED / "scenes/indian_pines/indian_pines.npz")
    return as_cube(scene["cube"]), scene["labels"], scene["disjoint_train"]


def _table(mappers: Mapping[str, Mapper], columns: Mapping[str, tuple[Any, list[Any]]]) -> None:
    """Mean overall accuracy over each column's splits of its cube."""
    warnings.filterwarnings("ignore", "no test pixel")  # small classes lie within the buffer
    _row("Overall accuracy, %", *columns)
    for name, mapper in mappers.items():
        scores = [
            np.mean([hs.evaluate.accuracy(mapper(cube, s.train), s).overall for s in splits])
            for cube, splits in columns.values()
        ]
        _row(name, *(100 * float(score) for score in scores))


def _random(labels: np.ndarray, seeds: range = SEEDS, **options: Any) -> list[hs.evaluate.Split]:
    return [hs.evaluate.split(labels, method="random", seed=seed, **options) for seed in seeds]


def _on_pines(mappers: Mapping[str, Mapper]) -> None:
    cube, labels, mask = _pines()
    splits = {
        "10%": _random(labels, share=0.1),
        "30 a class": _random(labels, per_class=30),
        "10 a class": _random(labels, per_class=10),
        "Disjoint mask": [hs.evaluate.split(labels, mask=mask)],
        "Buffered": [hs.evaluate.split(labels, seed=seed) for seed in SEEDS],
    }
    _table(mappers, {name: (cube, each) for name, each in splits.items()})


def auto(_: Path) -> None:
    _on_pines({"auto": _mapper(hs.classify.auto)})


def named(_: Path) -> None:
    _on_pines({name: _mapper(hs.classify.train, estimator=name) for name in NAMED})


def spatial(_: Path) -> None:
    ours = hs.classify
    _on_pines(
        {
            "joint_sparse": _mapper(ours.joint_sparse),
            "feedback": _mapper(ours.feedback),
            "svm, majority": _refined(lambda p, _: ours.majority(ours.likeliest(p))),
            "svm, superpixel_vote": _refined(
                lambda p, c: ours.superpixel_vote(ours.likeliest(p), c)
            ),
            "svm, mrf": _refined(lambda p, _: ours.mrf(p)),
            "svm, total_variation": _refined(lambda p, _: ours.total_variation(p)),
        }
    )


def few_labels(_: Path) -> None:
    """Jasper Ridge and Samson are labelled by their largest reference abundance."""
    cube, labels, _ = _pines()
    columns = {"Indian Pines, 5 a class": (cube, _random(labels, per_class=5))}
    for name in ("jasper_ridge", "samson"):
        files = map(scipy.io.loadmat, (SHARED / "scenes" / name).glob("*.mat"))
        parts = {key: value for file in files for key, value in file.items()}
        shape = int(parts["nRow"].item()), int(parts["nCol"].item()), -1
        values, shares = (parts[key].T.reshape(shape, order="F") for key in ("Y", "A"))
        splits = _random(shares.argmax(axis=2) + 1, range(10), per_class=3)
        columns[f"{name}, 3 a class"] = as_cube(values), splits
    mappers = {"auto": _mapper(hs.classify.auto)}
    mappers |= {name: _mapper(hs.classify.train, estimator=name) for name in ("svm", "gaussian")}
    for method in ("self_training", "em", "graph", "low_density"):
        mappers[method] = _mapper(hs.classify.semi_supervised, method=method)
    _table(mappers, columns)


def active(_: Path) -> None:
    """Picks come from a random half of the labelled pixels, and the other half is the test."""
    cube, truth, _ = _pines()
    batch, batches = 100, 4
    _row("Labels", *(80 + batch * step for step in range(batches + 1)))
    for method in ("random", "margin", "entropy", "committee"):
        curves = []
        for seed, halves in enumerate(_random(truth)):
            pool, rng, curve = halves.train.values, np.random.default_rng(seed), []
            labels = _random(pool, range(seed, seed + 1), per_class=5)[0].train.values
            offered = cube.where(pool[..., None] > 0)
            while True:
                model = hs.classify.train(cube, labels)
                curve.append(hs.evaluate.accuracy(model.predict(cube), halves.test).overall)
                if len(curve) > batches:
                    break
                if method == "random":
                    places = rng.choice(np.argwhere(pool != labels), batch, replace=False).T
                else:
                    judge = "svm" if method == "committee" else model
                    table = hs.classify.next_to_label(
                        offered, labels, batch, method=method, estimator=judge
                    )
                    places = table[["row", "column"]].to_numpy().T
                labels[*places] = pool[*places]
            curves.append(curve)
        _row(method, *(100 * np.mean(curves, axis=0)).tolist())


def speed(_: Path) -> None:
    """A cube in memory, with models trained on a tenth of Indian Pines's labels."""
    scene, labels, _ = _pines()
    rng, cores = np.random.default_rng(0), os.cpu_count() or 1
    values = np.tile(scene.values, (4, 2, 1))
    values += rng.normal(0, 6, values.shape).astype(np.float32)
    pixels = values.reshape(-1, values.shape[2])
    estimators = {
        "SVC": svm.SVC(C=1000),
        "StandardScaler, SVC": pipeline.make_pipeline(
            preprocessing.StandardScaler(), svm.SVC(C=100)
        ),
        "RandomForestClassifier": ensemble.RandomForestClassifier(n_jobs=cores),
    }
    _row(f"{len(pixels):,} pixels", "hsiscale", "scikit-learn", "On threads", "Pixels that differ")
    for name, estimator in estimators.items():
        model = hs.classify.train(scene, _random(labels, share=0.1)[0].train, estimator=estimator)
        peer, classes = model.estimator, partial(lambda m: m.predict(values).values, model)
        shares = [delayed(peer.predict)(part) for part in np.array_split(pixels, cores)]
        ours = best_seconds(classes, 5)
        theirs = best_seconds(partial(peer.predict, pixels), 1)
        threads = best_seconds(partial(Parallel(cores, prefer="threads"), shares), 1)
        differing = (classes().ravel()[::5] != peer.predict(pixels[::5])).sum()
        times = (f"{seconds:.2f} s, {seconds / ours:.1f}x" for seconds in (theirs, threads))
        _row(name, f"{ours:.2f} s", *times, f"{differing} of a fifth")


def long_line(scratch: Path, lines: int = 20_000) -> None:
    """The labels are the line's nearest library spectra, in three patches far apart."""
    with flight_line(scratch, lines) as folder:
        cube = hs.open(folder / "line.hdr")
        classes = hs.match.classify(cube, hs.open_library(folder / "library.csv"))
        patches = np.zeros(cube.shape[:2], bool)
        for top in np.linspace(100, lines - 200, 3, dtype=int):
            patches[top : top + 60, 200:260] = True
        hs.save(classes.where(patches, 0), folder / "labels.tif")
        command = [HSISCALE, "run", "classify", folder / "line.hdr", "-o", scratch / "out"]
        _row(f"{lines:,} lines", measure([*command, f"--set=labels={folder / 'labels.tif'}"]))


if __name__ == "__main__":
    run_parts(__doc__, auto, named, spatial, few_labels, active, speed, long_line)
