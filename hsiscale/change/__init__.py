"""Change detection between dates."""

from hsiscale.change.alteration import irmad, mad, normalise
from hsiscale.change.anomalous import (
    chronochrome,
    covariance_equalisation,
    elliptical,
    hyperbolic,
    residual,
)
from hsiscale.change.pairing import Pair, pair
from hsiscale.change.recommended import Change, auto
