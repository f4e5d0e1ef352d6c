import html
import re
import shutil
from urllib.parse import unquote

import numpy as np
import pytest

import hsiscale as hs
from hsiscale.io.raw import RawReader
from tests.pipeline.reports import NAMES, library_with_odd_names, pictures_in
from tests.scenes import write_envi


@pytest.fixture(scope="module")
def surveyed(line, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    library = library_with_odd_names(line, folder)
    hs.pipeline.run("survey", line.header, output=folder, parameters={"endmembers": library})
    return folder


def test_shows_each_product_with_its_nodata(surveyed, line):
    pictures = pictures_in(surveyed)
    counts = {"Input": 1, "rx.zarr": 1, "ace.zarr": 4, "sam.zarr": 4, "pca.zarr": 1, "fcls.zarr": 4}
    assert {name: len(each) for name, each in pictures.items() if each} == counts
    for name in counts:
        np.testing.assert_array_equal(pictures[name][0][..., 3] == 0, np.isnan(line.values[..., 0]))
    red = line.values[..., np.abs(line.wavelength - 640).argmin()]
    expected = np.interp(red, np.nanpercentile(red, [2, 98]), [0, 255])
    np.testing.assert_allclose(pictures["Input"][0][..., 0], np.nan_to_num(expected), atol=1.01)
    brightness = [pictures[name][0][..., :3].sum(axis=2) for name in ("rx.zarr", "sam.zarr")]
    rx, sam = (hs.open(surveyed / name).values for name in ("rx.zarr", "sam.zarr"))
    assert brightness[0].argmax() == np.nanargmax(rx)
    assert brightness[1].flat[np.nanargmin(sam[..., 0])] == brightness[1].max()


def test_names_stay_text_and_nothing_is_fetched(surveyed):
    page = (surveyed / "report.html").read_text()
    assert all(name in html.unescape(page) for name in NAMES)
    assert "<script" not in page
    assert all(
        link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="([^"]*)', page)
    )


def test_one_pixel_of_a_long_line_is_seen_without_another_reading(tmp_path, monkeypatch):
    values = np.random.default_rng(0).normal(1000, 20, (40_000, 40, 4)).astype("i2")
    values[31_007, 13] = 1300, 700, 1300, 700
    header, rows, read = write_envi(tmp_path / "long.img", values), [], RawReader.read
    (tmp_path / "rx.yaml").write_text("steps: {rx: {run: detect.rx, cube: $cube}}\nsave: [rx]")
    monkeypatch.setattr(
        RawReader, "read", lambda *args: rows.append(len(block := read(*args))) or block
    )
    hs.pipeline.run(tmp_path / "rx.yaml", header, output=tmp_path)
    assert sum(rows) < 2.01 * len(values)
    strips = pictures_in(tmp_path)["rx.zarr"]
    assert max(strips[0].shape) < 600 < sum(strip.shape[1] for strip in strips)
    whole = np.concatenate(strips)[..., :3].sum(axis=2)
    step = round(len(values) / len(whole))
    bright = np.argwhere(whole > 0.8 * whole.max())
    assert len(bright) == 9
    assert bright[4].tolist() == [31_007 // step, 13 // step]


def test_detections_with_their_spectra_and_the_roc(line, tmp_path):
    np.save(
        tmp_path / "truth.npy", line.values[..., 30] > np.nanpercentile(line.values[..., 30], 99)
    )
    (tmp_path / "find.yaml").write_text(
        """
steps:
  truth: {run: open, path: truth.npy}
  rx: {run: detect.rx, cube: $cube}
  curve: {run: evaluate.roc, scores: $rx, truth: $truth}
  found: {run: detect.objects, scores: $rx, threshold: 300}
  area: {run: evaluate.auc, scores: $rx, truth: $truth}
  level: {run: detect.threshold, scores: $rx}
save: [area, level.csv, curve, found.csv, found.gpkg]
"""
    )
    hs.pipeline.run(tmp_path / "find.yaml", line.header, output=tmp_path)
    page, rx = (tmp_path / "report.html").read_text(), hs.detect.rx(hs.open(line.header))
    assert (
        f"area under the curve {hs.evaluate.auc(rx, hs.open(tmp_path / 'truth.npy')):.4f}" in page
    )
    assert "1: row {}, column {}".format(*divmod(np.nanargmax(rx), 50)) in page
    assert page.count('<table class="numbers">') == 3
    level = np.loadtxt(tmp_path / "level.csv", skiprows=1)
    assert level == pytest.approx(float(hs.detect.threshold(rx)))


def test_scores_that_several_steps_take_are_computed_once(line, tmp_path, monkeypatch):
    rows, read = [], RawReader.read
    monkeypatch.setattr(
        RawReader, "read", lambda *args: rows.append(len(block := read(*args))) or block
    )
    parameters = {"library": line.library_csv, "target": "class_16", "false_alarm_rate": 1e-9}
    record = hs.pipeline.run("targets", line.header, output=tmp_path, parameters=parameters)
    assert sum(rows) == 4 * 60  # the probe, the statistics, ACE, and the other products
    assert record["products"]["ace.zarr"]["pixels"]["nodata"] == 120


def test_someone_elses_report_is_not_replaced(line, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    for sources, run in ((line.header, hs.pipeline.run), ([line.header], hs.pipeline.campaign)):
        with pytest.raises(FileExistsError):
            run("anomalies", sources, output=tmp_path)
    assert (tmp_path / "report.html").read_text() == "mine"


def test_a_campaign_has_an_index(line, tmp_path):
    good = tmp_path / "a #1 <b>.hdr"
    for suffix in (".hdr", ".img"):
        shutil.copy(line.header.with_suffix(suffix), good.with_suffix(suffix))
    (broken := tmp_path / "broken.hdr").write_text("ENVI")
    parameters = {"endmembers": line.library_csv}
    hs.pipeline.campaign(
        "survey", [good, broken], output=tmp_path / "out", parameters=parameters, mosaic=["rx"]
    )
    page = (tmp_path / "out/report.html").read_text()
    assert "1 of 2 lines finished" in page
    assert "<b>" not in page
    links = re.findall(r'<a href="([^"#]*)"', page)
    assert len(links) == 2
    assert all(
        "rx.zarr" in pictures_in((tmp_path / "out" / unquote(link)).parent) for link in links
    )


@pytest.mark.manual
@pytest.mark.parametrize("width", [1280, 375])
def test_in_a_browser(surveyed, width):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page, events = browser.new_page(viewport={"width": width, "height": 800}), []
        for event in ("request", "dialog", "console", "pageerror"):
            page.on(event, lambda happened: events.append(getattr(happened, "url", happened)))
        page.goto(address := (surveyed / "report.html").as_uri())
        assert [each for each in events if not str(each).startswith("data:")] == [address]
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert (
            page.evaluate("[...document.images].filter(i => i.naturalWidth && i.width > 99).length")
            == 15
        )
        assert set(NAMES) <= set(page.locator("figcaption").all_inner_texts())
        browser.close()
