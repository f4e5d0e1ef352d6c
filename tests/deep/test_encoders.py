import itertools
from functools import cache

import numpy as np
import pytest
import torch
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import expit, logsumexp
from torch import nn

import hsiscale as hs
from hsiscale.deep.encoders import band_runs
from hsiscale.deep.nets.unsupervised import free_energy
from tests.deep import formulas

KINDS = ["stacked", "sparse", "denoising", "segmented", "belief"]


@pytest.fixture(scope="module")
def encoder(fields):
    @cache
    def fitted(kind):
        if kind == "pcanet":
            return hs.deep.pcanet(fields[0], n_components=4, filters=(4, 2), window=3)
        if kind == "belief":
            return hs.deep.belief_network(fields[0], layers=(16, 8))
        return hs.deep.autoencoder(fields[0], kind=kind, layers=(16, 8), segments=2, epochs=15)

    return fitted


@pytest.mark.parametrize("kind", KINDS)
def test_features_are_the_sigmoid_layers_and_hold_the_spectra(fields, encoder, kind):
    model, bands = encoder(kind), formulas.standardised(fields[0]).reshape(-1, 40)
    w, expected = formulas.weights_of(model), []
    lengths = [own[0] for own in model.network.options["sizes"]]
    for run, x in enumerate(np.split(bands, np.cumsum(lengths)[:-1], axis=1)):
        for name in f"runs.{run}.0.0", f"runs.{run}.1.0":
            x = expit(x @ w[f"{name}.weight"].T + w[f"{name}.bias"])
        expected.append(x)
    features = model.transform(fields[0]).values.reshape(-1, 8)
    np.testing.assert_allclose(features, np.hstack(expected), atol=1e-5)
    known = np.c_[features, np.ones(len(features))]
    assert np.var(bands - known @ np.linalg.lstsq(known, bands)[0]) < 0.25


def test_sparse_units_are_mostly_off(fields):
    plain, sparse = (
        hs.deep.autoencoder(fields[0], kind=kind, layers=[16], epochs=60).transform(fields[0])
        for kind in ("stacked", "sparse")
    )
    assert sparse.mean() < 0.3 < 0.4 < plain.mean()


def test_segments_are_the_runs_of_correlated_bands():
    rng = np.random.default_rng(0)
    spectra = rng.normal(size=(200, 3)).repeat([5, 12, 3], axis=1)
    assert band_runs(spectra + 0.3 * rng.normal(size=spectra.shape), 3) == [5, 12, 3]


@pytest.mark.parametrize("is_gaussian", [True, False])
def test_free_energy_sums_over_all_hidden_states(is_gaussian):
    hidden, offsets, visible = nn.Linear(4, 3), torch.randn(4), torch.rand(5, 4)
    w, c, b, v = (each.detach().numpy() for each in (*hidden.parameters(), offsets, visible))
    own = ((v - b) ** 2).sum(axis=1) / 2 if is_gaussian else -v @ b
    energies = [own - h @ c - v @ w.T @ h for h in np.array([*itertools.product((0, 1), repeat=3)])]
    found = free_energy(hidden, offsets, is_gaussian, visible).detach()
    np.testing.assert_allclose(found, -logsumexp(-np.array(energies), axis=0), atol=1e-5)


def test_a_boltzmann_machine_learns_the_two_patterns_that_it_is_shown():
    rng = np.random.default_rng(0)
    which = rng.integers(2, size=(20, 25))
    cube = rng.choice([-1, 1], (2, 12))[which] + 0.3 * rng.normal(size=(20, 25, 12))
    on = hs.deep.belief_network(cube, layers=[4], epochs=150).transform(cube).values
    assert abs(on[which == 0].mean(axis=0) - on[which == 1].mean(axis=0)).max() > 0.9


def test_pcanet_is_principal_filters_hashing_and_histograms(fields, encoder):
    model, image = encoder("pcanet"), formulas.whitened(fields[0], 4)
    w = formulas.weights_of(model)

    def check_axes(filters, images):
        patches = sliding_window_view(images, (3, 3), (0, 1)).reshape(-1, filters[0].size)
        axes = np.linalg.svd(patches, full_matrices=False)[2][: len(filters)]
        np.testing.assert_allclose(abs(np.vecdot(axes, filters.reshape(axes.shape))), 1, atol=1e-3)

    check_axes(w["first.weight"], formulas.padded(image, 1))
    check_axes(w["second.weight"], formulas.convolved(formulas.padded(image, 2), w["first.weight"]))
    maps, expected = formulas.convolved(formulas.padded(image, 3), w["first.weight"]), []
    for each in np.split(maps, 4, axis=2):
        codes = (formulas.convolved(each, w["second.weight"]) > 0) @ [1, 2]
        expected.append(formulas.box_mean(np.eye(4)[codes], 3))
    features = model.transform(fields[0])
    assert np.isclose(features, np.dstack(expected), atol=1e-6).mean() > 0.999
    assert features.attrs["reach"] == 3


@pytest.mark.parametrize("kind", ["segmented", "belief", "pcanet"])
def test_an_encoder_gives_features_to_a_classifier_and_a_start_to_a_network(
    fields, encoder, kind, tmp_path
):
    cube, truth, labels = fields
    hs.save(encoder(kind), tmp_path / "encoder.zarr")
    loaded = hs.load_model(tmp_path / "encoder.zarr")
    svm = hs.classify.train(cube, labels, features=loaded)
    tuned = hs.deep.train(cube, labels, network=loaded, epochs=60, learning_rate=0.03)
    for model in svm, tuned:
        assert (model.predict(cube).values == truth).mean() > 0.7
    start = formulas.weights_of(
        hs.deep.train(cube, labels, network=loaded, epochs=1, learning_rate=1e-9)
    )
    for name, values in formulas.weights_of(loaded).items():
        np.testing.assert_allclose(start[name], values, atol=1e-6)
