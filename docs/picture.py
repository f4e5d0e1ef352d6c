"""Draws the README's picture from the demo's data."""

from pathlib import Path

import matplotlib.pyplot as plt

import hsiscale as hs

cube, labels = hs.demo.indian_pines()
later = hs.simulate.second_date(cube, shift=(0.5, -1)).cube
training = hs.evaluate.split(labels, method="random").train
maps = {
    "cube": cube,
    "detect.anomalies": hs.detect.anomalies(cube),
    "unmix.auto": hs.unmix.auto(cube, n=4).abundances.isel(material=1),
    "classify.auto": hs.classify.auto(cube, training).predict(cube),
    "change.auto": hs.change.auto(cube, later).score,
}
figure, panels = plt.subplots(1, len(maps), figsize=(11, 2.45), layout="constrained")
for panel, (title, data) in zip(panels, maps.items(), strict=True):
    panel.imshow(hs.plot.image(data).images[0].get_array(), interpolation="nearest")
    panel.set_title(title, family="monospace")
    panel.set_axis_off()
figure.savefig(Path(__file__).with_name("demo.jpg"), dpi=120, pil_kwargs={"quality": 88})
