"""One entry for each learning algorithm. Other code asks an entry what it can do, and never tests its name."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Learner:
    name: str
    function: str
    """Where under `rulegen.learn` the learning function is. It is imported on first use."""
    options: frozenset[str]
    """The fields of `Options` that it uses."""
    regression: bool = True
    """Whether it predicts numbers as well as classes."""
    criterion: str | None = None
    """The default split criterion. None is Gini for classes and squared error for numbers."""
    prune: str | None = None
    """The default pruning. None is cost-complexity, unless the user has limited the tree's size."""
    multiway: bool = False
    """A split on categories has a branch for each."""
    c45: bool = False
    """C4.5's own rules: fractional rows for missing values, the MDL correction, and two rows to a leaf."""
    random_cuts: bool = False
    """Splits are drawn at random, as in extra-trees."""
    flags: bool = False
    """It takes a column of only 0 and 1 as two categories."""
    traced: bool = False
    """`--trace` can show its working."""
    out_of_bag: bool = False
    """Its trees learn from bootstrap samples, so the rows that each left out give a held-out score."""
    in_engine: bool = False
    """It learns from counts that a database computes over every row, and not from a sample."""
    slow_on: tuple[str, ...] = ()
    """On very many "columns" or "classes" it is so slow that `compare` runs it only if it is named."""


_ANY = frozenset({"seed", "class_weight", "min_leaf", "positive"})
_GROWN = _ANY | {"max_depth", "min_split", "min_gain", "max_rules", "max_features"}
_TREE = _GROWN | {"criterion", "prune"}
_FOREST = _GROWN | {"criterion", "trees", "vote"}
_STEERING = {"monotone", "round"}
_SINGLE_TREE = "tree.single_tree.learn_tree"

_ENTRIES = (
    Learner(
        "rules",
        "rule_list.learner.learn_rule_list",
        _ANY
        | {"max_rules", "max_conditions", "simplicity", "cost", "order"}
        | _STEERING
        | {"start_from", "min_precision", "budget"},
        flags=True,
    ),
    Learner(
        "scorecard",
        "scorecard.card_learner.learn_scorecard",
        _ANY | {"max_rules", "max_conditions", "simplicity", "cost", "points", "odds", "pdo"} | _STEERING,
        flags=True,
        slow_on=("classes",),
    ),
    Learner(
        "id3",
        _SINGLE_TREE,
        _TREE | {"root", "round"},
        regression=False,
        criterion="entropy",
        prune="none",
        multiway=True,
        traced=True,
        in_engine=True,
    ),
    Learner(
        "c45",
        _SINGLE_TREE,
        _TREE | {"confidence", "group", "mdl", "root", "round"},
        regression=False,
        criterion="gain-ratio",
        prune="pessimistic",
        multiway=True,
        c45=True,
        traced=True,
        in_engine=True,
    ),
    Learner("cart", _SINGLE_TREE, _TREE | _STEERING | {"root"}, traced=True, in_engine=True),
    Learner("oblique", "linear.oblique.learn_oblique", _TREE, slow_on=("columns", "classes")),
    Learner(
        "linear-tree",
        "linear.linear_tree.learn_linear_tree",
        _ANY | {"max_depth", "min_split", "max_rules", "prune"},
        slow_on=("columns", "classes"),
    ),
    Learner("forest", "ensemble.forest.learn_forest", _FOREST, out_of_bag=True, slow_on=("classes",)),
    Learner("extra-trees", "ensemble.forest.learn_forest", _FOREST, random_cuts=True, slow_on=("classes",)),
    Learner(
        "boost",
        "ensemble.boost.learn_boost",
        _GROWN | _STEERING | {"trees", "learning_rate"},
        slow_on=("columns", "classes"),
    ),
)

LEARNERS = {learner.name: learner for learner in _ENTRIES}
DEFAULT_ALGO = "rules"
