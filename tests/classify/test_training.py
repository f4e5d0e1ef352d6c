from functools import partial

import numpy as np
import pytest
import xarray as xr
from sklearn import ensemble, linear_model, model_selection, neighbors, pipeline, preprocessing, svm
from sklearn.base import clone
from sklearn.naive_bayes import GaussianNB

import hsiscale as hs
from hsiscale.cube.bands import Bands
from hsiscale.io.source import Source
from tests.scenes import CountingReader

train = hs.classify.train


def scaled(estimator):
    return pipeline.make_pipeline(preprocessing.StandardScaler(), estimator)


class Homemade(GaussianNB):
    pass


ESTIMATORS = [
    svm.SVC(C=1e4),
    scaled(svm.SVC(C=10, kernel="poly", coef0=1)),
    scaled(svm.SVC(kernel="sigmoid")),
    scaled(svm.NuSVC(kernel="linear")),
    svm.SVC(break_ties=True),
    svm.SVC(C=100, probability=True, random_state=0),
    model_selection.GridSearchCV(scaled(svm.SVC()), {"svc__C": [1, 100]}, cv=2),
    ensemble.RandomForestClassifier(10, random_state=0),
    ensemble.ExtraTreesClassifier(5, min_samples_leaf=4, class_weight="balanced", random_state=0),
    neighbors.KNeighborsClassifier(),
    scaled(linear_model.RidgeClassifier()),
]


@pytest.mark.filterwarnings("ignore:The `probability` parameter")
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda each: " ".join(str(each).split())[:60])
def test_gives_scikit_learns_answers_after_saving(scene, estimator, tmp_path):
    hs.save(train(scene.values, scene.labels, estimator=estimator), tmp_path / "model.zarr")
    model, peer = hs.load_model(tmp_path / "model.zarr"), clone(estimator).fit(*scene.known)
    np.testing.assert_array_equal(
        model.predict(scene.values).values.flat, peer.predict(scene.pixels)
    )
    shares = model.predict_proba(scene.values).values.reshape(-1, 5)
    np.testing.assert_allclose(shares.sum(axis=1), 1, atol=1e-5)
    if hasattr(peer, "predict_proba"):
        np.testing.assert_allclose(shares, peer.predict_proba(scene.pixels), atol=1e-6)


def test_an_svm_is_exact_on_its_boundary(scene):
    labels = scene.labels * np.isin(scene.labels, np.unique(scene.labels)[1:3])
    model = train(scene.values, labels, estimator=svm.SVC(C=1e4))
    low, high = (scene.values[labels == k] for k in model.classes.labels)
    for _ in range(30):
        middle = (low + high) / 2
        is_high = model.estimator.decision_function(middle)[:, None] > 0
        low, high = np.where(is_high, low, middle), np.where(is_high, middle, high)
    edge = np.array([low, high])
    np.testing.assert_array_equal(model.predict(edge), [*map(model.estimator.predict, edge)])


def test_reads_only_the_blocks_with_labels(scene):
    reader = CountingReader(np.tile(scene.values, (40, 1, 1)))
    labels = np.pad(scene.labels, [(1000, 950), (0, 0)])
    train(Source(reader).lazy(chunks=50), labels, estimator=GaussianNB())
    assert 50 < len(reader.rows) < 50 + 100  # and a probe


def test_a_map_has_the_labels_numbers_names_and_colours(scene):
    labels = np.pad([[300] * 5, [2] * 5], [(0, 48), (0, 45)])
    attrs = {"class_names": ["none", "a", "oats"], "class_colors": ["#000000"] * 2 + ["#010203"]}
    model = train(scene.values, xr.DataArray(labels, dims=("y", "x"), attrs=attrs))
    holed = np.where(scene.truth[..., None] == 0, np.nan, scene.values)
    classes, shares = model.predict(holed), model.predict_proba(holed)
    assert np.unique(classes).tolist() == [0, 2, 300]
    np.testing.assert_array_equal(classes == 0, scene.truth == 0)
    assert (classes.class_names[2], classes.class_colors[2]) == ("oats", "#010203")
    assert shares.material.values.tolist() == ["oats", "300"]
    xr.testing.assert_equal(hs.classify.likeliest(shares), classes)
    np.testing.assert_array_equal(model.confidence(holed), shares.values.max(axis=2))
    assert not model.predict(holed * np.nan).any()


def test_a_chain_of_features_is_saved_with_the_model(scene, tmp_path):
    pca, smooth = (
        hs.reduce.pca(scene.values, n_components=4),
        partial(hs.features.gaussian, sigmas=(1, 2)),
    )
    model = train(
        scene.values, scene.labels, estimator=GaussianNB(), features=[pca, [None, smooth]]
    )
    hs.save(model, tmp_path / "model.zarr")
    stacked = hs.features.stack([pca.transform(scene.values), smooth(pca.transform(scene.values))])
    expected = train(stacked, scene.labels, estimator=GaussianNB()).predict(stacked)
    classes = hs.load_model(tmp_path / "model.zarr").predict(scene.values)
    np.testing.assert_array_equal(classes, expected)
    assert classes.reach == expected.reach == model.reach == 6
    with pytest.raises(hs.InputError, match="a feature is"):
        train(scene.values, scene.labels, features=np.log)


