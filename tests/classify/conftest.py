from typing import NamedTuple

import numpy as np
import pytest
from threadpoolctl import threadpool_limits


class Scene(NamedTuple):
    values: np.ndarray
    truth: np.ndarray
    labels: np.ndarray  # a few of each class

    @property
    def pixels(self):
        return self.values.reshape(-1, self.values.shape[2])

    @property
    def known(self):
        return self.values[self.labels > 0], self.labels[self.labels > 0]

    def score(self, classes):
        return (np.asarray(classes) == self.truth)[(self.truth > 0) & (self.labels == 0)].mean()


@pytest.fixture(scope="session")
def scene(pines):
    """Five classes of Indian Pines on a fifth of its bands, with 12 labels of each."""
    values, truth = pines[0][30:80, 15:65, ::5].astype("f4"), pines[1][30:80, 15:65]
    truth = truth * np.isin(truth, np.argsort(np.bincount(truth[truth > 0]))[-5:])
    labels, rng = np.zeros_like(truth), np.random.default_rng(0)
    for label in np.unique(truth)[1:]:
        labels.flat[rng.choice(np.flatnonzero(truth == label), 12, replace=False)] = label
    return Scene(values, truth, labels)


@pytest.fixture(autouse=True)
def _one_thread():
    with threadpool_limits(1):  # threads only slow such small problems down
        yield
