"""What the searches maximise: how well a set of bands parts the labelled classes."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr

from hsiscale.engine import CubeLike
from hsiscale.errors import InputError
from hsiscale.reduce.discriminant import joined_classes, labelled_classes

_POOLED_PIXELS = 10  # what the pooled covariance counts as in each class's
_RIDGE = 1e-6  # of each band's variance
_MOST_VALUES = 2**22  # in one batch of covariances
_FOLDS = 3


class Objective(ABC):
    """Subsets are rows of positions among the good bands. Higher is better."""

    band_count: int

    @abstractmethod
    def __call__(self, subsets: np.ndarray) -> np.ndarray: ...

    def thinned(self, count: int) -> np.ndarray:
        """What is left of all bands by dropping the one that is missed least, again and again."""
        kept = np.arange(self.band_count)
        while len(kept) > count:
            subsets = np.array([np.delete(kept, index) for index in range(len(kept))])
            kept = subsets[self(subsets).argmax()]
        return kept

    def reported(self, value: float) -> float:
        return value


def objective_for(
    cube: xr.DataArray, labels: CubeLike, estimator: Any, per_class: int, seed: int
) -> Objective:
    if estimator is not None and not (hasattr(estimator, "fit") and hasattr(estimator, "score")):
        raise InputError(f"estimator is a scikit-learn classifier, not {estimator!r:.60}.")
    classes = labelled_classes(cube, labels, per_class, seed)
    return Separability(classes) if estimator is None else CrossValidated(classes, estimator, seed)


class Separability(Objective):
    """The mean Jeffries-Matusita distance `2 (1 - exp(-B))` over pairs of normal classes.

    Searches see `-log mean exp(-B)`, which ranks subsets alike but does not round to its limit.
    """

    def __init__(self, classes: list[np.ndarray]) -> None:
        spread = np.concatenate(classes).std(axis=0)
        classes = [each / np.where(spread > 0, spread, 1) for each in classes]
        sizes = np.array([len(each) for each in classes])[:, None, None]
        self.band_count, self.means = len(spread), np.array([each.mean(axis=0) for each in classes])
        residuals = (each - each.mean(axis=0) for each in classes)
        scatters = np.array([each.T @ each for each in residuals])
        pooled = scatters.sum(axis=0) / sizes.sum()
        self.covariances = (scatters + _POOLED_PIXELS * pooled) / (sizes + _POOLED_PIXELS)
        self.covariances += _RIDGE * np.eye(self.band_count)

    def __call__(self, subsets: np.ndarray) -> np.ndarray:
        covariances = self.covariances[:, subsets[:, :, None], subsets[:, None, :]]
        means, own, distances = self.means[:, subsets], np.linalg.slogdet(covariances)[1], []
        for first, second in self._pairs(covariances[0].size):
            roots = np.linalg.cholesky((covariances[first] + covariances[second]) / 2)
            steps = means[first] - means[second]
            for band in range(subsets.shape[1]):  # forward substitution, for all at once
                steps[..., band] -= np.vecdot(roots[..., band, :band], steps[..., :band])
                steps[..., band] /= roots[..., band, band]
            both = 2 * np.log(np.diagonal(roots, 0, -2, -1)).sum(axis=-1)
            distances.append(_bhattacharyya(np.vecdot(steps, steps), both, own[first], own[second]))
        return _soft_minimum(np.concatenate(distances))

    def thinned(self, count: int) -> np.ndarray:
        first, second = np.triu_indices(len(self.means), 1)
        own = _Normals(self.covariances, np.zeros_like(self.means))
        pairs = _Normals(
            (self.covariances[first] + self.covariances[second]) / 2,
            self.means[first] - self.means[second],
        )
        kept = np.arange(self.band_count)
        while len(kept) > count:
            alone = own.without_each(kept)[1]
            distances = _bhattacharyya(*pairs.without_each(kept), alone[first], alone[second])
            band = kept[_soft_minimum(distances).argmax()]
            own.drop(band)
            pairs.drop(band)
            kept = kept[kept != band]
        return kept

    def reported(self, value: float) -> float:
        return float(-2 * np.expm1(-value))

    def _pairs(self, values_each: int) -> Iterator[np.ndarray]:
        pairs = np.array(np.triu_indices(len(self.means), 1))
        step = max(1, _MOST_VALUES // values_each)
        return (pairs[:, start : start + step] for start in range(0, pairs.shape[1], step))


class CrossValidated(Objective):
    """A classifier's own score, averaged over three stratified folds that all subsets share."""

    def __init__(self, classes: list[np.ndarray], estimator: Any, seed: int) -> None:
        self.spectra, self.labels = joined_classes(classes)
        if min(map(len, classes)) < _FOLDS:
            raise InputError(f"cross-validation needs {_FOLDS} labelled pixels of every class.")
        from sklearn.model_selection import StratifiedKFold  # slow to import

        splitter = StratifiedKFold(_FOLDS, shuffle=True, random_state=seed)
        self.folds = list(splitter.split(self.spectra, self.labels))
        self.band_count, self.estimator = self.spectra.shape[1], _seeded(estimator, seed)
        self.known: dict[bytes, float] = {}

    def __call__(self, subsets: np.ndarray) -> np.ndarray:
        return np.array([self._score(np.sort(subset)) for subset in subsets])

    def _score(self, subset: np.ndarray) -> float:
        if (key := subset.tobytes()) not in self.known:
            x, y = self.spectra[:, subset], self.labels
            scores = [self.estimator.fit(x[a], y[a]).score(x[b], y[b]) for a, b in self.folds]
            self.known[key] = float(np.mean(scores))
        return self.known[key]


