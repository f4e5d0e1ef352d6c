"""Where one attempt at a run writes, with a journal of each block that it finishes."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import xarray as xr

from hsiscale import io
from hsiscale.engine.identity import identity
from hsiscale.engine.overviews import View
from hsiscale.io.files import Location
from hsiscale.io.journal import Journal
from hsiscale.io.saving import Savable, build
from hsiscale.io.staging import Stage


@dataclass(frozen=True)
class Workspace:
    stage: Stage
    targets: Mapping[Location, list[Location]]  # the products still wanted, and their files
    pixels: dict[Location, Counter[str]] = field(default_factory=dict)  # for each image written

    def keep(self, path: Location, image: xr.DataArray) -> xr.DataArray:
        """Compute a product now, for steps that would each compute it again."""
        scratch, store = Stage(self.stage.folder / "kept"), path.with_name(f"{path.name}.zarr")
        counts, _ = build({store: image}, {store: [store]}, scratch, journal=self._journal(store))
        self.pixels[path] = counts[store]
        return io.open(scratch.place_of(store))

    def save(
        self, products: Mapping[Location, Savable], views: Sequence[tuple[xr.DataArray, View]]
    ) -> list[np.ndarray]:
        """Write the products on the stage, and return the cells of each view."""
        wanted, journal = (
            {path: products[path] for path in self.targets},
            self._journal(*self.targets),
        )
        counts, cells = build(wanted, self.targets, self.stage, journal=journal, views=views)
        self.pixels.update(counts | self.pixels)
        return cells

    def _journal(self, *paths: Location) -> Journal:
        return Journal(self.stage.folder / "blocks" / identity([path.name for path in paths]))
