"""The neural networks: accuracy on Indian Pines, dense inference, a long line, and scenes."""

import sys
import time
import warnings
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import torch
import xarray as xr
from harness import SHARED, best_seconds, flight_line, measure, run_parts

import hsiscale as hs
from hsiscale.deep.nets.building import NAMED

SPLITS = ("10%", "disjoint", "buffered")
ENCODERS = {
    **{
        f"{kind} autoencoder": partial(hs.deep.autoencoder, kind=kind)
        for kind in ("stacked", "sparse", "denoising", "segmented")
    },
    "belief network": hs.deep.belief_network,
    "PCANet": hs.deep.pcanet,
}
SCENE_METHODS = [
    *(
        {"method": m, "sampling": s}
        for m in ("kmeans", "autoencoder")
        for s in ("random", "saliency")
    ),
    *({"method": method} for method in ("topics", "pretrained", "mean spectrum")),
]
MAP_A_LINE = """
import sys, hsiscale as hs
hs.save(hs.load_model(sys.argv[1]).predict(hs.open(sys.argv[2])), sys.argv[3])
"""

# The buffer leaves the smallest classes no test pixels, and some classes lead in no tile.
warnings.filterwarnings("ignore", "no test pixel|no tile", hs.DataWarning)


@cache
def pines() -> tuple[xr.DataArray, np.ndarray, np.ndarray]:
    scene = np.load(SHARED / "scenes/indian_pines/indian_pines.npz")
    cube = xr.DataArray(
        scene["cube"], {"wavelength": ("band", scene["wavelength"])}, ("y", "x", "band")
    )
    return cube, scene["labels"], scene["disjoint_train"]


def split_of(name: str, seed: int) -> Any:
    _, labels, mask = pines()
    options = {
        "10%": {"method": "random", "share": 0.1},
        "disjoint": {"mask": mask},
        "buffered": {},
    }
    return hs.evaluate.split(labels, seed=seed, **options[name])


def trained(train: Callable[..., Any], split_name: str, seed: int = 0) -> tuple[Any, float, float]:
    """The model, its overall accuracy in percent, and the processor seconds that training took."""
    cube, split, began = pines()[0], split_of(split_name, seed), time.process_time()
    model = train(cube, split.train, seed=seed)
    seconds = time.process_time() - began
    return model, 100 * hs.evaluate.accuracy(model.predict(cube), split).overall, seconds


def method(name: str) -> Callable[..., Any]:
    return hs.classify.train if name == "svm" else partial(hs.deep.train, network=name)


def _row(*cells: object) -> None:
    print(
        "|",
        " | ".join(f"{c:.1f}" if isinstance(c, float) else str(c) for c in cells),
        "|",
        flush=True,
    )


def networks(_: Path) -> None:
    _row("network", *SPLITS, "seconds at 10%")
    for name in ("svm", *NAMED):
        _, accuracies, seconds = zip(*(trained(method(name), each) for each in SPLITS), strict=True)
        _row(name, *accuracies, seconds[0])


def seeds(_: Path) -> None:
    for name, count in ("svm", 5), ("cnn1d", 5), ("hybrid", 3):
        accuracies = [trained(method(name), "10%", seed)[1] for seed in range(count)]
        _row(name, *accuracies, f"mean {np.mean(accuracies):.1f}")


def encoder_row(name: str) -> None:
    began = time.process_time()
    encoder = ENCODERS[name](pines()[0])
    seconds = time.process_time() - began
    uses = partial(hs.classify.train, features=encoder), partial(hs.deep.train, network=encoder)
    _row(name, *(trained(use, "10%")[1] for use in uses), seconds)


def encoders(_: Path) -> None:
    _row("encoder", "features and SVM", "fine-tuned", "seconds")
    for name in ENCODERS:
        encoder_row(name)


