description: A class map from a few polygons, with its confidence and an accuracy on ground held apart.

parameters:
  labels:
    help: The known classes, as polygons, points or a raster.
  field:
    help: The attribute that holds the class, where it is not obvious.
    default: null
  split:
    help: How labels are held out for the accuracy; disjoint, or random, which flatters the map.
    default: disjoint
  buffer:
    help: The gap in pixels between training and test labels; 5 if the split is disjoint.
    default: null

steps:
  known:
    run: open_labels
    path: $labels
    like: $cube
    field: $field

  # The accuracy is that of a model which has seen half of the labels.
  halves:
    run: evaluate.split
    labels: $known
    method: $split
    buffer: $buffer
  trial:
    run: classify.auto
    cube: $cube
    labels: $halves.train
  trial_map:
    run: $trial.predict
    cube: $cube
  accuracy:
    run: evaluate.accuracy
    classes: $trial_map
    truth: $halves

  # The map is made with all of them.
  model:
    run: classify.auto
    cube: $cube
    labels: $known
  classes:
    run: $model.predict
    cube: $cube
  confidence:
    run: $model.confidence
    cube: $cube

save: [classes, confidence, model, accuracy, accuracy.summary.csv, accuracy.by_class.csv]
