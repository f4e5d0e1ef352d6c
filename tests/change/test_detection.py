import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage
from skimage.filters import threshold_otsu
from sklearn.metrics import cohen_kappa_score, roc_auc_score

import hsiscale as hs
from hsiscale.change import anomalous
from hsiscale.engine import as_cube
from tests.change import formulas
from tests.change.formulas import on_pair


def kappa(found, truth):
    return cohen_kappa_score(np.ravel(found), np.ravel(truth))


def test_taizhou(shared):
    folder = shared / "scenes/taizhou"
    dates = hs.open(folder / "2000TM"), hs.open(folder / "2003TM")
    truth, steady = (np.array(Image.open(folder / f"{n}.bmp")) > 0 for n in ("change", "unchanged"))
    known, root = truth | steady, np.sqrt(hs.change.irmad(*dates).values)
    assert kappa(root[known] > threshold_otsu(root), truth[known]) > 0.93
    assert kappa(hs.change.auto(*dates).changed.values[known], truth[known]) > 0.95


@pytest.mark.parametrize("shift", [(0, 0), (0.4, -1.3)])
def test_auto_finds_the_changes_and_nothing_else(scene, swapped, shift):
    after, truth = swapped
    after = ndimage.shift(after, (*shift, 0), order=1, mode="nearest")
    score, changed = hs.change.auto(scene, after)
    assert kappa(changed, truth > 0) > 0.9
    np.testing.assert_array_equal(changed, score > changed.attrs["threshold"])
    assert hs.change.auto(scene[30:56], after[30:56]).changed.mean() < 0.01


@pytest.mark.parametrize("bands", [1, 25])
def test_auto_flags_nothing_in_equal_dates_or_in_noise(scene, bands):
    before = scene[:48, :, :bands]
    assert not hs.change.auto(before, before).changed.any()
    noise = np.random.default_rng(0).normal(size=before.shape) * before.std(axis=(0, 1)) * 0.3
    assert hs.change.auto(before, before + noise).changed.mean() < 0.01


@pytest.mark.parametrize("name", ["mad", "irmad", "chronochrome", "covariance_equalisation"])
def test_equal_dates_score_nothing(scene, name):
    assert getattr(hs.change, name)(scene[:30], scene[:30]).values.max() < 0.01


@settings(max_examples=4)
@given(st.integers(0, 1000))
def test_mad_ignores_linear_maps_and_repeated_bands(scene, swapped, seed):
    before, after = scene[:40, :, ::5], swapped[0][:40, :, ::5]
    mixing = np.eye(5) + np.random.default_rng(seed).normal(size=(5, 5)) / 5
    widened = (np.dstack([v, v[..., :1]]) for v in (before, after @ mixing - 300))
    np.testing.assert_allclose(hs.change.mad(*widened), on_pair(formulas.mad, before, after), 2e-3)


def test_mad_variates_and_regularisation(scene, swapped):
    dates = scene[..., ::5], swapped[0][..., ::5]
    expected = on_pair(lambda x, y: formulas.mad_variates(x, y)[0], *dates)
    np.testing.assert_allclose(abs(hs.change.mad(*dates, variates=True)), abs(expected), atol=1e-4)
    # With fewer pixels than bands any two dates correlate perfectly, unless they are regularised.
    few = np.s_[8:12, 48:53]
    found = hs.change.mad(scene[few], swapped[0][few], regularisation=0.1).values
    assert found.min() > 1 > hs.change.mad(scene[few], swapped[0][few]).values.max()


def test_the_direction_of_a_change_vector(scene, swapped):
    vectors = on_pair(formulas.difference, scene, swapped[0])
    cosines = vectors.sum(axis=2) / np.linalg.norm(vectors, axis=2) / 5
    direction = hs.change.change_vectors(scene, swapped[0]).direction
    np.testing.assert_allclose(direction, np.arccos(cosines), atol=1e-3)


def test_a_dead_element_costs_the_angle_only_its_band(scene, swapped):
    before, after = scene[:20].copy(), swapped[0][:20].copy()
    before[3, 4, 2] = after[3, 4, 9] = np.nan
    expected = formulas.angle(
        *(np.delete(v[3, 4:5], [2, 9], 1).astype(float) for v in (before, after))
    )
    assert hs.change.spectral_angle(before, after).values[3, 4] == pytest.approx(expected[0])


def test_rx_of_the_residual_is_the_chronochrome(scene, swapped):
    found = hs.detect.rx(hs.change.residual(scene, swapped[0]))
    np.testing.assert_allclose(found, hs.change.chronochrome(scene, swapped[0]), 1e-3)


def test_local_adjustment_takes_each_dates_best_neighbour(scene, swapped, monkeypatch):
    monkeypatch.setattr(anomalous, "statistics_for", lambda dates, _: dates.statistics())
    x, y = scene[:14, 44:56, ::8].astype(float), swapped[0][:14, 44:56, ::8].astype(float)
    y[5, 5] = np.nan
    known = np.dstack([x, y])[np.isfinite(y[..., 0])]
    form = np.linalg.inv(np.cov(known.T))
    for own in (np.s_[:4], np.s_[4:]):
        form[own, own] -= np.linalg.inv(np.cov(known[:, own].T))

    def score(p, q):
        z = np.r_[x[p], y[q]] - known.mean(axis=0)
        return z @ form @ z

    expected = np.full(x.shape[:2], np.nan)
    places = [p for p in np.ndindex(x.shape[:2]) if p != (5, 5)]
    for p in places:
        near = [q for q in places if max(abs(p[0] - q[0]), abs(p[1] - q[1])) <= 1]
        expected[p] = max(min(score(p, q) for q in near), min(score(q, p) for q in near))
    found = hs.change.hyperbolic(as_cube(x).chunk(y=5, x=7), y, radius=1)
    np.testing.assert_allclose(found, expected, atol=1e-3, rtol=1e-4)


