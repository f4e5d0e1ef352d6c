import numpy as np

import hsiscale as hs
from tests import reference
from tests.contract.method import Method
from tests.reduce import formulas as reductions
from tests.reference import on_image
from tests.unmix import formulas


def mnf(values, _):
    steps = np.diff(values.astype("f8"), axis=1)
    return on_image(formulas.mnf, values, np.cov(steps[np.isfinite(steps[..., 0])].T) / 2, 2)


# Small enough for formulas on all pairs of pixels, and with some nodata.
PART = np.s_[30:46, :14, 5::24]
LABELS = np.kron([[1, 2], [3, 0]], np.ones((8, 7), int))


def labels_of_pixels(values):
    return LABELS[np.isfinite(values).all(axis=2)]


def like_pca(name, atol, *labels, **options):
    def expected(values, _):
        own = [labels_of_pixels(values[PART]) for _ in labels]
        return on_image(getattr(reductions, name), values[PART], *own)

    return Method(
        lambda cube, _: getattr(hs.reduce, name)(cube[PART], *labels, **options),
        expected,
        lambda model, cube: model.transform(cube[PART]),
        atol=atol,
        like="reduce.pca",
    )


METHODS = {
    "reduce.ica": like_pca("ica", 1e-2, n_components=3, contrast="cube"),
    "reduce.sparse_pca": like_pca("sparse_pca", 1e-6, n_components=1, n_bands=2),
    "reduce.random_projection": like_pca("random_projection", 1e-5, n_components=4),
    "reduce.kernel_pca": like_pca("kernel_pca", 1e-4, n_components=3),
    "reduce.isomap": like_pca("isomap", 1e-5, n_components=2, n_neighbours=30),
    "reduce.diffusion_map": like_pca("diffusion_map", 1e-4, n_components=3, steps=2),
    "reduce.lpp": like_pca("lpp", 1e-4, n_components=3),
    "reduce.lda": like_pca("lda", 1e-4, LABELS, shrinkage=0),
    "reduce.nwfe": like_pca("nwfe", 1e-4, LABELS, n_components=3),
    "reduce.dnp": like_pca("dnp", 1e-4, LABELS, n_components=3),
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
