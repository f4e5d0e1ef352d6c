from .chains import Feature, FeatureStack
from .clustering import KMeans, kmeans
from .estimators.machines import SVM
from .model import Classifier
from .training import PixelClassifier, train

__all__ = [
    "SVM",
    "Classifier",
    "Feature",
    "FeatureStack",
    "KMeans",
    "PixelClassifier",
    "kmeans",
    "train",
]
