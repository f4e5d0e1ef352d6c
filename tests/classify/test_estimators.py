import numpy as np
import pytest
from scipy.spatial.distance import pdist
from sklearn import kernel_ridge, linear_model, metrics, preprocessing, svm
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.utils.estimator_checks import check_estimator

import hsiscale as hs
from hsiscale.classify.estimators.named import NAMED
from hsiscale.kernels.pursuit import class_residuals

ours = hs.classify
QUICK = [
    ours.SVM(costs=[10], widths=[1]),
    ours.NearestNeighbours(counts=[3]),
    ours.GaussianML(pooling=[0.5], shrinkage=[0.01]),
    ours.Logistic(costs=[1]),
    ours.CompositeKernel(spatial_weights=[0.5], costs=[10]),
    ours.MultipleKernel(widths=[1], costs=[10]),
    ours.BoostedMultipleKernel(rounds=2, parts=1, widths=[1]),
    ours.ELM(units=20),
    ours.KernelELM(widths=[1]),
    ours.KernelCEM(widths=[1]),
    ours.KernelLCMV(widths=[1]),
    ours.SparseRepresentation(),
    ours.KernelSparseRepresentation(sparsity=3),
]


@pytest.fixture
def even(scene):
    """Standardised training pixels, their classes from 0, all pixels, and the usual gamma."""
    known, labels = scene.known
    scaler = preprocessing.StandardScaler().fit(known.astype("f8"))
    known, pixels = (scaler.transform(each.astype("f8")) for each in (known, scene.pixels[::5]))
    members = np.unique(labels, return_inverse=True)[1]
    return known, members, pixels, 0.5 / np.median(pdist(known)) ** 2


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("estimator", QUICK, ids=lambda each: type(each).__name__)
def test_passes_scikit_learns_checks(estimator):
    check_estimator(estimator)


@pytest.mark.parametrize("name", NAMED)
def test_each_name_maps_a_scene_with_a_class_of_one_pixel(scene, name):
    labels = scene.labels.copy()
    labels[tuple(np.argwhere(scene.truth == 0)[0])] = 99
    assert (
        scene.score(ours.train(scene.values, labels, estimator=name).predict(scene.values)) > 0.55
    )


def test_gaussian_ml_is_quadratic_discriminant_analysis(even):
    known, members, pixels, _ = even
    found = ours.GaussianML([0], [0]).fit(known[:, :3], members).predict_proba(pixels[:, :3])
    peer = QuadraticDiscriminantAnalysis().fit(known[:, :3], members)
    assert (found.argmax(axis=1) == peer.predict(pixels[:, :3])).mean() > 0.97


def test_a_sum_of_kernels_is_that_sum(even):
    known, members, pixels, _ = even
    members = members % 2
    model = ours.MultipleKernel(widths=[0.5, 2], costs=[10]).fit(known, members)

    def gram(a):
        return sum(
            weight * metrics.pairwise.rbf_kernel(a[:, i:j], known[:, i:j], 0.5 / width**2)
            for weight, (i, j, width) in zip(model.weights_, model.kernels_, strict=True)
        )

    margins = (
        svm.SVC(C=10, kernel="precomputed")
        .fit(gram(known), members)
        .decision_function(gram(pixels))
    )
    np.testing.assert_allclose(
        model.predict_proba(pixels)[:, 1], 1 / (1 + np.exp(-3 * margins)), atol=2e-3
    )
    noise = np.random.default_rng(0).normal(size=known.shape)
    assert ours.MultipleKernel(widths=[1]).fit(np.c_[known, noise], even[1]).weights_[0] > 0.6


def test_extreme_learning_machines_are_ridge_regressions(even):
    known, members, pixels, gamma = even
    targets = np.eye(5)[members]
    peer = kernel_ridge.KernelRidge(0.1, kernel="rbf", gamma=gamma).fit(known, targets)
    found = ours.KernelELM([1], [0.1]).fit(known, members).predict(pixels)
    np.testing.assert_array_equal(found, peer.predict(pixels).argmax(axis=1))
    model = ours.ELM(50, [0.1]).fit(known, members)
    hidden = 1 / (1 + np.exp(-known @ model.inputs_ - model.biases_))
    peer = linear_model.Ridge(0.1, fit_intercept=False).fit(hidden, targets)
    np.testing.assert_allclose(model.weights_, peer.coef_.T, atol=1e-8)


def test_kernel_filters_are_cem_and_lcmv_in_the_feature_space(even):
    known, members, _, gamma = even
    images = np.linalg.cholesky(metrics.pairwise.rbf_kernel(known, gamma=gamma))
    means = np.array([images[members == k].mean(axis=0) for k in range(5)]).T
    filters = np.linalg.solve(images.T @ images + 0.1 * np.eye(len(images)), means)
    for kind, expected in [
        (ours.KernelCEM, filters / (means * filters).sum(axis=0)),
        (ours.KernelLCMV, filters @ np.linalg.inv(means.T @ filters)),
    ]:
        weights = kind([1], [0.1]).fit(known, members).weights_
        np.testing.assert_allclose(images.T @ weights, expected, atol=1e-7)


@pytest.mark.parametrize("size", [1, 4])
def test_pursuit_matches_least_squares_step_by_step(even, size):
    atoms, members, pixels = (
        preprocessing.normalize(even[0]),
        even[1],
        preprocessing.normalize(even[2]),
    )
    groups = np.arange(10 * size).reshape(10, size)
    found = class_residuals(pixels @ atoms.T, np.c_[[-1] * 10, groups], atoms @ atoms.T, members, 6)
    for group, errors in zip(pixels[groups], found, strict=True):
        left, chosen = group, []
        for _ in range(6):
            outside = atoms - atoms @ np.linalg.pinv(atoms[chosen]) @ atoms[chosen]
            gains = np.square(left @ atoms.T).sum(axis=0)
            chosen.append((gains / np.square(outside).sum(axis=1).clip(1e-9)).argmax())
            weights = np.linalg.lstsq(atoms[chosen].T, group.T)[0].T
            left = group - weights @ atoms[chosen]
        parts = [weights * (members[chosen] == k) @ atoms[chosen] for k in range(5)]
        np.testing.assert_allclose(
            errors, np.square(group - parts).sum(axis=2).mean(axis=1), atol=1e-8
        )
