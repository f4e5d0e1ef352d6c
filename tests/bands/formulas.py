"""Band selection by peers and direct formulas. Each gives positions in (pixel, band) spectra."""

import itertools

import numpy as np
from scipy import stats
from sklearn.cluster import AffinityPropagation, KMeans
from sklearn.metrics import mutual_info_score


def binned(x):
    return np.ceil(16 * (stats.rankdata(x, "min", axis=0) - 1) / (len(x) - 1)).clip(min=1)


def relevance(x, y):
    return np.array([mutual_info_score(band, y) for band in binned(x).T])


def mrmr(x, y, count=3):
    chosen, merit = [], relevance(x, y)
    while len(chosen) < count:
        shared = sum(relevance(x, binned(x)[:, k]) / len(chosen) for k in chosen)
        chosen.append(next(k for k in np.argsort(shared - merit) if k not in chosen))
    return chosen


def relieff(x, y):
    weights, x = np.zeros(x.shape[1]), x / np.ptp(x, axis=0)
    for at, label in itertools.product(range(len(x)), np.unique(y)):
        gaps = np.abs(x[(y == label) & (np.arange(len(x)) != at)] - x[at])
        near = gaps[np.argsort(gaps.sum(axis=1))[:10]].mean(axis=0)
        weights += -near if label == y[at] else near * (y == label).mean() / (y != y[at]).mean()
    return weights / len(x)


def oif(x):
    spread, alike = x.std(axis=0), np.abs(np.corrcoef(x.T))
    return max(
        map(list, itertools.combinations(range(x.shape[1]), 3)),
        key=lambda t: spread[t].sum() / (alike[np.ix_(t, t)].sum() - 3),
    )


def by_entropy(x, solver):
    groups, span = solver.fit_predict((x - x.mean(axis=0)).T), np.ptp(x, axis=0).max()
    entropies = [stats.entropy(np.histogram(b - b.min(), 256, (0, span))[0]) for b in x.T]
    return [np.where(groups == group, entropies, -1).argmax() for group in set(groups)]


def kmeans(x):
    return by_entropy(x, KMeans(3, n_init=10, random_state=1))


def affinity_propagation(x):
    return by_entropy(x, AffinityPropagation(damping=0.8, random_state=0))


def separability(x, y):
    """A function from bands to their mean Jeffries-Matusita distance."""
    classes = [x[y == label] for label in np.unique(y)]
    scatters = [len(each) * np.cov(each.T, ddof=0) for each in classes]
    covariances = [
        (scatter + 10 * sum(scatters) / len(x)) / (len(each) + 10) + 1e-6 * np.diag(x.var(axis=0))
        for scatter, each in zip(scatters, classes, strict=True)
    ]

    def of(bands):
        bands, distances = list(bands), []
        for i, j in itertools.combinations(range(len(classes)), 2):
            a, b = (covariances[k][np.ix_(bands, bands)] for k in (i, j))
            step = (classes[i].mean(axis=0) - classes[j].mean(axis=0))[bands]
            ratio = np.linalg.det(np.linalg.solve(a, (a + b) / 2))
            ratio *= np.linalg.det(np.linalg.solve(b, (a + b) / 2))
            distances.append(step @ np.linalg.solve(a + b, step) / 4 + np.log(ratio) / 4)
        return np.mean(2 - 2 * np.exp(-np.array(distances)))

    return of


def forward(x, y):
    chosen, score = set(), separability(x, y)
    while len(chosen) < 3:
        chosen = max((chosen | {k} for k in set(range(x.shape[1])) - chosen), key=score)
    return list(chosen)


def backward(x, y):
    kept, score = set(range(x.shape[1])), separability(x, y)
    while len(kept) > 3:
        kept = max((kept - {k} for k in kept), key=score)
    return list(kept)


def exhaustive(x, y):
    return list(max(itertools.combinations(range(x.shape[1]), 3), key=separability(x, y)))
