"""Scalers and encoders, as scikit-learn transformers."""

from fastmeta.preprocessing.dates import DateFeatures
from fastmeta.preprocessing.normalizer import Normalizer
from fastmeta.preprocessing.one_hot import OneHotEncoder
from fastmeta.preprocessing.robust import RobustStandardizer, WinsorScaler
from fastmeta.preprocessing.scalers import MaxAbsScaler, Scaler, Standardizer
from fastmeta.preprocessing.words import BagOfWords

__all__ = [
    "BagOfWords",
    "DateFeatures",
    "MaxAbsScaler",
    "Normalizer",
    "OneHotEncoder",
    "RobustStandardizer",
    "Scaler",
    "Standardizer",
    "WinsorScaler",
]
