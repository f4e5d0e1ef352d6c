import numpy as np
import pytest
import torch
from torch import nn

import hsiscale as hs
from hsiscale.deep.nets.building import NAMED
from hsiscale.deep.nets.convolutional import Volumes
from hsiscale.deep.nets.graph import Graph
from hsiscale.deep.nets.int8 import Int8
from tests.deep import formulas

CONVOLUTIONAL = ["cnn2d", "cnn3d", "hybrid", "dense", "unet"]


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("name", NAMED)
def test_every_network_learns_and_is_saved(name, fields, hybrid, tmp_path):
    cube, truth, labels = fields
    model = hybrid if name == "hybrid" else hs.deep.train(cube, labels, network=name, epochs=30)
    probabilities = model.predict_proba(cube).values
    assert hs.evaluate.accuracy(model.predict(cube), truth, training=labels).overall > 0.85
    np.testing.assert_allclose(probabilities.sum(axis=2), 1, rtol=1e-5)
    hs.save(model, tmp_path / "model.zarr")
    loaded = hs.load_model(tmp_path / "model.zarr")
    np.testing.assert_array_equal(loaded.predict_proba(cube), probabilities)


@pytest.mark.parametrize("name", NAMED)
@pytest.mark.parametrize("channels", [1, 7, 45])
def test_every_network_takes_any_number_of_bands(name, channels):
    net = NAMED[name](channels, 3).eval()
    image = np.random.default_rng(0).normal(size=(net.window + 1, net.window + 2, channels))
    assert net.on_image(image.astype("f4")).shape == (2, 3, 3)


@pytest.mark.parametrize("name", CONVOLUTIONAL)
def test_one_run_over_an_image_is_that_of_each_patch(name):
    net = NAMED[name](30, 4).double().eval()
    size = net.window
    image = torch.randn(1, 30, size + 2, size + 3, dtype=torch.float64, requires_grad=True)
    patches = [image[..., y : y + size, x : x + size] for y in range(3) for x in range(4)]
    dense, each = net(image)[0].flatten(1), net(torch.cat(patches))[..., 0, 0].T
    torch.testing.assert_close(dense, each, rtol=0, atol=1e-12)
    # So is the gradient, which lets one run stand for all of the patches in training.
    first = next(net.parameters())
    torch.testing.assert_close(
        *(torch.autograd.grad(s.square().sum(), first) for s in (dense, each))
    )


def test_a_map_is_that_of_each_patch_across_tiles_and_nodata(fields, hybrid):
    cube = np.tile(fields[0], (8, 1, 1))  # two tiles of 120 rows
    cube[115:119, 10:20] = np.nan
    mean, axes = hybrid.scaling.statistics.mean, hybrid.scaling.components
    image = torch.tensor(formulas.padded((cube - mean) @ axes.T, 12), dtype=torch.float32)
    places = [(0, 0), (119, 15), (120, 15), (121, 35), (239, 3)]
    patches = torch.stack([image[y : y + 25, x : x + 25].permute(2, 0, 1) for y, x in places])
    expected = hybrid.network.net(patches).softmax(dim=1).detach()[..., 0, 0]
    found = hybrid.predict_proba(cube)
    np.testing.assert_allclose([found.values[place] for place in places], expected, atol=1e-4)
    assert np.isnan(found[115:119, 10:20]).all()
    assert found.attrs["reach"] == 12


@pytest.mark.parametrize("rows", [7, 8, 11])
def test_a_lone_volume_is_convolved_as_one_of_many(rows):
    volumes, images = Volumes(30), torch.randn(2, 30, rows, 9)
    torch.testing.assert_close(volumes(images[:1]), volumes(images)[:1], rtol=1e-4, atol=1e-4)


def test_graph_convolutions_follow_their_formula():
    net, rng = Graph(5, 3).eval(), np.random.default_rng(0)
    segments = np.array([[1, 1, 2, 2], [1, 3, 3, 2], [0, 0, 4, 4]])
    image = rng.normal(size=(3, 4, 5)) * (segments > 0)[..., None]
    w = {key: value.double().numpy() for key, value in net.state_dict().items()}

    def linear(name, x):
        return x @ w[f"{name}.weight"].T + w[f"{name}.bias"]

    links = np.eye(5)
    for a, b in (1, 2), (1, 3), (2, 3), (2, 4), (3, 4):
        links[a, b] = links[b, a] = 1
    links /= np.sqrt(np.outer(links.sum(0), links.sum(0)))
    nodes = np.array([image[segments == k].mean(axis=0) for k in range(5)])
    for depth in 0, 1:
        nodes = linear(f"layers.{depth}", np.c_[nodes, links @ nodes]).clip(min=0)
    expected = linear("head.0", nodes)[segments]
    expected += linear("head.1", linear("pixels", image).clip(min=0))
    found = net.scores(torch.tensor(np.dstack([image, segments])[None], dtype=torch.float32))
    np.testing.assert_allclose(found[0].detach(), expected, atol=1e-5)


def test_a_graph_spans_fixed_tiles_whatever_the_chunks(fields):
    cube, truth, labels = (np.tile(each, (3, 3, 1)[: each.ndim]) for each in fields)
    model = hs.deep.train(cube, labels, network="graph", epochs=15)
    whole, chunked = (model.predict(hs.engine.as_cube(cube).chunk(y=n)) for n in (90, 7))
    assert (whole.values == chunked.values).mean() > 0.999
    assert (whole.values == truth).mean() > 0.9
    assert whole.attrs["reach"] == 79


@pytest.mark.parametrize(
    ("layer", "shape"),
    [
        (nn.Linear(120, 7), (2, 3, 120)),
        (nn.Conv1d(20, 7, 5, 2, 2), (3, 20, 9)),
        (nn.Conv2d(16, 7, 3, dilation=2, bias=False), (1, 16, 9, 8)),
        (nn.Conv3d(8, 7, 3, (2, 1, 1)), (2, 8, 7, 5, 4)),
    ],
)
def test_8_bit_layers_are_the_layers_on_rounded_numbers(layer, shape):
    whole = torch.randint(-85, 171, shape)
    values, small = (whole + 0.8 * torch.rand(shape) - 0.4) * 3 / 255, Int8(layer, -1, 2)
    units = layer.weight.detach().flatten(1).abs().amax(dim=1) / 64
    units = units.view(-1, *[1] * (layer.weight.ndim - 1))
    layer.weight.data = (layer.weight.detach() / units).round() * units
    torch.testing.assert_close(small(values), layer(whole * 3 / 255), rtol=0, atol=1e-5)


def test_an_8_bit_model_is_smaller_and_maps_alike(fields, hybrid, tmp_path):
    cube = fields[0]
    small = hs.deep.quantize(hybrid, cube[:8, ::2])
    assert small.network.weights.size < 0.35 * hybrid.network.weights.size
    assert (small.predict(cube) == hybrid.predict(cube)).mean() > 0.98
    hs.save(small, tmp_path / "small.zarr")
    loaded = hs.load_model(tmp_path / "small.zarr")
    np.testing.assert_array_equal(loaded.predict_proba(cube), small.predict_proba(cube))
    with pytest.raises(hs.InputError, match="only once"):
        hs.deep.quantize(small, cube)
    with pytest.raises(hs.InputError, match="8-bit"):
        hs.deep.train(cube, fields[2], network=small)
