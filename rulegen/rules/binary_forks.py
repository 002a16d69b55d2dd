"""A flat tree as a binary tree, in which each tested branch is a fork between its child and its later siblings."""

from functools import cached_property

import numpy as np

from rulegen.arrays import Array, offsets
from rulegen.rules.flat import Tree


class BinaryForks:
    """A fork is named by the node that its branch leads into, and a leaf by its complemented position, `~leaf`."""

    def __init__(self, tree: Tree) -> None:
        self.tree, self._is_leaf, self._tested = tree, tree.is_leaf, tree.test_start[1:] > tree.test_start[:-1]
        inside = np.where(self._is_leaf, -np.cumsum(self._is_leaf, dtype=np.int64), np.arange(1, len(tree.end) + 1))
        self.root = int(inside[0])
        self.nodes = np.flatnonzero(self._tested)
        sibling = tree.end[self.nodes].astype(np.intp)
        self.sides = np.array([inside[self.nodes], np.where(self._tested[sibling], sibling, inside[sibling])])
        """The fork or leaf that each of `nodes` leads to: `sides[0]` if its test holds, and `sides[1]` if not."""

    @cached_property
    def leaf_bounds(self) -> Array:
        """For each fork, where the leaves of its first side start, where those of its second start, and their end."""
        end = self.tree.end
        last_sibling = follow(np.where(self._tested, end, np.arange(len(end))))
        bounds = np.column_stack([self.nodes, end[self.nodes], end[last_sibling[self.nodes]]])
        return np.asarray(offsets(self._is_leaf)[bounds])

    def depth(self, counted: Array | slice = np.s_[:]) -> int:
        """The most forks on the way to one leaf, among all the forks or only those `counted`."""
        starts, _, stops = (np.bincount(at, minlength=self.tree.n_leaves + 1) for at in self.leaf_bounds[counted].T)
        return int(np.cumsum(starts - stops).max())


def follow(pointers: Array) -> Array:
    """Where each chain of array indices ends, at an entry that points to itself. The method is pointer jumping."""
    while not np.array_equal(further := pointers[pointers], pointers):
        pointers = further
    return pointers
