"""Change detection between dates."""

from hsiscale.change.alteration import irmad, mad, normalise
from hsiscale.change.anomalous import (
    chronochrome,
    covariance_equalisation,
    elliptical,
    hyperbolic,
    residual,
)
from hsiscale.change.clustering import kinds
from hsiscale.change.components import Factors, factorise, ica, projection_pursuit, sparse_pca
from hsiscale.change.light import LikelihoodRatio, physical
from hsiscale.change.outlines import polygons
from hsiscale.change.pairing import Pair, pair
from hsiscale.change.products import abundance_difference, transitions
from hsiscale.change.recommended import Change, auto
from hsiscale.change.targets import targeted
from hsiscale.change.vectors import ChangeVectors, change_vectors, difference, spectral_angle

__all__ = [
    "Change",
    "ChangeVectors",
    "Factors",
    "LikelihoodRatio",
    "Pair",
    "abundance_difference",
    "auto",
    "change_vectors",
    "chronochrome",
    "covariance_equalisation",
    "difference",
    "elliptical",
    "factorise",
    "hyperbolic",
    "ica",
    "irmad",
    "kinds",
    "mad",
    "normalise",
    "pair",
    "physical",
    "polygons",
    "projection_pursuit",
    "residual",
    "sparse_pca",
    "spectral_angle",
    "targeted",
    "transitions",
]
