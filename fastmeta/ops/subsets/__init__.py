"""The cross-validated score of many subsets of the features at once."""
