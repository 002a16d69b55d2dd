"""C4.5 against a direct, recursive statement of Release 8."""

import math
from statistics import NormalDist

import numpy as np
import pytest

import rulegen
from rulegen.learn import learn
from rulegen.learn.learning import with_figures
from rulegen.learn.options import parse_options
from rulegen.learn.tree import training
from rulegen.learn.tree.trace import trace
from rulegen.rules.ast import Decision, In, walk
from rulegen.rules.file.document import dumps
from tests.commands import DATASETS
from tests.random_tables import random_table, repeated
from tests.tables import prepared


def bits(weights):
    weights = weights[weights > 0]
    return -weights @ np.log2(weights / weights.sum())


class Reference:
    """A node is a leaf (None) or (column, threshold or None, {branch: node}). Rows are a vector of weights."""

    def __init__(self, dataset):
        self.y, self.classes = dataset.y, len(dataset.schema.classes)
        self.nominal = [feature.kind == "category" for feature in dataset.schema.features]
        self.x = [np.where(x < 0, np.nan, x) if n else x for x, n in zip(dataset.columns, self.nominal, strict=True)]

    def counts(self, rows):
        return np.bincount(self.y, rows, self.classes)

    def parts(self, rows, column, threshold):
        x = self.x[column]
        keys = x if threshold is None else np.where(np.isnan(x), np.nan, x > threshold)
        return {key: rows * (keys == key) for key in np.unique(keys[(rows > 0) & ~np.isnan(x)])}

    def shared(self, rows, column, threshold):
        parts, missing = self.parts(rows, column, threshold), rows * np.isnan(self.x[column])
        return {key: part + missing * part.sum() / (rows - missing).sum() for key, part in parts.items()}

    def best_of(self, rows, column):
        known, options = rows * ~np.isnan(self.x[column]), []
        least = 2 if self.nominal[column] else max(2, min(25, known.sum() / 10 / self.classes))
        values = np.unique(self.x[column][known > 0])
        for threshold in [None] if self.nominal[column] else (values[:-1] + values[1:]) / 2:
            parts = self.parts(rows, column, threshold).values()
            if sum(part.sum() >= least - 1e-9 for part in parts) >= 2:
                gain = bits(self.counts(known)) - sum(bits(self.counts(part)) for part in parts)
                sizes = np.array([*(part.sum() for part in parts), (rows - known).sum()])
                options.append((gain, bits(sizes), column, threshold))
        if not options:
            return None
        gain, *rest = max(options, key=lambda option: round(option[0], 7))
        gain -= math.log2(len(options))
        return (gain, *rest) if self.nominal[column] or gain > 1e-9 else None

    def grow(self, rows):
        found = [best for column in range(len(self.x)) if (best := self.best_of(rows, column))]
        if np.count_nonzero(self.counts(rows)) < 2 or not found:
            return None
        average = np.mean([gain for gain, *_ in found]) - 1e-3 * rows.sum()
        gain, _, column, threshold = max((f for f in found if f[0] >= average), key=lambda f: round(f[0] / f[1], 7))
        if gain < 1e-9:
            return None
        return column, threshold, {key: self.grow(part) for key, part in self.shared(rows, column, threshold).items()}

    def errors(self, node, rows):
        if node:
            return sum(self.errors(node[2].get(key), part) for key, part in self.shared(rows, *node[:2]).items())
        n, z = rows.sum(), NormalDist().inv_cdf(0.75)
        wrong = n - self.counts(rows).max()
        if wrong == 0:
            return n * (1 - 0.25 ** (1 / n))
        f = (wrong + 0.5) / n
        return n * (f + z * z / 2 / n + z * math.sqrt(f / n - f * f / n + z * z / 4 / n / n)) / (1 + z * z / n)

    def prune(self, node, rows):
        if not node:
            return None
        parts = self.shared(rows, *node[:2])
        node = (*node[:2], {key: self.prune(node[2].get(key), part) for key, part in parts.items()})
        heaviest = node[2][max(reversed(parts), key=lambda key: parts[key].sum())]
        as_leaf, as_tree, as_branch = (self.errors(tree, rows) for tree in (None, node, heaviest))
        if as_leaf <= min(as_tree, as_branch) + 0.1:
            return None
        return self.prune(heaviest, rows) if as_branch <= as_tree + 0.1 else node

    def leaves(self, node, rows):
        if not node:
            return [tuple(self.counts(rows))]
        return [
            leaf for key, part in self.shared(rows, *node[:2]).items() for leaf in self.leaves(node[2].get(key), part)
        ]