def test_local_adjustment_recovers_from_a_shift(scene):
    after, truth, _ = hs.simulate.second_date(scene, size=2, changes=0.01, shift=(0, 1))
    scores = (hs.change.chronochrome(scene, after, radius=r).values[:, 1:] for r in (0, 1))
    plain, adjusted = (roc_auc_score(truth.values[:, 1:].ravel(), s.ravel()) for s in scores)
    assert 1 - adjusted < (1 - plain) / 2


def test_a_shadow_is_no_change_to_the_physical_model(scene, swapped):
    before, (after, truth) = scene.copy(), (each.copy() for each in swapped)
    bands, path = np.arange(25), 0.7 * scene.min(axis=(0, 1))
    direct, later_path = np.linspace(0.6, 0.95, 25), path * (1.2 + 0.2 * np.sin(bands / 4)) + 150
    old, new = np.s_[32:44, 10:40], np.s_[44:56, 20:50]
    before[old] -= 0.8 * direct * (before[old] - path)
    after[new] -= 0.8 * direct * (after[new] - later_path)
    score, shadow = (each.values for each in hs.change.physical(before, after))
    assert (np.median(shadow[old]), np.median(shadow[new])) == pytest.approx((-0.8, 0.8), abs=0.15)
    assert np.median(score[:8]) == pytest.approx(24, rel=0.25)  # chi-square, where nothing changed
    magnitude = hs.change.change_vectors(before, after).magnitude.values
    ours, theirs = (
        (np.r_[s[old], s[new]] > np.quantile(s[truth > 0], 0.1)).mean() for s in (score, magnitude)
    )
    assert ours < 0.01
    assert theirs > 0.9


def test_targeted_change_finds_one_direction(scene):
    before, after = scene.copy(), scene + np.random.default_rng(0).normal(0, 20, scene.shape)
    spectra = scene[[5, 20], [5, 48]]
    before[50, 50], after[50, 50] = spectra
    before[60, 60], after[60, 60] = spectra[::-1]
    found = hs.change.targeted(before, after, spectra, spectra)
    assert found.material.values.tolist() == [
        "spectrum_1 to spectrum_2",
        "spectrum_2 to spectrum_1",
    ]
    np.testing.assert_array_equal(np.argwhere(found.values > 0.9), [[50, 50, 0], [60, 60, 1]])
    filtered = hs.change.targeted(before, after, *spectra, detector="matched_filter")
    assert filtered.values[50, 50] == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("mad", {"radius": -1}, "radius is a whole number"),
        ("irmad", {"radius": 1, "variates": True}, "cannot adjust the variates"),
        ("elliptical", {"nu": 2}, "nu is a number above 2"),
        ("auto", {"max_shift": 0.5}, "max_shift is a whole number"),
        ("kinds", {"changed": np.ones((3, 3))}, "the map of changes has the shape"),
        ("targeted", {"source": [1], "destination": [2], "detector": "acee"}, "mean 'ace'"),
    ],
)
def test_bad_options_are_refused(scene, name, options, message):
    with pytest.raises(hs.InputError, match=message):
        getattr(hs.change, name)(scene, scene, **options)


def test_a_cloud_hides_no_other_change(scene, swapped):
    after, truth = (each.copy() for each in swapped)
    after[32:56, :30], truth[32:56, :30] = 4 * after.mean(axis=(0, 1)) + 3000, 1
    assert kappa(hs.change.auto(scene, after).changed, truth > 0) > 0.95


def test_auto_finds_the_data_in_a_mostly_empty_line(scene, swapped):
    dates = np.full((2, 2000, 30, 4), np.nan, "f4")
    dates[:, :40] = scene[:40, 40:70, :4], swapped[0][:40, 40:70, :4]
    assert kappa(hs.change.auto(*dates).changed[:40], swapped[1][:40, 40:70] > 0) > 0.95


def test_auto_shows_no_chunks_and_borrows_nothing_from_a_dead_element(scene, swapped):
    before = scene[:40, 40:80].copy()
    after = ndimage.shift(swapped[0], (0.4, -1.3, 0), order=1)[:40, 40:80]
    before[20, 5, 3], before[30:32, 30] = np.nan, np.inf
    score = hs.change.auto(before, after).score.values
    cut = hs.change.auto(as_cube(before).chunk(y=13, x=17), as_cube(after).chunk(y=9)).score
    np.testing.assert_allclose(cut, score, rtol=1e-3)
    assert np.argwhere(np.isnan(score[:, 1:])).tolist() == [[30, 29], [31, 29]]
    before[20, 5] = score[20, 5] = np.nan
    np.testing.assert_array_equal(hs.change.auto(before, after).score, score)
