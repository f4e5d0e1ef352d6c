import numpy as np
import pytest


@pytest.fixture(scope="session")
def scene(pines):
    """Indian Pines on 25 bands."""
    return pines[0][:96, :96, 4::8].astype("f4")


@pytest.fixture(scope="session")
def swapped(scene):
    """A later date made without hsiscale: three materials put down, with gain, offset and noise."""
    after, truth = scene.copy(), np.zeros(scene.shape[:2], int)
    bands = np.arange(scene.shape[2])
    for kind, (where, centre) in enumerate(
        [(np.s_[10:26, 50:62], 3), (np.s_[60:70, 8:20], 11), (np.s_[80:88, 70:78], 20)], 1
    ):
        after[where] += 4 * scene.std(axis=(0, 1)) * np.exp(-(((bands - centre) / 3) ** 2))
        truth[where] = kind
    noise = np.random.default_rng(0).normal(size=scene.shape) * scene.std(axis=(0, 1)) / 20
    return ((after + noise) * (1.2 + 0.2 * np.sin(bands / 4)) + 150).astype("f4"), truth