@pytest.mark.parametrize(("seed", "classes", "gaps"), [(0, 2, 0), (1, 3, 0), (2, 2, 0.1), (3, 4, 0.15)])
def test_growth_with_fractional_rows(seed, classes, gaps):
    dataset = prepared(random_table(seed, 300, classes, gaps, numbers=(5, 30)))
    steps = trace(dataset, parse_options(algo="c45", prune="none")).steps
    reference, rows = Reference(dataset), np.ones(len(dataset))
    expected = reference.leaves(reference.grow(rows), rows)
    found = [step.classes for step in steps if step.stop and step.rows]
    assert len(found) == len(expected) > 20
    np.testing.assert_allclose(np.sort(found, axis=0), np.sort(expected, axis=0), atol=0.02)


def test_sampling_the_small_fractions_of_a_large_table_keeps_each_nodes_weight(monkeypatch):
    dataset, options = prepared(random_table(0, 12_000, 2, 0.5)), parse_options(algo="c45", prune="none", max_depth=3)
    sampled = trace(dataset, options).steps
    monkeypatch.setattr(training, "_MANY_INCOMPLETE_ROWS", len(dataset) + 1)
    exact = trace(dataset, options).steps
    # Fractions below 0.1 are sampled, so a weight's variance is at most a tenth of the weight at each level.
    for depth in 1, 2, 3:
        found, expected = (sum(np.array(s.classes) for s in steps if s.depth == depth) for steps in (sampled, exact))
        np.testing.assert_allclose(found, expected, atol=4 * math.sqrt(0.1 * depth * len(dataset)))
    assert not np.allclose(found, expected, atol=0.01, rtol=0)


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_sampled_fractions_give_the_same_model_for_shuffled_rows_any_threads_and_a_trace(class_weight):
    dataset = prepared(random_table(1, 12_000, 3, 0.5))
    shuffled = dataset.take(np.random.default_rng(0).permutation(len(dataset)))
    alone, together = (parse_options(algo="c45", class_weight=class_weight, jobs=jobs) for jobs in (1, 4))
    model = dumps(learn(dataset, alone))
    assert model == dumps(learn(shuffled, together))
    assert model == dumps(with_figures(trace(dataset, alone, 1).model, dataset, alone))


def test_pruning_with_subtree_raising():
    raised = 0
    for seed in range(6):
        dataset = prepared(random_table(seed, 250, 2 + seed % 2, levels=(2, 2, 2, 2, 2), numbers=(2, 2)))
        traced = trace(dataset, parse_options(algo="c45"))
        reference, rows = Reference(dataset), np.ones(len(dataset))
        expected = reference.leaves(reference.prune(reference.grow(rows), rows), rows)
        assert sorted(map(tuple, traced.model.members[0].leaves.stats.tolist())) == sorted(expected)
        raised += sum(event.raised is not None for event in traced.pruned)
    assert raised


def test_missing_values_take_the_branch_that_classifies_them_best():
    table = repeated("x,y", (("p", "a"), 30), (("q", "b"), 10), ((None, "b"), 8))
    assert list(rulegen.fit(table, algo="c45").predict([{"x": None}, {"x": "p"}])) == ["b", "a"]


