"""Support vector machines that choose their own parameters."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.svm import SVC

from hsiscale.classify.estimators.base import Estimator, at_most, folds, usual_distance
from hsiscale.classify.predictors import MARGIN_LOG_ODDS, machine_of
from hsiscale.kernels.linear import gaussian_kernel
from hsiscale.kernels.support_vectors import joint_probabilities

_SEARCHED = 1200  # pixels
_FOLDS = 3


class SVM(Estimator):
    """A Gaussian-kernel SVM on standardised bands, tuned by 3-fold cross-validation.

    Pairs of classes are joined by Price et al.'s formula (1994) rather than by votes, so the class
    is the likeliest one. The search sees at most 1,200 pixels, and ties go to the earlier values.

    Parameters
    ----------
    costs
        The values of C to try.
    widths
        The kernel's standard deviations to try, in median distances between training pixels.
    max_samples
        The most pixels to train on; the largest classes are thinned.
    random_state
        For the samples and the folds.
    """

    def __init__(
        self,
        costs: Sequence[float] = (100, 10, 1000),
        widths: Sequence[float] = (1, 2, 0.5, 4),
        max_samples: int = 20_000,
        random_state: Any = 0,
    ) -> None:
        self.costs, self.widths = costs, widths
        self.max_samples, self.random_state = max_samples, random_state

    def _fit(self, pixels: np.ndarray, members: np.ndarray) -> None:
        few = at_most(_SEARCHED, members, self.random_state)
        widths = usual_distance(pixels) * np.atleast_1d(self.widths)
        grams = (gaussian_kernel(pixels[few], pixels[few], width) for width in widths)
        best, cost = search(grams, np.atleast_1d(self.costs), members[few], self.random_state)
        kept = at_most(self.max_samples, members, self.random_state)
        self.svc_ = SVC(C=cost, gamma=0.5 / widths[best] ** 2).fit(pixels[kept], members[kept])

    def _probabilities(self, pixels: np.ndarray) -> np.ndarray:
        decisions = machine_of(self.svc_).rough_decisions(pixels)
        return joint_probabilities(MARGIN_LOG_ODDS * decisions)


def search(
    grams: Any, costs: np.ndarray, members: np.ndarray, random_state: Any
) -> tuple[int, float]:
    """Which of the kernel matrices, with which cost, gets the most held-out pixels right."""
    held_out = folds(members, _FOLDS, random_state)

    def hits(gram: np.ndarray, cost: float, out: np.ndarray) -> int:
        svc = SVC(C=cost, kernel="precomputed").fit(gram[np.ix_(~out, ~out)], members[~out])
        return int((svc.predict(gram[np.ix_(out, ~out)]) == members[out]).sum())

    scores = np.array([[sum(hits(g, c, out) for out in held_out) for c in costs] for g in grams])
    best, cost = np.unravel_index(scores.argmax(), scores.shape)
    return int(best), float(costs[cost])
