import numpy as np
from scipy import stats
from sklearn.decomposition import FastICA

import hsiscale as hs
from tests import reference
from tests.contract.method import Method
from tests.reference import on_image
from tests.unmix import formulas


def mnf(values, _):
    steps = np.diff(values.astype("f8"), axis=1)
    return on_image(formulas.mnf, values, np.cov(steps[np.isfinite(steps[..., 0])].T) / 2, 2)


def signed(axes):
    return axes * np.sign([axis[np.abs(axis).argmax()] for axis in axes.T])


def projected(pixels, axes):
    return (pixels - pixels.mean(axis=0)) @ signed(axes)


def ica(pixels):
    """From scikit-learn's own whitening and a random start."""
    solver = FastICA(3, fun="cube", tol=1e-12, max_iter=1000, random_state=0).fit(pixels)
    sources = projected(pixels, solver.components_.T)
    return sources[:, np.argsort(-4 * stats.skew(sources) ** 2 - stats.kurtosis(sources) ** 2)]


def widest_band(pixels):
    return projected(pixels, np.eye(200)[:, [pixels.var(axis=0).argmax()]])


def random_projection(pixels):
    return projected(pixels, np.random.default_rng(0).normal(size=(4, 200)).T / 2)


def like_pca(name, formula, atol, **options):
    return Method(
        lambda cube, _: getattr(hs.reduce, name)(cube, **options),
        lambda values, _: on_image(formula, values),
        lambda model, cube: model.transform(cube),
        atol=atol,
        like="reduce.pca",
    )


METHODS = {
    "reduce.ica": like_pca("ica", ica, 1e-2, n_components=3, contrast="cube"),
    "reduce.sparse_pca": like_pca("sparse_pca", widest_band, 1e-6, n_components=1, n_bands=1),
    "reduce.random_projection": like_pca(
        "random_projection", random_projection, 1e-5, n_components=4
    ),
    "reduce.pca": Method(
        lambda cube, _: hs.reduce.pca(cube, n_components=5),
        lambda values, _: on_image(reference.pca, values, 5),
        lambda model, cube: model.transform(cube),
        atol=1e-5,
    ),
    "reduce.mnf": Method(
        lambda cube, _: hs.reduce.mnf(cube, n_components=2),
        mnf,
        lambda model, cube: model.transform(cube),
        atol=1e-3,
    ),
}
