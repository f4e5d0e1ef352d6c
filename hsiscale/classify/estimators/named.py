"""The classifiers that can be asked for by name."""

from collections.abc import Callable
from typing import Any

from sklearn import base, ensemble

from hsiscale.classify.estimators import machines, ridge, sparse, statistical
from hsiscale.cube.options import check_choice
from hsiscale.errors import InputError

NAMED: dict[str, Callable[[], Any]] = {
    "svm": machines.SVM,
    "forest": lambda: ensemble.RandomForestClassifier(200),
    "neighbours": statistical.NearestNeighbours,
    "gaussian": statistical.GaussianML,
    "logistic": statistical.Logistic,
    "composite": machines.CompositeKernel,
    "mkl": machines.MultipleKernel,
    "boosted_mkl": machines.BoostedMultipleKernel,
    "elm": ridge.ELM,
    "kernel_elm": ridge.KernelELM,
    "kernel_cem": ridge.KernelCEM,
    "kernel_lcmv": ridge.KernelLCMV,
    "sparse": sparse.SparseRepresentation,
    "kernel_sparse": sparse.KernelSparseRepresentation,
}


def as_estimator(estimator: Any, seed: int) -> Any:
    """An unfitted copy, seeded where it was not."""
    is_named = isinstance(estimator, str)
    if is_named:
        check_choice("estimator", estimator, NAMED)
        estimator = NAMED[estimator]()
    if not isinstance(estimator, base.BaseEstimator) or not base.is_classifier(estimator):
        raise InputError(
            f"the estimator is a scikit-learn classifier or the name of one, not {estimator!r:.60}."
        )
    estimator = base.clone(estimator)
    unset = [key for key, value in estimator.get_params().items() if value is None or is_named]
    return estimator.set_params(**{key: seed for key in unset if key.endswith("random_state")})
