"""Fitted scikit-learn estimators as bytes, in skops's format, which loads only trusted types."""

import pkgutil
from collections.abc import Sequence
from typing import Any
from zipfile import BadZipFile

import numpy as np

from hsiscale.errors import InputError

# Besides the estimators that skops trusts: the classes that classifiers keep inside them.
_PACKAGES = (
    "hsiscale.classify.estimators.",
    *("sklearn._loss.", "sklearn.calibration.", "sklearn.ensemble.", "sklearn.tree."),
    *("sklearn.gaussian_process.", "sklearn.linear_model.", "sklearn.metrics."),
    *("sklearn.model_selection.", "sklearn.neighbors.", "sklearn.neural_network."),
)
_OTHERS = {
    "numpy.dtype",
    "sklearn.feature_selection._univariate_selection.f_classif",
    "sklearn.metrics._classification.accuracy_score",
    "sklearn.metrics._classification.balanced_accuracy_score",
    "sklearn.metrics._classification.f1_score",
    "sklearn.utils._bunch.Bunch",
}


def to_array(estimator: Any) -> np.ndarray:
    import skops.io  # slow to import

    try:
        return np.frombuffer(skops.io.dumps(estimator), np.uint8)
    except (TypeError, ValueError) as error:
        raise InputError(f"its estimator cannot be saved without pickle ({error}).") from None


def from_array(stored: np.ndarray, trusted: Sequence[type]) -> Any:
    import skops.io

    data, given = stored.tobytes(), {f"{kind.__module__}.{kind.__name__}" for kind in trusted}
    try:
        unknown = skops.io.get_untrusted_types(data=data)
    except BadZipFile:
        raise InputError("its estimator is damaged.") from None
    if refused := [name for name in unknown if name not in given and not _is_known(name)]:
        raise InputError(
            f"its estimator holds {', '.join(refused):.300}, which loading could run; if you know "
            "the file, pass those classes or functions as trusted=."
        )
    return skops.io.loads(data, trusted=unknown)


def _is_known(name: str) -> bool:
    """A class that is defined in one of the packages, not merely imported by it."""
    if not name.startswith(_PACKAGES) or name in _OTHERS:
        return name in _OTHERS
    try:
        found = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError):
        return False
    return isinstance(found, type) and f"{found.__module__}.{found.__name__}" == name
