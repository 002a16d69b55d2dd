"""scikit-learn estimators for every algorithm."""

from importlib.util import find_spec

if find_spec("sklearn") is None:
    raise ModuleNotFoundError(
        "RuleClassifier and RuleRegressor need scikit-learn: pip install 'rulegen[sklearn]'.", name="sklearn"
    )

from rulegen.estimators.classifier import RuleClassifier
from rulegen.estimators.regressor import RuleRegressor

__all__ = ["RuleClassifier", "RuleRegressor"]
