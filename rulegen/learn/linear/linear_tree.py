"""Model trees: trees with a linear or logistic model in each leaf.

Two trees compete: CART's, pruned wherever one linear model does as well as a subtree (as in M5); and one grown on
the residuals of its nodes' models, which finds changes of slope that a search for constant leaves does not.
"""

from collections.abc import Iterator

import numpy as np

from rulegen.arrays import offsets
from rulegen.data.dataset import Dataset
from rulegen.learn.linear.leaf_models import LeafFitter
from rulegen.learn.linear.model_tree_splits import ModelNode, grow_model_tree
from rulegen.learn.linear.stumps import in_fixed_order
from rulegen.learn.options import Options, Progress
from rulegen.learn.support import with_leaf_support
from rulegen.learn.tree.single_tree import importance, learn_tree
from rulegen.rules.ast import Leaf, Test, conditions_of, walk
from rulegen.rules.convert import outline_to_tree
from rulegen.rules.paths import columns_of
from rulegen.rules.rule_model import RuleModel
from rulegen.runtime import Predictor
from rulegen.threads import check_cancelled

_LEAF_PENALTY = 12.0
"""Each further leaf must add this much to twice the log-likelihood."""


def learn_linear_tree(dataset: Dataset, options: Options, progress: Progress) -> RuleModel:
    schema, ordered = dataset.schema, in_fixed_order(dataset, options)
    fitter = LeafFitter(ordered)
    root = _fit_nodes(learn_tree(dataset, options, progress), ordered, fitter, options, progress)
    if len(fitter.numbers.features):
        other = grow_model_tree(ordered, fitter, root, options, progress)
        if options.prune != "none":
            _prune(root, fitter)
        (loss, leaves), (other_loss, other_leaves) = _totals(root), _totals(other)
        penalty = 0 if options.prune == "none" else _LEAF_PENALTY * (leaves - other_leaves)
        useful = other.children or other.model.terms
        if useful and fitter.likelihood_ratio(other_loss, loss, len(ordered)) <= penalty:
            root = other
    tree = outline_to_tree(_outline(root, fitter), schema)
    model = RuleModel(schema, (tree,), "softmax" if schema.classes else "sum", importance=_importance(root, fitter))
    return with_leaf_support(model, dataset, options.jobs)


def _fit_nodes(cart: RuleModel, data: Dataset, fitter: LeafFitter, options: Options, progress: Progress) -> ModelNode:
    """Fits a linear model at every node of CART's tree, and returns the root."""
    tree, reached = cart.members[0], Predictor(cart).leaves(data.columns, len(data), jobs=options.jobs)
    order = np.argsort(reached, kind="stable")
    # A subtree's leaves are consecutive, so its rows are too.
    starts = np.searchsorted(reached[order], offsets(tree.is_leaf))
    path: list[ModelNode] = []
    for index, (depth, test, _) in enumerate(walk(cart.root())):
        check_cancelled()
        progress("Fitting leaves", index / len(tree.end))
        path[depth:] = [ModelNode.of(fitter, order[starts[index] : starts[tree.end[index]]], test)]
        if depth:
            path[depth - 1].children.append(path[depth])
    return path[0]


def _walk(root: ModelNode) -> Iterator[tuple[int, ModelNode]]:
    """Yields each node's depth and the node, in preorder."""
    stack = [(0, root)]
    while stack:
        depth, node = stack.pop()
        yield depth, node
        stack.extend((depth + 1, child) for child in reversed(node.children))


def _totals(root: ModelNode) -> tuple[float, int]:
    """Returns the summed loss of the leaves, and their number."""
    losses = [node.loss for _, node in _walk(root) if not node.children]
    return sum(losses), len(losses)


def _prune(root: ModelNode, fitter: LeafFitter) -> None:
    """Prunes bottom up where a node's model does as well as its subtree. CART has judged the nodes without slopes."""
    totals: dict[ModelNode, tuple[float, int]] = {}
    for _, node in reversed(list(_walk(root))):
        loss, leaves = (sum(totals[child][part] for child in node.children) for part in (0, 1))
        if leaves and node.model.terms:
            gained = fitter.likelihood_ratio(node.loss, loss, len(node.rows))
            node.children = node.children if gained > _LEAF_PENALTY * (leaves - 1) else []
        totals[node] = (loss, int(leaves)) if node.children else (node.loss, 1)


def _outline(root: ModelNode, fitter: LeafFitter) -> Iterator[tuple[int, Test | None, Leaf | None]]:
    for depth, node in _walk(root):
        check_cancelled()
        if node.children:
            yield depth, node.test, None
        else:
            yield depth, node.test, Leaf(0, fitter.formula(fitter.refit(node.model, node.rows), node.rows))


def _importance(root: ModelNode, fitter: LeafFitter) -> tuple[float, ...]:
    """Credits each split's column with the loss that it removes, and shares what a leaf's slopes remove among them."""
    gains, positions = np.zeros(len(fitter.schema.features)), fitter.schema.positions
    constant_loss = {node: fitter.constant_loss(node.rows) for _, node in _walk(root)}
    for node, loss in constant_loss.items():
        if node.children and (test := node.children[0].test):
            level = loss - sum(constant_loss[child] for child in node.children)
            slope = node.loss - sum(child.loss for child in node.children)
            gains[positions[columns_of(conditions_of(test)[0])[0]]] += max(level, slope, 0)
        elif node.model.terms:
            effects = ((node.model.coefficients[:, 1:] * node.model.deviations) ** 2).sum(axis=0)
            removed = max(loss - node.loss, 0)
            gains[fitter.numbers.features[node.model.terms]] += removed * effects / (effects.sum() or 1)
    return importance(gains)
