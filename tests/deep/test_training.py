import threading
from dataclasses import replace

import numpy as np
import pytest
import torch
import xarray as xr
from torch import nn

import hsiscale as hs
from hsiscale.classify.inputs import Examples
from hsiscale.deep import examples
from hsiscale.deep.nets.virtual import Augmentation
from hsiscale.engine import as_cube
from tests.deep import formulas


def right(model, cube, truth):
    return (model.predict(cube).values == truth).mean()


def cells_of(values, labels, **options):
    cube = as_cube(values).chunk(y=7, x=20)
    pixels, known, classes = Examples.of(cube, labels)
    scaling = examples.scaling_for(examples.sample_statistics(cube, 0), None)
    members = np.searchsorted(classes.labels, known)
    return examples.labelled_cells(cube, scaling, pixels, members, seed=0, **options)


@pytest.mark.parametrize("side", [None, 1, 8])
def test_cells_hold_each_label_once_with_its_own_patch(fields, side):
    values, labels = fields[0].copy(), fields[2].copy()
    values[10:12, 5:9], labels[10:12, 5:9], labels[:3] = np.nan, 0, 0
    cells, image = cells_of(values, labels, side=side, radius=2), formulas.standardised(values)
    image = formulas.padded(image, 2)
    found = [
        np.append(cells.values[n, y : y + 5, x : x + 5], cells.members[n, y, x])
        for n, y, x in np.argwhere(cells.members >= 0)
    ]
    expected = [
        np.append(image[y : y + 5, x : x + 5], [2, 6, 8, 14].index(labels[y, x]))
        for y, x in np.argwhere(labels)
    ]
    np.testing.assert_allclose(*(sorted(each, key=sum) for each in (found, expected)), atol=1e-5)


def test_close_labels_share_a_cell_and_lone_ones_do_not(fields):
    cube, truth, _ = fields
    lone = np.zeros_like(truth)
    lone[0, 0], lone[29, 35] = 1, 2
    assert cells_of(cube, truth, side=None, radius=6).members.shape == (1, 36, 36)
    assert cells_of(cube, lone, side=None, radius=6).members.shape == (2, 1, 1)


def test_too_many_cells_are_thinned_and_keep_every_class(fields, monkeypatch):
    labels = np.ones_like(fields[1])
    labels[29, 35] = 2
    monkeypatch.setattr(examples, "_MOST_VALUES", 10 * 25 * 40)
    cells = cells_of(fields[0], labels, side=1, radius=2)
    assert np.bincount(cells.members.ravel()).tolist() == [9, 1]


def test_virtual_samples_keep_their_class_and_their_place():
    torch.manual_seed(0)
    members = torch.randint(-1, 3, (40, 6, 6))
    values = torch.ones(40, 10, 10, 2)
    values[:, 2:8, 2:8, 0], values[..., 1] = members + 2, torch.rand(40, 10, 10)
    values[:, 0] = 0
    augmented = Augmentation(values, members, torch.zeros(2), 0)
    for _ in range(8):
        new, moved = augmented(values.clone(), members.clone())
        assert torch.equal(new[:, 2:8, 2:8, 0][moved >= 0], moved[moved >= 0] + 2.0)
        assert 0.8 < (moved >= 0).sum() / (members >= 0).sum() < 1  # some lie under a strip
        assert not torch.isin(new[..., 1], values[..., 1]).all()
    noisy, _ = Augmentation(values, members, torch.zeros(2), 1)(values.clone(), members.clone())
    assert (noisy == 0).all(dim=3).sum() >= 400  # nodata gets no noise


@pytest.mark.parametrize(("balance", "share"), [(0, 0.1), (0.5, 0.25), (1, 0.5)])
def test_balance_sets_the_probability_of_classes_that_look_alike(balance, share):
    cube = np.random.default_rng(0).normal(size=(20, 50, 1))
    labels = 1 + (np.arange(50) < 5)[None].repeat(20, axis=0)
    options = {"epochs": 10, "learning_rate": 0.1, "augment": False, "validation": 0}
    model = hs.deep.train(cube, labels, network=nn.Linear(1, 2), balance=balance, **options)
    smoothed = 0.95 * share + 0.025
    assert model.predict_proba(cube)[..., 1].mean() == pytest.approx(smoothed, abs=0.03)


def test_training_stops_early_on_labels_that_cannot_be_learned():
    rng = np.random.default_rng(0)
    cube, labels = rng.normal(size=(10, 12, 20)), rng.integers(1, 3, (10, 12))
    curve = hs.deep.train(cube, labels, network="mlp", epochs=200, validation=0.3).curve
    assert curve.step.iloc[-1] < 170
    assert len(curve) - 2 - curve.held_out_loss.argmin() == 4


def test_seeds_decide_and_global_state_is_left_alone(fields, capsys):
    torch.set_num_threads(2)
    state, seen = torch.get_rng_state(), []
    a, b, c = (
        hs.deep.train(fields[0], fields[2], network="mlp", epochs=2, seed=seed, progress=seed == 1)
        for seed in (0, 0, 1)
    )
    a.network.net.register_forward_hook(lambda *_: seen.append(torch.get_num_threads()))
    a.predict(as_cube(fields[0]).chunk(y=3)).compute()
    thread = threading.Thread(target=lambda: seen.append(torch.get_num_threads()))
    thread.start(), thread.join()
    assert (set(seen[:-1]), seen[-1], torch.get_num_threads()) == ({1}, 2, 2)
    torch.set_num_threads(1)
    assert torch.equal(state, torch.get_rng_state())
    assert bytes(a.network.weights) == bytes(b.network.weights) != bytes(c.network.weights)
    assert capsys.readouterr().err.count("100%") == 1


