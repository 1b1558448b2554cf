"""Imputers, encoders and scalers, as scikit-learn transformers."""

from fastmeta.preprocessing.dates import DateFeatures
from fastmeta.preprocessing.imputer import Imputer
from fastmeta.preprocessing.knn_imputer import KNNImputer
from fastmeta.preprocessing.normalizer import Normalizer
from fastmeta.preprocessing.one_hot import OneHotEncoder
from fastmeta.preprocessing.robust import RobustStandardizer, WinsorScaler
from fastmeta.preprocessing.scalers import MaxAbsScaler, Scaler, Standardizer
from fastmeta.preprocessing.target_encoder import TargetEncoder
from fastmeta.preprocessing.words import BagOfWords

__all__ = [
    "BagOfWords",
    "DateFeatures",
    "Imputer",
    "KNNImputer",
    "MaxAbsScaler",
    "Normalizer",
    "OneHotEncoder",
    "RobustStandardizer",
    "Scaler",
    "Standardizer",
    "TargetEncoder",
    "WinsorScaler",
]
