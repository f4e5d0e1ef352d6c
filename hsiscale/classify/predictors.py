"""Fitted scikit-learn classifiers made fast, with the same answers."""

import uuid
from typing import Any

import numpy as np
from scipy.special import softmax

from hsiscale.kernels import support_vectors
from hsiscale.kernels.trees import Forest

MARGIN_LOG_ODDS = 3  # without calibration, a pixel on the margin is taken to be 95% sure
_KERNELS = ("rbf", "linear", "poly", "sigmoid")


class Predictor:
    """Any classifier. `evidence` is the work that its classes and its probabilities share."""

    def __init__(self, estimator: Any, transforms: list[Any]) -> None:
        self.estimator, self.transforms = estimator, transforms
        self.count = len(estimator.classes_)
        self.token = uuid.uuid4().hex  # hashing a forest for every operation would be slow

    def __dask_tokenize__(self) -> str:
        return self.token

    def evidence(self, pixels: np.ndarray) -> np.ndarray:
        for transform in self.transforms:
            pixels = transform.transform(pixels)
        return pixels

    def winners(self, evidence: np.ndarray) -> np.ndarray:
        """Positions in `classes_`."""
        return np.searchsorted(self.estimator.classes_, self.estimator.predict(evidence).ravel())

    def probabilities(self, evidence: np.ndarray) -> np.ndarray:
        if hasattr(self.estimator, "predict_proba"):
            return self.estimator.predict_proba(evidence)
        if not hasattr(self.estimator, "decision_function"):
            return np.eye(self.count)[self.winners(evidence)]
        scores = self.estimator.decision_function(evidence)
        return softmax(scores if scores.ndim == 2 else np.c_[0 * scores, scores], axis=1)


class _MostProbable(Predictor):
    def evidence(self, pixels: np.ndarray) -> np.ndarray:
        return self.estimator.predict_proba(super().evidence(pixels))

    def winners(self, evidence: np.ndarray) -> np.ndarray:
        return evidence.argmax(axis=1)

    def probabilities(self, evidence: np.ndarray) -> np.ndarray:
        return evidence


class _Trees(_MostProbable):
    def __init__(self, estimator: Any, transforms: list[Any]) -> None:
        super().__init__(estimator, transforms)
        trees = [each.tree_ for each in getattr(estimator, "estimators_", [estimator])]
        self.forest, self.estimator = Forest.of(trees, estimator.n_features_in_), None

    def evidence(self, pixels: np.ndarray) -> np.ndarray:
        return self.forest.probabilities(Predictor.evidence(self, pixels), self.count)


class _SupportVectors(Predictor):
    def __init__(self, estimator: Any, transforms: list[Any]) -> None:
        super().__init__(estimator, transforms)
        self.machine = machine_of(estimator)

    def evidence(self, pixels: np.ndarray) -> np.ndarray:
        return self.machine.decisions(super().evidence(pixels))

    def winners(self, evidence: np.ndarray) -> np.ndarray:
        return support_vectors.winners(evidence)

    def probabilities(self, evidence: np.ndarray) -> np.ndarray:
        return support_vectors.joint_probabilities(MARGIN_LOG_ODDS * evidence)


class _CalibratedSupportVectors(Predictor):
    """With `probability=True`, whose probabilities need float64 to be scikit-learn's."""

    def winners(self, evidence: np.ndarray) -> np.ndarray:
        return support_vectors.winners(machine_of(self.estimator).decisions(evidence))

    def probabilities(self, evidence: np.ndarray) -> np.ndarray:
        svc = self.estimator
        decisions = machine_of(svc).decisions(evidence.astype(np.float64))
        log_odds = -(svc._probA[:, None] * decisions + svc._probB[:, None])
        return support_vectors.coupled_probabilities(log_odds)


def machine_of(svc: Any) -> support_vectors.Machine:
    sign = -1 if len(svc.classes_) == 2 else 1  # scikit-learn turns a lone pair round
    return support_vectors.Machine(
        svc.support_vectors_,
        svc.n_support_,
        sign * svc.dual_coef_.T.copy(),
        sign * svc.intercept_,
        svc.kernel,
        float(svc._gamma),
        svc.coef0,
        svc.degree,
    )


def predictor_for(estimator: Any) -> Predictor:
    """Looks inside pipelines and searches. Subclasses may predict otherwise, so do not count."""
    from sklearn import ensemble, model_selection, pipeline, svm, tree

    transforms: list[Any] = []
    while True:
        if type(estimator) is pipeline.Pipeline:
            *steps, estimator = (step for _, step in estimator.steps)
            transforms += [step for step in steps if hasattr(step, "transform")]
        elif type(estimator) in (model_selection.GridSearchCV, model_selection.RandomizedSearchCV):
            estimator = estimator.best_estimator_
        else:
            break
    forests = ensemble.RandomForestClassifier, ensemble.ExtraTreesClassifier
    is_dense = not any(getattr(step, "sparse_output", False) for step in transforms)
    if is_dense and type(estimator) in (*forests, tree.DecisionTreeClassifier):
        return _Trees(estimator, transforms)
    is_svc = type(estimator) in (svm.SVC, svm.NuSVC) and estimator.kernel in _KERNELS
    if is_svc and estimator._gamma > 0 and not (estimator.break_ties or estimator._sparse):
        is_calibrated = hasattr(estimator, "predict_proba")
        kind = _CalibratedSupportVectors if is_calibrated else _SupportVectors
        return kind(estimator, transforms)
    is_ours = type(estimator).__module__.startswith("hsiscale.")
    return (_MostProbable if is_ours else Predictor)(estimator, transforms)
