"""Spatial features. Each is a lazy cube, with names or wavelengths for its bands."""

from hsiscale.features.local import local_means, local_variances
from hsiscale.features.segments import superpixel_means, superpixels
from hsiscale.features.smoothing import bilateral, gaussian, guided, total_variation
from hsiscale.features.stacking import stack

__all__ = [
    "bilateral",
    "gaussian",
    "guided",
    "local_means",
    "local_variances",
    "stack",
    "superpixel_means",
    "superpixels",
    "total_variation",
]
