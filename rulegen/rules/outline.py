"""A tree in reading order with a label on every branch, folded to a size: what text, page and plot all draw."""

from dataclasses import dataclass

import numpy as np

from rulegen.rules.ast import Decision, Leaf, Node, Test
from rulegen.rules.flat import Tree
from rulegen.rules.model import RuleModel
from rulegen.rules.paths import children, is_first_match
from rulegen.rules.wording import Wording


@dataclass(frozen=True)
class Branch:
    depth: int
    """0 for the root."""
    label: str
    """The test that leads here, in words; empty for the root."""
    node: Node
    last: bool
    """Whether this is its parent's last child."""
    folded: int = 0
    """The rules below a decision that is not opened."""


def depth_within(tree: Tree, nodes: int) -> int:
    """The greatest depth down to which the tree has at most this many nodes; the first level always counts."""
    return max(int(np.searchsorted(np.cumsum(np.bincount(tree.depths)), nodes, side="right")) - 1, 1)


def outline(model: RuleModel, wording: Wording, member: int = 0, depth: int | None = None) -> list[Branch]:
    """Every node down to `depth`, where decisions are folded."""
    tree, exact = model.members[member], not is_first_match(model, member)
    leaves_before = np.append(0, np.cumsum(tree.is_leaf))
    branches: list[Branch] = []
    position = 0
    stack: list[tuple[int, Test | None, Node, bool]] = [(0, None, model.root(member), True)]
    while stack:
        level, test, node, last = stack.pop()
        label = wording.test(test) if test else "otherwise" if level else ""
        if isinstance(node, Decision) and level != depth:
            below = children(node, exact)
            stack.extend((level + 1, *child, n == 0) for n, child in enumerate(reversed(below)))
            branches.append(Branch(level, label, node, last))
            position += 1
        else:
            rules = 0 if isinstance(node, Leaf) else int(leaves_before[tree.end[position]] - leaves_before[position])
            branches.append(Branch(level, label, node, last, rules))
            position = int(tree.end[position])
    return branches
