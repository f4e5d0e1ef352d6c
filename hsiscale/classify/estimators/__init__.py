"""hsiscale's own classifiers, as ordinary scikit-learn estimators."""
