import json

import numpy as np
import pandas as pd
import pyproj
import pytest

import hsiscale as hs
from tests.scenes import ROTATED


def write_polygons(path, boxes):
    to_degrees = pyproj.Transformer.from_crs(32616, 4326, always_xy=True).transform

    def feature(name, top, bottom, left, right):
        corners = (left, top), (right, top), (right, bottom), (left, bottom), (left, top)
        ring = [to_degrees(*ROTATED @ corner) for corner in corners]
        geometry = {"type": "Polygon", "coordinates": [ring]}
        return {"type": "Feature", "properties": {"class": name}, "geometry": geometry}

    path.write_text(
        json.dumps({"type": "FeatureCollection", "features": [feature(*b) for b in boxes]})
    )
    return path


@pytest.fixture
def polygons(tmp_path):
    boxes = [("soy", 5, 8, 28, 34), ("soy", 50, 53, 8, 14), ("corn", 20, 23, 6, 12)]
    return write_polygons(tmp_path / "fields.geojson", [*boxes, ("corn", 40, 43, 33, 39)])


def test_the_ready_pipeline_maps_and_scores(line, polygons, tmp_path):
    hs.pipeline.run("classify", line.header, output=tmp_path, parameters={"labels": polygons})
    classes, cube = hs.open(tmp_path / "classes.zarr"), hs.open(line.header)
    assert classes.class_names == ["unlabelled", "corn", "soy"]
    np.testing.assert_array_equal(classes, hs.load_model(tmp_path / "model.zarr").predict(cube))
    np.testing.assert_array_equal(classes == 0, np.isnan(line.values[..., 0]))
    assert (classes[5:8, 28:34] == 2).all()
    assert hs.open(tmp_path / "confidence.zarr").min() >= 0.5
    summary = pd.read_csv(tmp_path / "summary.csv").iloc[0]
    assert (summary.split, summary.buffer, summary.pixels) == ("disjoint", 5, 36)
    assert hs.load_model(tmp_path / "accuracy.zarr").confusion.sum() == 36


def test_polygons_too_small_to_test_on_still_give_a_map(line, polygons, tmp_path):
    parameters = {"labels": polygons, "buffer": 50}
    with pytest.warns(hs.DataWarning, match="no pixel is left to test on"):
        hs.pipeline.run("classify", line.header, output=tmp_path, parameters=parameters)
    assert (hs.open(tmp_path / "classes.zarr")[5:8, 28:34] == 2).all()
    assert np.isnan(hs.load_model(tmp_path / "accuracy.zarr").overall)


def test_picks_return_from_a_gis_as_labels(line, polygons, tmp_path):
    cube, path = hs.open(line.header), tmp_path / "next.geojson"
    labels = hs.open_labels(polygons, like=cube)
    table = hs.classify.next_to_label(cube, labels, 4, estimator=hs.classify.Logistic([1]))
    hs.save(table, path)
    document = json.loads(path.read_text())
    for feature in document["features"]:
        feature["properties"]["class"] = "soy"
    path.write_text(json.dumps(document))
    found = np.argwhere(hs.open_labels(path, like=cube).values)
    assert found.tolist() == sorted(table[["row", "column"]].values.tolist())
