"""Reductions by peers and direct float64 formulas, on (pixel, band) arrays."""

import itertools

import numpy as np
import scipy.linalg
from scipy import stats
from scipy.spatial.distance import cdist
from sklearn.decomposition import FastICA, KernelPCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.manifold import Isomap
from sklearn.neighbors import kneighbors_graph


def projected(pixels, axes):
    signs = np.sign([axis[np.abs(axis).argmax()] for axis in axes.T])
    return (pixels - pixels.mean(axis=0)) @ (axes * signs)


def by_ratio(pixels, above, below, count):
    return projected(pixels, scipy.linalg.eigh(above, below)[1][:, ::-1][:, :count])


def skewed_up(scores):
    return scores * np.sign(stats.skew(scores))


def ica(pixels):
    """From scikit-learn's own whitening and a random start."""
    solver = FastICA(3, fun="cube", tol=1e-12, max_iter=1000, random_state=0).fit(pixels)
    sources = projected(pixels, solver.components_.T)
    return sources[:, np.argsort(-4 * stats.skew(sources) ** 2 - stats.kurtosis(sources) ** 2)]


def sparse_pca(pixels):
    """The best of all pairs of bands."""
    covariance, axis = np.cov(pixels.T), np.zeros((pixels.shape[1], 1))
    pairs = itertools.combinations(range(len(axis)), 2)
    best = max(pairs, key=lambda pair: np.linalg.eigvalsh(covariance[np.ix_(pair, pair)])[-1])
    axis[list(best)] = np.linalg.eigh(covariance[np.ix_(best, best)])[1][:, -1:]
    return projected(pixels, axis)


def random_projection(pixels):
    return projected(pixels, np.random.default_rng(0).normal(size=(4, pixels.shape[1])).T / 2)


def kernel_pca(pixels, count=3):
    gamma = 1 / (2 * cdist(pixels, pixels, "sqeuclidean").mean())
    solver = KernelPCA(count, kernel="rbf", gamma=gamma, eigen_solver="dense")
    return skewed_up(solver.fit_transform(pixels))


def isomap(pixels):
    return skewed_up(Isomap(n_neighbors=30, eigen_solver="dense").fit_transform(pixels))


def diffusion_map(pixels, alpha=0.5, steps=2):
    squares = cdist(pixels, pixels, "sqeuclidean")
    kernel = np.exp(-squares / (2 * 0.25 * squares.mean()))
    kernel /= np.outer(kernel.sum(0), kernel.sum(0)) ** alpha
    values, vectors = scipy.linalg.eigh(
        kernel / kernel.sum(), np.diag(kernel.sum(0) / kernel.sum())
    )
    return skewed_up((vectors * values**steps)[:, -2:-5:-1])


def lpp(pixels):
    squares = kneighbors_graph(pixels, 10, mode="distance").toarray() ** 2
    links = np.where(squares > 0, np.exp(-squares / squares[squares > 0].mean()), 0)
    links = np.maximum(links, links.T) / np.maximum(links, links.T).sum()
    degrees = np.diag(links.sum(axis=0))
    x = pixels - links.sum(axis=0) @ pixels
    return by_ratio(pixels, -x.T @ (degrees - links) @ x, x.T @ degrees @ x, 3)


def lda(pixels, labels):
    solver = LinearDiscriminantAnalysis(solver="eigen").fit(pixels[labels > 0], labels[labels > 0])
    return projected(pixels, solver.scalings_[:, :2])


def nonparametric(pixels, labels, step):
    scatters, total = np.zeros((2, pixels.shape[1], pixels.shape[1])), (labels > 0).sum()
    for i, j in itertools.product(np.unique(labels[labels > 0]), repeat=2):
        own, other = pixels[labels == i], pixels[labels == j]
        steps = np.array([step(x, own, other, i == j) for x in own])
        weights = 1 / np.linalg.norm(steps, axis=1)
        for weight, each in zip(weights / weights.sum(), steps, strict=True):
            scatters[int(i == j)] += len(own) / total * weight / len(own) * np.outer(each, each)
    between, within = scatters * total / len(np.unique(labels[labels > 0]))
    return by_ratio(pixels, between, (within + np.diag(np.diag(within))) / 2, 3)


def nwfe(pixels, labels):
    def step(x, _, other, __):
        distances = np.linalg.norm(other - x, axis=1)
        return x - np.average(other[distances > 0], axis=0, weights=1 / distances[distances > 0])

    return nonparametric(pixels, labels, step)


def dnp(pixels, labels):
    def near(x, among):
        order = np.argsort(np.linalg.norm(among - x, axis=1))
        return among[order[: max(round(len(among) / 4), 2)]].mean(axis=0)

    def step(x, own, other, same):
        return x - near(x, own) if same else near(x, own) - near(x, other)

    return nonparametric(pixels, labels, step)
