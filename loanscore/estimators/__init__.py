"""The papers' methods, as scikit-learn and imbalanced-learn estimators."""

from loanscore.estimators.hybrid import HybridClassifier
from loanscore.estimators.neighbours import KNNClassifier, LMKNNClassifier, WFVANNClassifier
from loanscore.estimators.preparation import ApplicationReader, Encoder, InformationSelector
from loanscore.estimators.radius_smote import RadiusSMOTE

__all__ = [
    "ApplicationReader",
    "Encoder",
    "HybridClassifier",
    "InformationSelector",
    "KNNClassifier",
    "LMKNNClassifier",
    "RadiusSMOTE",
    "WFVANNClassifier",
]