def test_lower_confidence_prunes_more():
    table = random_table(0, 1500, 3)
    sizes = [rulegen.fit(table, algo="c45", confidence=confidence).n_rules for confidence in (0.01, 0.25, 0.5)]
    assert sizes[0] < sizes[1] < sizes[2] < rulegen.fit(table, algo="c45", prune="none").n_rules


def test_group_merges_categories_that_behave_alike():
    table = repeated("c,y", *(((f"v{i}", "abc"[i % 3]), 12) for i in range(60)))
    for rows in (table, table[:108]):
        model = rulegen.fit(rows, algo="c45", group=True)
        assert model.n_rules == 3 and (model.predict(rows) == rows.y).all()


@pytest.mark.parametrize("options", [{"algo": "id3"}, {"algo": "c45", "prune": "none"}])
def test_a_category_that_no_row_brought_gets_the_nodes_majority(options):
    groups = (("p", "u", "no"), 5), (("p", "v", "yes"), 4), (("p", "w", "yes"), 3)
    table = repeated("a,b,y", *groups, *((("q", b, "other"), 9) for b in "uvwxz"))
    model = rulegen.fit(table, **options)
    rows = [{"a": "p", "b": b} for b in ("x", "z", None)]
    assert list(model.predict(rows)) == ["yes", "yes", "no"]
    assert In("b", ("x", "z")) in [test for _, test, _ in walk(model.ast.root())]


def test_a_branch_for_very_many_absent_categories_names_the_others():
    groups = (("p", "u", "no"), 5), (("p", "v", "yes"), 4), (("p", "w", "yes"), 3)
    others = ((("q", b, "other"), 2) for b in ["u", "v", "w", *(f"b{i}" for i in range(300))])
    model = rulegen.fit(repeated("a,b,y", *groups, *others), algo="id3")
    assert list(model.predict([{"a": "p", "b": b} for b in ("b7", "u", None)])) == ["yes", "no", "no"]
    assert In("b", ("u", "v", "w"), negated=True) in [test for _, test, _ in walk(model.ast.root())]


def test_no_branch_lists_a_category_that_cannot_reach_it():
    table = random_table(4, 600, 3, levels=(12, 9), numbers=())
    model = rulegen.fit(table, algo="c45", group=True, prune="none").ast
    stack, checked = [(model.root(), {f.name: set(f.values) for f in model.schema.features})], 0
    while stack:
        node, possible = stack.pop()
        if isinstance(node, Decision):
            column = node.branches[0][0].column
            left = set(possible[column])
            for test, child in node.branches:
                assert set(test.values) <= left
                left -= set(test.values)
                stack.append((child, possible | {column: set(test.values)}))
                checked += 1
            stack.append((node.otherwise, possible | {column: left}))
    assert checked > 10


@pytest.mark.parametrize("confidence", [0.05, 0.25, 0.35, 0.5])
@pytest.mark.parametrize("gaps", [0, 0.15])
def test_sparing_doomed_splits_changes_nothing(confidence, gaps):
    """A trace grows the whole tree, and works out every gain however low."""
    for seed in range(3):
        dataset = prepared(random_table(seed, 1500, 2 + seed, gaps))
        options = parse_options(algo="c45", confidence=confidence)
        assert dumps(learn(dataset, options)) == dumps(with_figures(trace(dataset, options).model, dataset, options))


def test_without_the_mdl_correction_a_threshold_keeps_its_whole_gain():
    root = {mdl: rulegen.trace(DATASETS / "loans.csv", mdl=mdl).steps[0].candidates for mdl in (None, False)}
    corrected = [(with_it, without) for with_it, without in zip(*root.values(), strict=True) if with_it.charge]
    assert corrected and not any(candidate.charge for candidate in root[False])
    assert [a.gain + a.charge for a, b in corrected if a.gain] == pytest.approx(
        [b.gain for a, b in corrected if a.gain]
    )
