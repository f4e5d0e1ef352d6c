import numpy as np
from scipy.spatial.distance import cdist, pdist
from scipy.special import expit
from sklearn.cluster import KMeans
from sklearn.svm import SVC

import hsiscale as hs
from hsiscale.engine import as_cube
from tests.contract.cases.endmembers import ENGINE_RULES
from tests.contract.method import Method
from tests.reference import on_image

OTHERS = {"evaluate.accuracy", "evaluate.split", "classify.next_to_label"}
FEW_BLOCKS = {
    "test_reads_only_its_passes_and_a_probe": "it reads parts of passes; tests/classify checks it"
}
NO_FORMULA = {"test_matches_a_float64_reference": "tests/classify has its reference"}
QUICK = hs.classify.SVM(costs=[10], widths=[1])


def labels_for(cube):
    """Two fields in the first rows, clear of the pixels that the rules spoil."""
    labels = np.zeros(as_cube(cube).shape[:2], "u1")
    labels[:2, 8:14], labels[:2, 16:22] = 1, 2
    return labels


def first_class(model, cube):
    return model.predict_proba(cube).isel(material=0, drop=True)


def with_nan(classes):
    kept = {key: value for key, value in classes.attrs.items() if "class" not in key}
    return classes.astype("f4").where(classes > 0).drop_attrs(deep=False).assign_attrs(kept)


def trained(learn, **options):
    return lambda cube, _: learn(cube, labels_for(cube), **options)


def learner(learn, **options):
    call = trained(learn, **options)
    return Method(call, None, first_class, atol=1e-3, like="classify.train", exempt=NO_FORMULA)


def afterwards(refine, reference=None):
    def apply(model, cube):
        return with_nan(refine(model.predict_proba(cube), cube))

    call, exempt = trained(hs.classify.train, estimator=QUICK), {} if reference else NO_FORMULA
    return Method(call, reference, apply, like="classify.train", exempt=exempt)


def svm(values, _):
    labels = labels_for(values)
    known = values[labels > 0].astype("f8")
    centre, unit = known.mean(axis=0), known.std(axis=0)
    gamma = 0.5 / np.median(pdist((known - centre) / unit)) ** 2
    svc = SVC(C=10, gamma=gamma).fit((known - centre) / unit, labels[labels > 0])
    return on_image(lambda p: expit(-3 * svc.decision_function((p - centre) / unit)), values)


def two_means(pixels):
    means = KMeans(2, n_init=3, random_state=0).fit(pixels).cluster_centers_
    return 1 + cdist(pixels, means[np.argsort(means.sum(axis=1))]).argmin(axis=1)


ours = hs.classify
METHODS = {
    "classify.train": Method(
        trained(ours.train, estimator=QUICK), svm, first_class, atol=1e-4, exempt=FEW_BLOCKS
    ),
    "classify.auto": Method(
        trained(ours.auto),
        None,
        first_class,
        atol=1e-3,
        uses_neighbours=True,
        costly=True,
        exempt=FEW_BLOCKS
        | NO_FORMULA
        | dict.fromkeys(ENGINE_RULES[2:], "it takes input as train does"),
    ),
    "classify.semi_supervised": learner(ours.semi_supervised, estimator=QUICK),
    "classify.feedback": learner(ours.feedback, estimator=QUICK, rounds=1),
    "classify.joint_sparse": learner(ours.joint_sparse, window=3, sparsity=3),
    "classify.kmeans": Method(
        lambda cube, _: ours.kmeans(cube, 2),
        lambda values, _: on_image(two_means, values),
        lambda model, cube: with_nan(model.predict(cube)),
        like="classify.train",
    ),
    "classify.gaussian_mixture": Method(
        lambda cube, _: ours.gaussian_mixture(cube, 2, n_components=3),
        None,
        first_class,
        atol=1e-3,
        like="classify.train",
        exempt=NO_FORMULA,
    ),
    "classify.likeliest": afterwards(
        lambda shares, _: ours.likeliest(shares), lambda *args: 2 - svm(*args).round()
    ),
    "classify.majority": afterwards(lambda shares, _: ours.majority(ours.likeliest(shares))),
    "classify.superpixel_vote": afterwards(
        lambda shares, cube: ours.superpixel_vote(ours.likeliest(shares), cube)
    ),
    "classify.mrf": afterwards(lambda shares, _: ours.mrf(shares)),
    "classify.total_variation": afterwards(lambda shares, _: ours.total_variation(shares)),
}
