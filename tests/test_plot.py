import io

import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray as xr
from PIL import Image

import hsiscale as hs
from hsiscale.cli import main
from hsiscale.cube.bands import Bands
from hsiscale.cube.labels import class_attrs
from hsiscale.io.source import Source
from hsiscale.kernels.decode import Encoding
from tests.pipeline.reports import NAMES, library_with_odd_names
from tests.scenes import ROTATED, CountingReader


@pytest.fixture(autouse=True)
def figures():
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.fixture
def cube(line):
    return hs.open(line.header)


def drawn(ax):
    return np.asarray(ax.images[0].get_array())


def test_false_colour_takes_the_nearest_good_bands_and_lies_on_the_map(cube, line):
    nearest = np.abs(line.wavelength - 850).argsort()
    cube["good"] = ("band", np.arange(200) != nearest[0])
    ax = hs.plot.rgb(cube[10:], wavelengths=(850, 650, 550))
    red = line.values[10:, :, nearest[1]]
    expected = np.interp(red, np.nanpercentile(red, [2, 98]), [0, 255])
    np.testing.assert_allclose(drawn(ax)[..., 0], np.nan_to_num(expected), atol=1.01)
    on_map = (ax.images[0].get_transform() - ax.transData).transform([(7, 3)])
    np.testing.assert_allclose(on_map[0], ROTATED @ (7, 13))
    with pytest.raises(hs.InputError, match="none near"):
        hs.plot.rgb(cube, wavelengths=(9000, 650, 550))


def test_reads_only_the_rows_that_it_shows():
    row = np.random.default_rng(0).integers(1, 999, (1, 900, 5), "i2")
    reader = CountingReader(np.broadcast_to(row, (40_000, 900, 5)))
    cube = Source(reader, Encoding(), Bands.parse(5, wavelength=[450, 550, 650, 750, 850])).lazy()
    height, width, _ = drawn(hs.plot.rgb(cube)).shape
    assert 1 < width / height < 2
    assert len(reader.rows) < 4100
    reader.rows.clear()
    ax = hs.plot.spectra(cube, at=[(30_000, 7)])
    assert reader.rows == [30_000]
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), row[0, 7])


def test_classes_keep_their_colours_and_names():
    attrs = class_attrs(
        ["none", *NAMES], [(0, 0, 0), (255, 0, 0), (0, 0, 255), (9, 9, 9), (1, 2, 3)]
    )
    ax = hs.plot.classes(xr.DataArray([[0, 1], [3, 4]], dims=("y", "x"), attrs=attrs))
    assert drawn(ax).reshape(4, 4).tolist() == [
        [0] * 4,
        [255, 0, 0, 255],
        [9, 9, 9, 255],
        [1, 2, 3, 255],
    ]
    assert len(ax.get_legend().get_texts()) == 3
    ax.figure.savefig(io.BytesIO())  # "$a^$" is no formula


def test_a_grid_of_abundances(cube, line, tmp_path):
    library = hs.open_library(library_with_odd_names(line, tmp_path))
    abundances = hs.unmix.fcls(cube, library)
    axes = hs.plot.abundances(abundances)
    assert [ax.get_title().replace("\\", "") for ax in axes] == NAMES
    expected = plt.get_cmap("viridis")(abundances.values[20:, 10:, 1], bytes=True)
    np.testing.assert_allclose(drawn(axes[1])[20:, 10:].astype(int), expected, atol=20)
    with pytest.raises(hs.InputError, match="select one"):
        hs.plot.scores(abundances, ax=axes[0])


def test_spectra_break_at_bad_bands_and_at_gaps(line):
    library = hs.open_library(line.library_csv)
    library["good"] = ("band", np.arange(200) != 10)
    x, y = hs.plot.spectra(library).lines[0].get_data()
    assert (np.diff(x) >= 0).all()
    assert sorted(y[~np.isnan(y)]) == pytest.approx(sorted(np.delete(line.spectra[0], 10)))
    assert np.isnan(y).sum() == 3  # the band, and the two water absorptions that the scene lacks


def test_scree_and_roc(cube):
    model = hs.reduce.pca(cube, n_components=5)
    np.testing.assert_array_equal(hs.plot.scree(model).lines[0].get_ydata(), model.variance)
    curve = hs.evaluate.roc(np.array([[1.0, 2, 3, 4]]), np.array([[0, 1, 0, 1]]))
    ax = hs.plot.roc(curve, label="rx", ax=hs.plot.roc(curve))
    assert ax.get_legend().get_texts()[1].get_text() == "rx: area under the curve 0.7500"


@pytest.mark.parametrize("value", [np.nan, 0, 5])
def test_an_image_without_contrast(value):
    assert (
        len(np.unique(drawn(hs.plot.scores(np.full((4, 5), value, "f4"))).reshape(-1, 4), axis=0))
        == 1
    )


def test_quicklook(line, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["quicklook", str(line.header)]) == 0
    assert Image.open("line.png").width > 500
    assert main(["quicklook", str(line.library_csv), "line.png"]) == 1
    assert "exists already" in capsys.readouterr().err


def test_a_confusion_matrix_in_a_plot_and_in_a_notebook():
    attrs = class_attrs(["none", *NAMES[:3]])
    mapped, truth = (
        xr.DataArray([row], dims=("y", "x"), attrs=attrs) for row in ([1, 2, 2, 3], [1, 1, 2, 3])
    )
    accuracy = hs.evaluate.accuracy(mapped, truth)
    ax = hs.plot.confusion(accuracy)
    np.testing.assert_array_equal(drawn(ax), [[0.5, 0.5, 0], [0, 1, 0], [0, 0, 1]])
    ax.figure.savefig(io.BytesIO())
    shown = accuracy._repr_html_()
    assert "0.750" in shown
    assert "&lt;script&gt;" in shown
    assert "<script>" not in shown
