"""The products and moments that stand in for plain float64 arithmetic."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import hsiscale as hs
from hsiscale import stats
from hsiscale.engine import as_cube
from hsiscale.kernels.linear import exact_product, triangular_product
from tests import reference


@given(st.integers(0, 9), st.integers(1, 40), st.integers(1, 30))
def test_products(count, bands, columns):
    rng = np.random.default_rng(count)
    pixels, weights = rng.random((count, bands), "f4"), rng.random((bands, columns))
    np.testing.assert_allclose(exact_product(pixels, weights), pixels @ weights, rtol=1e-13)
    upper = np.triu(rng.random((bands, bands), "f4"))
    np.testing.assert_allclose(triangular_product(pixels, upper), pixels @ upper, rtol=1e-5)


@pytest.fixture
def as_if_large(monkeypatch):
    monkeypatch.setattr(stats, "_MANY_PIXELS", 0)


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
@pytest.mark.usefixtures("as_if_large")
def test_float32_moments_keep_rx_right_beside_a_fire(pines, scale):
    values = pines[0][:80].astype("f4") * np.float32(scale)
    values[3, 5, 150:] *= 1000  # in a row that the probe does not see
    assert stats.moments_for(as_cube(values)) != stats.MomentsOfPixels()
    np.testing.assert_allclose(hs.statistics(values).mean, values.mean((0, 1), "f8"), rtol=1e-7)
    np.testing.assert_allclose(
        hs.detect.rx(values), reference.on_image(reference.rx, values), rtol=2e-4
    )


@pytest.mark.parametrize("weights", [(1, 0), (0.3, 0.7)])
@pytest.mark.usefixtures("as_if_large")
def test_dependent_bands_get_float64(pines, weights):
    values = pines[0][:80].astype("f4")
    values[..., 50] = values[..., [49, 51]] @ weights
    assert stats.moments_for(as_cube(values)) == stats.MomentsOfPixels()


@pytest.mark.usefixtures("as_if_large")
def test_many_bands_are_not_taken_for_dependent_ones(pines):
    values = ndimage.zoom(pines[0][:60, :80].astype("f4"), (1, 1, 2.2), order=1)
    values += 10 * np.random.default_rng(0).standard_normal(values.shape, "f4")
    assert stats.moments_for(as_cube(values)) != stats.MomentsOfPixels()
    np.testing.assert_allclose(
        hs.detect.rx(values), reference.on_image(reference.rx, values), rtol=2e-4
    )
