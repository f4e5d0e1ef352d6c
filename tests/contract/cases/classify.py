import numpy as np
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

import hsiscale as hs
from hsiscale.engine import as_cube
from tests.contract.method import Method
from tests.reference import on_image

OTHERS = {"evaluate.accuracy", "evaluate.split"}
FEW_BLOCKS = {
    "test_reads_only_its_passes_and_a_probe": "it reads less than a pass; tests/classify checks it"
}


def labels_for(cube):
    """Two fields in the first rows, clear of the pixels that the rules spoil."""
    labels = np.zeros(as_cube(cube).shape[:2], "u1")
    labels[:2, 8:20], labels[4:7, 10:20] = 1, 2
    return labels


def first_class(model, cube):
    return model.predict_proba(cube).isel(material=0, drop=True)


def with_nan(classes):
    kept = {key: value for key, value in classes.attrs.items() if "class" not in key}
    return classes.astype("f4").where(classes > 0).drop_attrs(deep=False).assign_attrs(kept)


def svm(values, _):
    from scipy.spatial.distance import pdist
    from sklearn.svm import SVC

    labels = labels_for(values)
    known = values[labels > 0].astype("f8")
    centre, unit = known.mean(axis=0), known.std(axis=0)
    gamma = 0.5 / np.median(pdist((known - centre) / unit)) ** 2
    svc = SVC(C=10, gamma=gamma).fit((known - centre) / unit, labels[labels > 0])
    return on_image(
        lambda p: 1 / (1 + np.exp(3 * svc.decision_function((p - centre) / unit))), values
    )


def two_means(pixels):
    means = KMeans(2, n_init=3, random_state=0).fit(pixels).cluster_centers_
    return 1 + cdist(pixels, means[np.argsort(means.sum(axis=1))]).argmin(axis=1)


METHODS = {
    "classify.train": Method(
        lambda cube, _: hs.classify.train(
            cube, labels_for(cube), estimator=hs.classify.SVM(costs=[10], widths=[1])
        ),
        svm,
        first_class,
        atol=1e-4,
        exempt=FEW_BLOCKS,
    ),
    "classify.kmeans": Method(
        lambda cube, _: hs.classify.kmeans(cube, 2),
        lambda values, _: on_image(two_means, values),
        lambda model, cube: with_nan(model.predict(cube)),
        like="classify.train",
    ),
}
