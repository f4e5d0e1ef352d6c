import numpy as np
import pytest
import xarray as xr
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import StratifiedKFold, cross_val_score

import hsiscale as hs
from tests.bands import formulas

LABELS = np.arange(300).reshape(20, 15) % 3 + 1


@pytest.fixture(scope="module")
def cube():
    """Of 40 bands, three tell the classes apart. One is constant."""
    values = np.random.default_rng(0).normal(size=(20, 15, 40))
    values[..., [7, 20, 33]] += 3 * np.eye(3)[LABELS - 1]
    values[..., 2] = 0
    wavelength = {"wavelength": ("band", 400.0 + 10 * np.arange(40))}
    return xr.DataArray(values.astype("f4"), wavelength, ("y", "x", "band"))


@pytest.mark.parametrize("name", ["genetic", "annealing", "clonal"])
def test_searches_find_planted_bands_among_9000_sets(cube, name):
    found = getattr(hs.bands, name)(cube, LABELS, n_bands=3, evaluations=600)
    assert found.indices.tolist() == [7, 20, 33]
    assert found.wavelength.tolist() == [470, 600, 730]


def test_scores_are_the_methods_own_measures(cube):
    cube, y = cube[..., 5:10], LABELS.ravel()
    x = cube.values.reshape(-1, 5).astype("f8")
    for method, formula in [
        (hs.bands.mutual_information, formulas.relevance),
        (hs.bands.relieff, formulas.relieff),
    ]:
        found = method(cube, LABELS)
        np.testing.assert_allclose(found.scores, formula(x, y)[found.ranking], atol=1e-9)
    found = hs.bands.backward(cube, LABELS, n_bands=2)
    assert found.scores[0] == pytest.approx(formulas.separability(x, y)(found.indices))


def test_a_classifier_can_be_the_objective(cube):
    cube, estimator = cube[..., 6:9], LinearDiscriminantAnalysis()
    found = hs.bands.backward(cube, LABELS, n_bands=1, estimator=estimator)
    assert found.indices.tolist() == [1]
    assert not hasattr(estimator, "coef_")
    order, folds = (
        np.argsort(LABELS.ravel(), kind="stable"),
        StratifiedKFold(3, shuffle=True, random_state=0),
    )
    x, y = cube.values.reshape(-1, 3)[order, 1:2], LABELS.ravel()[order]
    assert found.scores[0] == pytest.approx(cross_val_score(estimator, x, y, cv=folds).mean())


def test_affinity_propagation_gives_as_many_bands_as_asked(line):
    assert len(hs.bands.affinity_propagation(line.values[..., ::5], n_bands=9).indices) == 9


def test_a_saved_selection_finds_its_bands_by_wavelength(cube, tmp_path):
    hs.save(hs.bands.forward(cube, LABELS, n_bands=3), tmp_path / "bands.zarr")
    chosen = hs.load_model(tmp_path / "bands.zarr").transform(cube[..., :4:-1])
    np.testing.assert_array_equal(chosen, cube[..., [7, 20, 33]])
    assert chosen.wavelength.values.tolist() == [470, 600, 730]


def test_a_missing_value_stays_missing_and_spares_the_other_bands(cube):
    found, gappy = hs.bands.mrmr(cube, LABELS), cube.copy()
    gappy[3, 3, 20] = np.nan
    np.testing.assert_array_equal(found.transform(gappy), gappy[..., found.indices])


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (LABELS, {"n_bands": 40}, "from 1 to 39"),
        (LABELS, {"estimator": "svm"}, "scikit-learn classifier"),
        (LABELS.clip(max=1), {}, "two classes"),
        (LABELS * 0, {}, "two classes"),
    ],
)
def test_refusals(cube, labels, options, message):
    with pytest.raises(hs.InputError, match=message):
        hs.bands.forward(cube, labels, **options)