# Superpixels lie on a grid that follows the image's shape; their guide is that of `guided`.
OF_ANY_SHAPE = sorted(set(hs.features.__all__) - {"stack", "superpixels", "superpixel_means"})


@pytest.mark.parametrize(
    "features",
    [*OF_ANY_SHAPE, ["local_means", ["glcm", partial(hs.features.glcm, n_components=None)]]],
)
def test_other_ground_on_a_line_does_not_change_a_models_features(scene, features, tmp_path):
    values = scene.values[..., ::5]
    model = train(values, scene.labels, estimator=GaussianNB(), features=features)
    hs.save(model, tmp_path / "model.zarr")
    line = np.vstack([values, values[:25] * np.nan, 3 * values[..., ::-1]])
    classes = hs.load_model(tmp_path / "model.zarr").predict(line)[:50]
    assert (classes.values == model.predict(values).values).mean() > 0.995


def test_a_foreign_class_loads_only_when_trusted(scene, tmp_path):
    hs.save(train(scene.values, scene.labels, estimator=Homemade()), tmp_path / "model.zarr")
    with pytest.raises(hs.InputError, match="Homemade"):
        hs.load_model(tmp_path / "model.zarr")
    assert type(hs.load_model(tmp_path / "model.zarr", trusted=[Homemade]).estimator) is Homemade


def test_other_bands_are_resampled_or_refused(scene):
    bands = Bands.parse(40, wavelength=np.linspace(400, 2400, 40))
    cube = xr.DataArray(scene.values, bands.coords(), ("y", "x", "band"))
    model = train(cube, scene.labels, estimator=GaussianNB())
    np.testing.assert_array_equal(model.predict(cube[..., ::-1]), model.predict(cube))
    with pytest.warns(hs.DataWarning, match="interpolated"):
        assert (model.predict(cube.drop_isel(band=11)) == model.predict(cube)).mean() > 0.95
    for other, why in [
        (cube[..., :20], "lacks too many"),
        (scene.values[..., 1:], "cannot be matched"),
        (cube / 1e4, "same units"),
        (xr.concat([cube, cube], "band"), "repeat"),
        (hs.features.stack([cube]), "the model takes"),
    ]:
        with pytest.raises(hs.InputError, match=why):
            model.predict(other)


def test_stacked_dates_are_told_apart(scene):
    june, july, stack = scene.values[..., :20], scene.values[..., 20:], hs.features.stack
    model = train(stack({"june": june, "july": july}), scene.labels, estimator=GaussianNB())
    expected = GaussianNB().fit(*scene.known).predict(scene.pixels)
    for dates in ({"july": july, "june": june}, {"early": june, "late": july}):
        np.testing.assert_array_equal(model.predict(stack(dates)).values.flat, expected)
    with pytest.raises(hs.InputError, match="the model takes"):
        model.predict(stack({"june": june}))


def test_labels_on_another_grid_are_brought_over(scene):
    def placed(values, step):
        y, x = (np.arange(size) * step + step / 2 for size in values.shape[:2])
        dims = ("y", "x", "band")[: values.ndim]
        return xr.DataArray(values, {"y": -y, "x": x}, dims).rio.write_crs(32616)

    cube, finer = placed(scene.values, 30), placed(scene.labels.repeat(3, 0).repeat(3, 1), 10)
    model = train(cube, finer, estimator=GaussianNB())
    np.testing.assert_array_equal(model.estimator.theta_, GaussianNB().fit(*scene.known).theta_)
    with pytest.raises(hs.InputError, match="no grid relates"):
        train(scene.values, scene.labels[1:])


@pytest.mark.parametrize("learn", [train, hs.classify.auto])
def test_poor_labels_get_a_result_or_a_clear_error(scene, learn):
    labels, values = np.zeros_like(scene.labels), scene.values.copy()
    with pytest.raises(hs.InputError, match="no pixel of the cube has a label"):
        learn(values, labels)
    labels[0, 0], values[0] = 3, np.nan
    with pytest.raises(hs.InputError, match="every label lies on nodata"):
        learn(values, labels)
    labels[5, 5] = 1
    with pytest.raises(hs.InputError, match="only one class"):
        learn(values, labels)
    labels[40, 40] = 2
    with pytest.warns(hs.DataWarning, match="labels of 3 all lie on nodata"):
        classes = learn(values, labels).predict(values).values
    assert (classes[0, 0], classes[5, 5], classes[40, 40]) == (0, 1, 2)
