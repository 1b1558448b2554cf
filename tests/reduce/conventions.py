"""scikit-learn's estimator checks, with those that its standard suite leaves out."""

import warnings
from importlib.util import find_spec

from sklearn.utils import estimator_checks as checks

_EXTRA = {
    "sklearn": [
        checks.check_transformer_get_feature_names_out,
        checks.check_get_feature_names_out_error,
        checks.check_set_output_transform,
    ],
    "pandas": [
        checks.check_dataframe_column_names_consistency,
        checks.check_transformer_get_feature_names_out_pandas,
        checks.check_set_output_transform_pandas,
        checks.check_global_output_transform_pandas,
    ],
    "polars": [
        checks.check_set_output_transform_polars,
        checks.check_global_set_output_transform_polars,
    ],
}


def check_conventions(estimator, without=(), **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        checks.check_estimator(estimator, on_skip=None, **options)
        for package, extra in _EXTRA.items():
            for check in extra if find_spec(package) and package not in without else ():
                check(type(estimator).__name__, estimator)