def time_inference(model: Any) -> None:
    """On one thread and one tile, beside the same network on a batch of patches at a time."""
    cube, small = pines()[0], hs.deep.quantize(model, pines()[0])
    net, image = model.network.net, model.scaling.transform(cube).values
    padded = np.pad(image, [(net.window // 2,) * 2] * 2 + [(0, 0)])
    windows = torch.from_numpy(padded).unfold(0, net.window, 1).unfold(1, net.window, 1)

    @torch.inference_mode()
    def by_patches() -> np.ndarray:
        rows = (net(row.contiguous(memory_format=torch.channels_last)) for row in windows)
        return torch.stack([row.softmax(dim=1)[..., 0, 0] for row in rows]).numpy()

    torch.set_num_threads(1)
    began, expected = time.perf_counter(), by_patches()
    _row("patch by patch", f"{time.perf_counter() - began:.2f} s")
    for name, each in ("dense", model), ("dense, 8-bit", small):
        found = each.predict_proba(cube).values
        whole = best_seconds(lambda each=each: each.predict_proba(cube).values)
        alone = best_seconds(partial(each.network.net.on_image, padded))
        accuracy = hs.evaluate.accuracy(each.predict(cube), split_of("10%", 0)).overall
        _row(
            name,
            f"{alone:.3f} s, or {whole:.3f} s from the cube",
            f"differs by {abs(found - expected).max():.1g}",
            f"accuracy {100 * accuracy:.2f}",
            f"{each.network.weights.size / 1e3:.0f} kB",
        )


def inference(_: Path) -> None:
    time_inference(trained(method("hybrid"), "10%")[0])


def line(scratch: Path) -> None:
    """The weights do not bear on the cost, so the model is barely trained."""
    with flight_line(scratch, 8000) as folder:
        corner = hs.open(folder / "line.hdr")[:145, 100:245]
        model = hs.deep.train(corner, split_of("10%", 0).train.values, epochs=2)
        for name, each in ("float32", model), ("8-bit", hs.deep.quantize(model, corner)):
            hs.save(each, saved := scratch / f"{name}.zarr")
            paths = saved, folder / "line.hdr", scratch / f"{name}-classes.zarr"
            _row(name, measure([sys.executable, "-c", MAP_A_LINE, *paths]))


def _tile_classes(cube: Any, train: np.ndarray, options: dict[str, str]) -> np.ndarray:
    if options["method"] != "mean spectrum":
        return hs.deep.train_scenes(cube, train, tile=8, **options).predict(cube).values[::8, ::8]
    means = np.asarray(cube).reshape(len(cube) // 8, 8, len(cube) // 8, 8, -1).mean(axis=(1, 3))
    return hs.classify.train(means, train[::8, ::8]).predict(means).values


def scenes(_: Path) -> None:
    """Tiles of 8 pixels, each of the class that covers most of it. Rows of tiles take turns to
    train, to lie between, and to test."""
    known = {"Indian Pines": pines()[:2]}
    for folder, name, scale in ("jasper_ridge", "JasperRidge2_R198", 100), ("samson", "Samson", 95):
        files = (SHARED / f"scenes/{folder}/{start}{name}.mat" for start in ("", "_End"))
        cube, shares = (
            scipy.io.loadmat(file)[key].T.reshape(scale, scale, -1, order="F")
            for file, key in zip(files, "YA", strict=True)
        )
        known[folder] = cube, 1 + shares.argmax(axis=2)
    _row("method", *known)
    for options in SCENE_METHODS:
        cells = []
        for cube, labels in known.values():
            count, hits, tested = len(labels) // 8, 0, 0
            cube, tiles = cube[: 8 * count, : 8 * count], labels[: 8 * count, : 8 * count]
            tiles = tiles.reshape(count, 8, count, 8)
            truth = sum(
                k * ((tiles == k).mean(axis=(1, 3)) > 0.5) for k in range(1, tiles.max() + 1)
            )
            for first in 0, 2:
                turn = (np.arange(count)[:, None] + first) % 4
                train = np.kron(truth * (turn == 0), np.ones((8, 8), int))
                is_tested = (turn == 2) & (truth > 0)
                hits += (_tile_classes(cube, train, options) == truth)[is_tested].sum()
                tested += is_tested.sum()
            cells.append(f"{100 * hits / tested:.0f} of {tested}")
        _row(", ".join(options.values()), *cells)


if __name__ == "__main__":
    run_parts(__doc__, networks, seeds, encoders, inference, line, scenes)
