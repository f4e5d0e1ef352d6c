"""Dimension reduction. Each method fits a model, whose `transform` gives a cube of components."""

from hsiscale.reduce.discriminant import dnp, lda, nwfe
from hsiscale.reduce.independent import ica
from hsiscale.reduce.landmarks import KernelProjection
from hsiscale.reduce.manifold import diffusion_map, isomap, kernel_pca, lpp
from hsiscale.reduce.principal import mnf, pca, random_projection, sparse_pca
from hsiscale.reduce.projection import Projection

__all__ = [
    "KernelProjection",
    "Projection",
    "diffusion_map",
    "dnp",
    "ica",
    "isomap",
    "kernel_pca",
    "lda",
    "lpp",
    "mnf",
    "nwfe",
    "pca",
    "random_projection",
    "sparse_pca",
]
