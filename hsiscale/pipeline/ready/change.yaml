description: What changed since an earlier date, as a score, a map, its kinds and polygons.

parameters:
  before:
    help: The earlier cube. The products lie on its pixels.
  n_kinds:
    help: How many kinds of change to tell apart; chosen from the changes by default.
    default: null
  min_pixels:
    help: The smallest area to list.
    default: 4

steps:
  earlier:
    run: open
    path: $before
  change:
    run: change.auto
    before: $earlier
    after: $cube
  kinds:
    run: change.kinds
    before: $earlier
    after: $cube
    changed: $change.changed
    n_kinds: $n_kinds
  areas:
    run: change.polygons
    labels: $kinds
    min_pixels: $min_pixels

save: [change.score, change.changed, kinds, areas.gpkg]
