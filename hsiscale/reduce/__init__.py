"""Dimension reduction. Each method fits a model, whose `transform` gives a cube of components."""

from hsiscale.reduce.independent import ica
from hsiscale.reduce.principal import mnf, pca, random_projection, sparse_pca
from hsiscale.reduce.projection import Projection
from hsiscale.reduce.projection import project as project

__all__ = ["Projection", "ica", "mnf", "pca", "random_projection", "sparse_pca"]
