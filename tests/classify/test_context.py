"""Everything that looks around a pixel."""

import numpy as np
import pytest
import xarray as xr
from scipy import ndimage
from skimage.restoration import denoise_tv_chambolle

import hsiscale as hs


@pytest.fixture(scope="module")
def shares(scene):
    model = hs.classify.train(scene.values, scene.labels, estimator="gaussian")
    return model.predict_proba(scene.values).compute()


def commonest(votes, own):
    counts = np.bincount(votes.astype(int), minlength=own + 1)
    counts[0] = 0
    return own if own == 0 or counts[own] == counts.max() else counts.argmax()


def test_votes_are_counted(scene, shares):
    classes = hs.classify.likeliest(shares).compute()
    classes[20:30, 20:23] = 0
    found = hs.classify.majority(classes.chunk(7), size=3)
    expected = ndimage.generic_filter(
        classes.values, lambda v: commonest(v, int(v[4])), 3, mode="constant"
    )
    np.testing.assert_array_equal(found, expected)
    assert (found.class_names, found.dtype, found.reach) == (classes.class_names, classes.dtype, 1)

    classes = hs.classify.likeliest(shares).values
    segments = hs.features.superpixels(scene.values).values
    expected = [
        commonest(classes[segments == s], k)
        for s, k in zip(segments.flat, classes.flat, strict=True)
    ]
    np.testing.assert_array_equal(
        hs.classify.superpixel_vote(classes, scene.values).values.flat, expected
    )


def test_the_random_field_lowers_its_energy(scene, shares):
    def energy(classes):
        index = np.searchsorted(shares.label, classes)
        own = np.take_along_axis(shares.values, index[..., None], 2).clip(1e-6)
        a = np.asarray(classes)
        pairs = (
            (a[1:], a[:-1]),
            (a[:, 1:], a[:, :-1]),
            (a[1:, 1:], a[:-1, :-1]),
            (a[1:, :-1], a[:-1, 1:]),
        )
        return sum((p != q).sum() for p, q in pairs) - np.log(own).sum()

    plain, smooth = hs.classify.likeliest(shares).values, hs.classify.mrf(shares).values
    assert energy(smooth) < min(energy(hs.classify.majority(plain).values), energy(plain))
    assert scene.score(smooth) > scene.score(plain) + 0.05
    np.testing.assert_array_equal(hs.classify.mrf(shares, strength=0), plain)


def test_total_variation_is_scikit_images(shares):
    flat = denoise_tv_chambolle(shares.values, 0.5, eps=0, max_num_iter=41, channel_axis=2).clip(0)
    found = hs.classify.total_variation(shares, soft=True)
    np.testing.assert_allclose(found, flat / flat.sum(axis=2, keepdims=True), atol=1e-3)


@pytest.mark.parametrize(
    ("learn", "options", "plain"),
    [
        (hs.classify.auto, {}, "svm"),
        (hs.classify.feedback, {"estimator": "gaussian", "rounds": 2}, "gaussian"),
        (hs.classify.joint_sparse, {"kernel": True}, "kernel_sparse"),
    ],
)
def test_spatial_models_beat_spectra_and_keep_their_reach(scene, learn, options, plain, tmp_path):
    hs.save(learn(scene.values, scene.labels, **options), tmp_path / "model.zarr")
    model = hs.load_model(tmp_path / "model.zarr")
    spectral = hs.classify.train(scene.values, scene.labels, estimator=plain)
    classes = model.predict(scene.values)
    assert scene.score(classes) > scene.score(spectral.predict(scene.values)) + 0.05
    assert classes.reach == model.reach > 0

    # Tiles end at row 125, and nothing beyond the reach may matter.
    long = np.tile(scene.values[:, :12], (5, 1, 1))
    near = np.s_[120 - model.reach : 130 + model.reach]
    whole = model.predict_proba(xr.DataArray(long).chunk(dim_0=33))[120:130]
    np.testing.assert_allclose(
        whole, model.predict_proba(long[near])[model.reach :][:10], atol=1e-3
    )


def test_auto_reaches_published_accuracy_on_indian_pines(pines):
    split = hs.evaluate.split(pines[1], method="random", per_class=30)
    result = hs.evaluate.accuracy(hs.classify.auto(pines[0], split.train).predict(pines[0]), split)
    assert result.overall > 0.95
    assert result.share_within_reach == 1


def test_auto_turns_to_spectra_where_neighbours_mislead(scene):
    order = np.random.default_rng(0).permutation(2500)
    mixed = type(scene)(*(v.reshape(2500, -1)[order].reshape(v.shape) for v in scene))
    model, plain = (f(mixed.values, mixed.labels) for f in (hs.classify.auto, hs.classify.train))
    assert model.trust.get("field", 0) < 0.2
    assert (
        mixed.score(model.predict(mixed.values)) > mixed.score(plain.predict(mixed.values)) - 0.03
    )
