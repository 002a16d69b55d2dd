"""Each algorithm as settings of the one grower."""

import math

from rulegen.errors import RulegenError
from rulegen.kernels.records import ENTROPY, GINI, GROUPS, MULTIWAY, SQUARED_ERROR, Settings
from rulegen.learn.masses import Scaling
from rulegen.learn.options import CLASSIFIERS, Options
from rulegen.rules.schema import Schema

DEFAULT_CONFIDENCE = 0.25

_CRITERIA = {"gini": GINI, "entropy": ENTROPY, "gain-ratio": ENTROPY, "squared-error": SQUARED_ERROR}


def criterion_name(options: Options, schema: Schema) -> str:
    if not schema.classes and options.algo in CLASSIFIERS:
        raise RulegenError(f"{options.algo} predicts classes only; use --algo cart for regression.")
    usual = {"id3": "entropy", "c45": "gain-ratio"}.get(options.algo, "gini" if schema.classes else "squared-error")
    name = options.criterion or usual
    if (name == "squared-error") == bool(schema.classes):
        raise RulegenError(f"--criterion {name} is not for {'classification' if schema.classes else 'regression'}.")
    return name


def pruning_name(options: Options, schema: Schema) -> str:
    """CART prunes unless the user has limited its size."""
    if options.prune == "pessimistic" and not schema.classes:
        raise RulegenError("--prune pessimistic is not for regression.")
    limits = options.max_depth, options.max_rules, options.min_leaf, options.min_split, options.min_gain
    limited = any(limit is not None for limit in limits)
    return options.prune or {"id3": "none", "c45": "pessimistic"}.get(
        options.algo, "none" if limited else "cost-complexity"
    )


def tree_settings(
    options: Options, schema: Schema, width: int, scaling: Scaling, base: Settings | None = None
) -> Settings:
    """The algorithm's own settings, or `base`, under the user's limits."""
    criterion = criterion_name(options, schema)
    settings = base or Settings()
    if options.algo in CLASSIFIERS:
        release8 = options.algo == "c45"
        settings = Settings(
            categories=GROUPS if options.group else MULTIWAY, release8=release8, min_leaf=1.0 + release8
        )
    limits = {
        "max_depth": options.max_depth,
        "max_leaves": options.max_rules,
        "max_features": options.max_features and feature_count(options.max_features, len(schema.features)),
        "min_leaf": options.min_leaf and float(options.min_leaf),
        "min_split": options.min_split and float(options.min_split),
        "min_gain": options.min_gain and math.ldexp(options.min_gain, min(-2 * scaling.exponent, 900)) or None,
    }
    return settings._replace(
        criterion=_CRITERIA[criterion],
        gain_ratio=criterion == "gain-ratio",
        classes=max(len(schema.classes), 1),
        width=width,
        **{name: limit for name, limit in limits.items() if limit is not None},  # type: ignore[arg-type]
    )


def feature_count(wanted: int | float | str, features: int) -> int:
    if isinstance(wanted, str):
        return max(int({"sqrt": math.sqrt(features), "log2": math.log2(features or 1), "all": features}[wanted]), 1)
    return wanted if isinstance(wanted, int) else max(int(wanted * features), 1)
