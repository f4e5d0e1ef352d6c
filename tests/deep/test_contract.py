"""The rules of tests/contract, for a network on pixels and one on windows."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import hsiscale as hs
from hsiscale.engine import as_cube
from tests.contract import test_rules as rules
from tests.contract.cases.classify import first_class, labels_for
from tests.contract.method import Method
from tests.deep import formulas

cube, library, client = rules.cube, rules.library, rules.client
globals().update(
    (name, test)
    for name, test in vars(rules).items()
    if name.startswith("test_") and "method" in test.__code__.co_varnames[:1]
)


def trained(cube, _, **options):
    return hs.deep.train(cube, labels_for(cube), epochs=3, validation=0, **options)


def case(formula, uses_neighbours, **options):
    call = partial(trained, network=formula.__name__, **options)
    return Method(
        call,
        lambda values, _: formula(call(values, None), values)[..., 0],
        first_class,
        atol=2e-5,
        uses_neighbours=uses_neighbours,
        exempt={
            "test_reads_only_its_passes_and_a_probe": "it also reads the blocks with labels",
        },
    )


METHODS = {"mlp": case(formulas.mlp, False), "cnn2d": case(formulas.cnn2d, True, n_components=8)}


def pytest_generate_tests(metafunc):
    if "method" in metafunc.fixturenames:
        wanted = getattr(metafunc.function, "wanted", bool)
        metafunc.parametrize("method", [k for k, v in METHODS.items() if wanted(v)], indirect=True)


@pytest.fixture
def method(request):
    if reason := METHODS[request.param].exempt.get(request.function.__name__):
        pytest.skip(reason)
    return METHODS[request.param]


def test_reads_one_pass_and_then_only_blocks_with_labels(method, line):
    reader = rules.CountingReader(np.tile(line.values, (20, 1, 1)))
    product = method(rules.Source(reader).lazy(chunks=100), None)
    assert product.chunks
    assert 1200 + 100 < len(reader.rows) < 1200 + 200 + 120


def test_memory_does_not_grow_with_length(method, line, tmp_path):
    """Of mapping. Training holds a sample, which such short cubes would not yet fill."""
    model = method.call(line.values, None)
    mapping = replace(method, call=lambda *_: model, costly=True)
    rules.test_memory_does_not_grow_with_length(mapping, line, tmp_path)


def test_training_is_the_same_to_the_bit_on_any_chunks(method, line):
    weights = [
        method.call(as_cube(line.values).chunk(chunks), None).network.weights
        for chunks in ({"y": 7}, {"y": -1, "x": 11})
    ]
    np.testing.assert_array_equal(*weights)