def _seeded(estimator: Any, seed: int) -> Any:
    """A copy that starts afresh at each fit, and leaves nothing to chance."""
    from sklearn.base import clone

    copy = clone(estimator)
    for name, value in copy.get_params().items():
        if name.endswith("random_state") and value is None:
            copy.set_params(**{name: seed})
        elif name.endswith("warm_start"):
            copy.set_params(**{name: False})
    return copy


class _Normals:
    """Covariances, each with a step between means. Dropping a band takes no new inverse."""

    def __init__(self, covariances: np.ndarray, steps: np.ndarray) -> None:
        self.precisions = np.linalg.inv(covariances)  # of all bands
        self.downdates = np.empty_like(covariances)  # a row for each band that has gone
        self.dropped = 0
        self.diagonals = np.diagonal(self.precisions, 0, 1, 2).copy()
        self.pulls = np.matvec(self.precisions, steps)
        self.squares = np.vecdot(self.pulls, steps)[:, None]
        self.log_determinants = np.linalg.slogdet(covariances)[1][:, None]

    def without_each(self, bands: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The steps' squared Mahalanobis lengths, and the log determinants: (normal, band)."""
        diagonals = self.diagonals[:, bands]
        squares = self.squares - np.square(self.pulls[:, bands]) / diagonals
        return squares, self.log_determinants + np.log(diagonals)

    def drop(self, band: int) -> None:
        self.squares, self.log_determinants = self.without_each(np.array([band]))
        earlier, root = self.downdates[:, : self.dropped], np.sqrt(self.diagonals[:, [band]])
        row = (self.precisions[:, band] - (earlier[:, None, :, band] @ earlier)[:, 0]) / root
        self.pulls -= row * (self.pulls[:, [band]] / root)
        self.diagonals -= np.square(row)
        self.downdates[:, self.dropped] = row
        self.dropped += 1


def _bhattacharyya(
    squares: np.ndarray, both: np.ndarray, first: np.ndarray, second: np.ndarray
) -> np.ndarray:
    return squares / 8 + both / 2 - (first + second) / 4


def _soft_minimum(distances: np.ndarray) -> np.ndarray:
    return np.log(len(distances)) - np.logaddexp.reduce(-distances, axis=0)
