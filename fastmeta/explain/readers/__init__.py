"""One reader for each library's models. None of them imports XGBoost, LightGBM or CatBoost."""

from typing import Any

from fastmeta.explain.forest import Forest


def read_model(model: Any) -> Forest:
    """A fitted model as a forest, or an error that says why it is none."""
    if isinstance(model, type):
        raise TypeError(f"Got the class {model.__name__}. Pass a fitted model of that class.")
    if type(model).__name__ == "FrozenEstimator":
        return read_model(model.estimator)
    libraries = {kind.__module__.partition(".")[0] for kind in type(model).__mro__}
    forest = None
    if "xgboost" in libraries:
        from fastmeta.explain.readers.xgboost import read_xgboost

        forest = read_xgboost(model)
    elif "lightgbm" in libraries:
        from fastmeta.explain.readers.lightgbm import read_lightgbm

        forest = read_lightgbm(model)
    elif "catboost" in libraries:
        from fastmeta.explain.readers.catboost import read_catboost

        forest = read_catboost(model)
    elif "sklearn" in libraries:
        from fastmeta.explain.readers.sklearn import read_sklearn

        forest = read_sklearn(model)
    if forest is not None:
        return forest
    if hasattr(model, "named_steps"):
        way_out = "Pass its last step, model[-1], and explain model[:-1].transform(X)."
    elif hasattr(model, "best_estimator_"):
        way_out = "Pass its best_estimator_."
    else:
        way_out = (
            "Pass a scikit-learn decision tree, random forest, extra trees, bagged trees or "
            "gradient boosting model, or an XGBoost, LightGBM or CatBoost model."
        )
    raise TypeError(f"{type(model).__name__} is not a tree model that can be read. {way_out}")
