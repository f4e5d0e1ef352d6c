"""How each kind of image is shown. Reports and plots share it, and it needs no matplotlib."""

from hsiscale.pictures.layout import folded, strips
from hsiscale.pictures.painting import Picture, Scale
from hsiscale.pictures.styles import TRUE_COLOUR, Sketch, in_colour, sketch_of

__all__ = [
    "TRUE_COLOUR",
    "Picture",
    "Scale",
    "Sketch",
    "folded",
    "in_colour",
    "sketch_of",
    "strips",
]
