import importlib.util

import numpy as np
import pytest

import hsiscale as hs

# .ci/deep imports PyTorch first, so there these cannot pass by being left out.
if importlib.util.find_spec("torch") is None:
    collect_ignore_glob = ["test_[!w]*.py"]


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    """More only slow such small problems down."""
    if importlib.util.find_spec("torch"):
        import torch

        torch.set_num_threads(1)


@pytest.fixture(scope="session")
def fields(pines):
    """A cube of four striped fields of real spectra, its truth, and a tenth of that to train on."""
    scene, labels, _ = pines
    rng = np.random.default_rng(0)
    truth = np.repeat(np.array([2, 6, 8, 14], "u1"), 9)[None].repeat(30, axis=0)
    cube = np.empty((*truth.shape, 40), "f4")
    for label in np.unique(truth):
        cube[truth == label] = rng.choice(scene[labels == label], 270)[:, ::5]
    return cube, truth, truth * (rng.random(truth.shape) < 0.1)


@pytest.fixture(scope="session")
def hybrid(fields):
    return hs.deep.train(fields[0], fields[2], epochs=30)
