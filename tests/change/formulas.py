"""The change methods as direct float64 formulas on two dates' (pixel, band) spectra."""

import numpy as np
from scipy import linalg, stats

from tests.reference import on_image, rx


def on_pair(formula, before, after, *args):
    return on_image(lambda z: formula(*np.hsplit(z, 2), *args), np.dstack([before, after]))


def standardised(x):
    return stats.zscore(x, ddof=1)


def difference(x, y):
    return standardised(y) - standardised(x)


def residual(x, y):
    terms = np.c_[x / x.mean(), np.ones(len(x))]
    return y - terms @ np.linalg.lstsq(terms, y)[0]


def chronochrome(x, y):
    return rx(residual(x, y))


def covariance_equalisation(x, y):
    def whitened(v):
        return (v - v.mean(axis=0)) @ linalg.inv(linalg.sqrtm(np.cov(v.T)))

    return rx(whitened(y) - whitened(x))


def hyperbolic(x, y):
    return rx(np.c_[x, y]) - rx(x) - rx(y)


def elliptical(x, y, nu=10):
    """From SciPy's densities, less the constant that they give at the mean."""

    def log_density(v):
        t = stats.multivariate_t(v.mean(axis=0), np.cov(v.T) * (nu - 2) / nu, df=nu)
        return t.logpdf(v) - t.logpdf(v.mean(axis=0))

    return 2 * (log_density(x) + log_density(y) - log_density(np.c_[x, y]))


def mad_variates(x, y, weights=None):
    """By the generalised eigenproblem, from the least correlated up, and the correlations."""
    z, n = np.c_[x, y], x.shape[1]
    c = np.cov(z.T, aweights=weights, ddof=int(weights is None))
    regression = linalg.solve(c[n:, n:], c[n:, :n])
    squares, a = linalg.eigh(c[:n, n:] @ regression, c[:n, :n])
    b = regression @ a / np.sqrt(squares)
    return (z - np.average(z, axis=0, weights=weights)) @ np.r_[a, -b], np.sqrt(squares)


def mad(x, y):
    variates, correlation = mad_variates(x, y)
    return (variates**2 / (2 * (1 - correlation))).sum(axis=1)


def irmad(x, y, rounds):
    if x.shape[1] > 10:
        y = y * x.std(axis=0) / y.std(axis=0)
        axes = np.linalg.eigh(np.cov(x.T) + np.cov(y.T))[1][:, -10:]
        x, y = x @ axes, y @ axes
    weights = np.ones(len(x))
    for _ in range(rounds):
        variates, correlation = mad_variates(x, y, weights)
        statistic = (variates**2 / (2 * (1 - correlation))).sum(axis=1)
        weights = stats.chi2.sf(statistic, x.shape[1])
    return statistic


def angle(x, y):
    return np.arccos((x * y).sum(axis=1) / np.linalg.norm(x, axis=1) / np.linalg.norm(y, axis=1))
