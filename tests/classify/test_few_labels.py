import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist
from sklearn import cluster, datasets, metrics, mixture
from sklearn.naive_bayes import GaussianNB

import hsiscale as hs
from hsiscale.engine import as_cube


@pytest.fixture(scope="module")
def blobs():
    centres = [[0, 0, 0], [4, 0, 1], [1, 5, 2]]
    return datasets.make_blobs(1200, centers=centres, random_state=0)[0].astype("f4")


def test_k_means_streams_to_lloyds_answer(blobs):
    cube = as_cube(blobs.reshape(40, 30, 3)).chunk(y=17)
    model = hs.classify.kmeans(cube, 3, sample_size=50, passes=20)
    peer = cluster.KMeans(3, tol=0, random_state=0).fit(blobs)
    assert cdist(model.centres, peer.cluster_centers_).min(axis=1).max() < 1e-4
    assert metrics.adjusted_rand_score(model.predict(cube).values.ravel(), peer.labels_) == 1
    with pytest.raises(hs.InputError, match="as many different pixels"):
        hs.classify.kmeans(np.ones((9, 9, 3)), 2)


def test_a_mixture_streams_to_scikit_learns_answer(blobs):
    cube = as_cube(blobs.reshape(40, 30, 3)).chunk(y=17)
    model = hs.classify.gaussian_mixture(cube, 3, sample_size=200, passes=15)
    peer = mixture.GaussianMixture(3, tol=1e-8, random_state=0).fit(blobs.astype("f8"))
    found = model.predict_proba(cube).values.reshape(-1, 3)
    np.testing.assert_allclose(np.sort(found), np.sort(peer.predict_proba(blobs)), atol=0.01)


@pytest.mark.parametrize("method", ["graph", "low_density"])
def test_labels_spread_along_two_moons(method):
    points, moons = datasets.make_moons(300, noise=0.05, shuffle=False, random_state=0)
    cube, labels = points.reshape(20, 15, 2), np.zeros((20, 15), int)
    labels.flat[[0, 10, 150, 160]] = 1, 1, 2, 2

    def score(model):
        return (model.predict(cube).values.ravel() == moons + 1).mean()

    quick = hs.classify.NearestNeighbours([1])
    assert score(hs.classify.train(cube, labels, estimator=quick)) < 0.8
    assert score(hs.classify.semi_supervised(cube, labels, method=method, estimator=quick)) > 0.97


def test_em_moves_towards_the_true_means():
    rng = np.random.default_rng(0)
    cube = rng.normal(size=(30, 30, 4)) + 3 * (np.arange(30) >= 15)[:, None]
    labels = np.zeros((30, 30), int)
    labels[:4, 0], labels[:4, -1] = 1, 2

    def error(model):
        own = model.estimator
        return np.square(own.means_ * own.unit_ + own.centre_ - [[0], [3]]).sum()

    plain = hs.classify.train(cube, labels, estimator="gaussian")
    assert error(hs.classify.semi_supervised(cube, labels, method="em")) < error(plain) / 2
    with pytest.raises(hs.InputError, match="refines a GaussianML"):
        hs.classify.semi_supervised(cube, labels, method="em", estimator="svm")


def test_self_training_adds_the_neighbours_that_agree():
    cube = np.random.default_rng(0).normal(size=(9, 12, 2)) + 50 * (np.arange(12) >= 6)[:, None]
    labels = np.zeros((9, 12), int)
    labels[0, 5], labels[4, 8] = 1, 2
    model = hs.classify.semi_supervised(cube, labels, estimator=GaussianNB(var_smoothing=0.1))
    # Three steps from each, cut by the image's edge and by the other class's ground.
    assert model.estimator.class_count_.tolist() == [10, 24]


@pytest.mark.parametrize("method", ["margin", "entropy", "committee"])
def test_picks_are_doubtful_unlabelled_and_apart(scene, method):
    options = {"method": method, "estimator": hs.classify.Logistic([1]), "spacing": 4}
    table = hs.classify.next_to_label(scene.values, scene.labels, 12, **options)
    assert len(table) == 12
    assert pdist(table[["row", "column"]], "chebyshev").min() >= 4
    assert not scene.labels[table.row, table.column].any()
    model = hs.classify.train(scene.values, scene.labels, estimator=options["estimator"])
    confidence = model.confidence(scene.values).values
    assert confidence[table.row, table.column].mean() < np.quantile(confidence, 0.25)
    if method == "margin":
        top = np.sort(model.predict_proba(scene.values).values[scene.labels == 0])
        assert table.doubt[0] == pytest.approx((top[:, -2] / top[:, -1]).max())
        chunked = as_cube(scene.values).chunk(y=13, x=17)
        again = hs.classify.next_to_label(chunked, scene.labels, 12, estimator=model, spacing=4)
        assert again[["row", "column"]].equals(table[["row", "column"]])
