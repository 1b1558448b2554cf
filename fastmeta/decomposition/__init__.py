"""Dimension reduction, as scikit-learn transformers."""

from fastmeta.decomposition.gha import GHA
from fastmeta.decomposition.kernel_pca import KernelPCA
from fastmeta.decomposition.pca import PCA
from fastmeta.decomposition.probabilistic import ProbabilisticPCA

__all__ = ["GHA", "PCA", "KernelPCA", "ProbabilisticPCA"]
