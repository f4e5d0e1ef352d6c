from .active import next_to_label
from .chains import Feature, FeatureStack
from .clustering import GaussianMixture, KMeans, gaussian_mixture, kmeans
from .context import majority, mrf, superpixel_vote, total_variation
from .estimators.machines import SVM, BoostedMultipleKernel, CompositeKernel, MultipleKernel
from .estimators.ridge import ELM, KernelCEM, KernelELM, KernelLCMV
from .estimators.sparse import KernelSparseRepresentation, SparseRepresentation
from .estimators.statistical import GaussianML, Logistic, NearestNeighbours
from .model import Classifier, likeliest
from .recommended import AutoClassifier, auto
from .spatial import Feedback, JointSparse, feedback, joint_sparse
from .training import PixelClassifier, train
from .unlabelled import semi_supervised

__all__ = [
    "ELM",
    "SVM",
    "AutoClassifier",
    "BoostedMultipleKernel",
    "Classifier",
    "CompositeKernel",
    "Feature",
    "FeatureStack",
    "Feedback",
    "GaussianML",
    "GaussianMixture",
    "JointSparse",
    "KMeans",
    "KernelCEM",
    "KernelELM",
    "KernelLCMV",
    "KernelSparseRepresentation",
    "Logistic",
    "MultipleKernel",
    "NearestNeighbours",
    "PixelClassifier",
    "SparseRepresentation",
    "auto",
    "feedback",
    "gaussian_mixture",
    "joint_sparse",
    "kmeans",
    "likeliest",
    "majority",
    "mrf",
    "next_to_label",
    "semi_supervised",
    "superpixel_vote",
    "total_variation",
    "train",
]