def dense_module():
    module = nn.Sequential(nn.LazyConv2d(16, 3), nn.ReLU(), nn.Conv2d(16, 4, 1))
    module.dense = True
    return module


@pytest.mark.parametrize(
    ("make", "window"),
    [
        (lambda: nn.Linear(40, 4), None),
        (lambda: nn.Sequential(nn.Flatten(), nn.LazyLinear(4)), 3),
        (dense_module, 3),
    ],
)
def test_a_users_module_is_trained_and_its_code_is_not_saved(fields, tmp_path, make, window):
    cube, truth, labels = fields
    module = make()
    model = hs.deep.train(cube, labels, network=module, window=window, epochs=60)
    assert right(model, cube, truth) > 0.85
    assert all(getattr(each, "grad", None) is None for each in module.parameters())
    hs.save(model, tmp_path / "own.zarr")
    loaded = hs.load_model(tmp_path / "own.zarr")
    with pytest.raises(hs.InputError, match="with_module"):
        loaded.predict(cube)
    for given in loaded, model:
        again = given.with_module(make()).predict_proba(cube)
        np.testing.assert_array_equal(again, model.predict_proba(cube))


def test_a_file_can_name_no_code(fields, hybrid, tmp_path):
    faults = {
        "unknown network": {"name": "os.system"},
        "unknown backbone": {"name": "backbone", "options": {"name": "local-dir:here"}},
        "do not fit": {"weights": np.frombuffer(b"\x80\x04cos\nsystem\n.", "u1")},
    }
    for index, (message, fault) in enumerate(faults.items()):
        path = tmp_path / f"{index}.zarr"
        hs.save(replace(hybrid, network=replace(hybrid.network, **fault)), path)
        with pytest.raises(hs.InputError, match=message):
            hs.load_model(path).predict(fields[0])


def test_fine_tuning_starts_from_the_model_and_takes_new_classes(fields, hybrid):
    cube, truth, labels = fields
    before = hybrid.predict_proba(cube).values
    same = hs.deep.train(cube, labels, network=hybrid, epochs=1, learning_rate=1e-6)
    assert right(same, cube, truth) > 0.9
    other, merged = cube[:, ::-1] * 1.05, np.minimum(truth, 8)[:, ::-1]
    tuned = hs.deep.train(other, merged * (labels > 0), network=hybrid, epochs=30)
    assert tuned.classes.labels.tolist() == [2, 6, 8]
    assert right(tuned, other, merged) > 0.85
    np.testing.assert_array_equal(hybrid.predict_proba(cube), before)
    with pytest.raises(hs.InputError, match="bands"):
        hs.deep.train(cube[..., :20], labels, network=hybrid)


def test_fine_tuning_leaves_out_the_bands_that_the_model_does(fields):
    cube, truth, labels = fields
    flagged = as_cube(cube).assign_coords(good=("band", np.arange(40) != 3))
    model = hs.deep.train(flagged, labels, network="mlp", epochs=10)
    assert right(hs.deep.train(cube, labels, network=model, epochs=5), cube, truth) > 0.85


def test_a_pipeline_trains_maps_and_saves(fields, tmp_path):
    cube, truth, labels = fields
    hs.save(as_cube(cube), tmp_path / "cube.zarr")
    hs.save(xr.DataArray(labels, dims=("y", "x")), tmp_path / "labels.zarr")
    (tmp_path / "net.yaml").write_text(
        """
steps:
  labels: {run: open_labels, path: labels.zarr, like: $cube}
  encoder: {run: deep.autoencoder, cube: $cube, layers: [16], epochs: 5}
  tuned: {run: deep.train, cube: $cube, labels: $labels, network: $encoder, epochs: 2}
  model: {run: deep.train, cube: $cube, labels: $labels, network: cnn2d, epochs: 30}
  small: {run: deep.quantize, model: $model, cube: $cube}
  classes: {run: $small.predict, cube: $cube}
save: [classes, model, model.curve.csv, tuned]
"""
    )
    hs.pipeline.run(tmp_path / "net.yaml", tmp_path / "cube.zarr", output=tmp_path / "out")
    assert (hs.open(tmp_path / "out/classes.zarr") == truth).mean() > 0.85
    assert right(hs.load_model(tmp_path / "out/model.zarr"), cube, truth) > 0.85


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"network": "hybird"}, "did you mean 'hybrid'"),
        ({"network": nn.Linear}, "a name, a model"),
        ({"network": nn.Linear(40, 3)}, r"gives \(2, 3\), not \(2, 4\)"),
        ({"network": nn.Linear(9, 4)}, r"fails on an input of shape \(2, 40\)"),
        ({"network": nn.Linear(40, 4), "window": 4}, "odd"),
        ({"window": 9}, "your own module"),
        ({"device": "cuda:99"}, "cannot use the device"),
        ({"epochs": 0}, "epochs"),
        ({"validation": 1}, "validation"),
        ({"network": "mlp", "learning_rate": 1e30}, "diverged"),
    ],
)
def test_bad_options_are_refused(fields, options, message):
    with pytest.raises(hs.InputError, match=message):
        hs.deep.train(fields[0], fields[2], **options)
