from . import (
    bands,
    change,
    classify,
    detect,
    endmembers,
    evaluate,
    features,
    match,
    pipeline,
    plot,
    reduce,
    simulate,
    spectra,
    unmix,
)
from .errors import DataWarning, InputError
from .io import load_model, mosaic, open, open_labels, open_library, orthorectify, save
from .stats import Statistics, statistics

__version__: str
__all__ = [
    "DataWarning",
    "InputError",
    "Statistics",
    "bands",
    "change",
    "classify",
    "detect",
    "endmembers",
    "evaluate",
    "features",
    "load_model",
    "match",
    "mosaic",
    "open",
    "open_labels",
    "open_library",
    "orthorectify",
    "pipeline",
    "plot",
    "reduce",
    "save",
    "simulate",
    "spectra",
    "statistics",
    "unmix",
]
