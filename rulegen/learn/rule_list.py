"""`--algo rules`: one short first-match list, searched for as a whole."""

from dataclasses import replace

from rulegen.data.dataset import Dataset
from rulegen.learn.options import Options, Progress
from rulegen.learn.rule_clauses import Rule, read_rule
from rulegen.learn.rule_examples import Target, counted_rows, real_examples, sample
from rulegen.learn.rule_leaves import rule_model
from rulegen.learn.rule_pool import bin_columns, build_pool
from rulegen.learn.rule_pruning import borne_out
from rulegen.learn.rule_search import search, slots_of
from rulegen.learn.rule_teacher import needs_teacher, taught_examples, useful_columns
from rulegen.learn.rule_thresholds import Rounder
from rulegen.learn.support import with_leaf_support
from rulegen.rules.model import RuleModel

_TINY_CELLS = 150
"""A table this small is a worked example. It gets no teacher, and its search ends before numba could load."""
_SEARCHED_ROWS = 60_000
PRUNE = 1
_SLACK = 0.1
"""What a rounder threshold or a dropped rule may lose, as a share of a condition's price."""


def learn_rule_list(dataset: Dataset, options: Options, progress: Progress) -> RuleModel:
    rows = counted_rows(dataset)
    target = Target.of(rows, options)
    rules: list[Rule] = []
    if rows.columns and rows.y.min() < rows.y.max() and options.max_rules != 1:
        progress("Searching for rules", 0.0)
        rows = useful_columns(rows, options)
        rules = _find_rules(rows, target, options, progress)
    return with_leaf_support(rule_model(rules, rows, target, dataset.schema, options), dataset, options.jobs)


def _find_rules(dataset: Dataset, target: Target, options: Options, progress: Progress) -> list[Rule]:
    schema, tiny = dataset.schema, len(dataset) * (len(dataset.columns) + 1) <= _TINY_CELLS
    searched = sample(dataset, _SEARCHED_ROWS)
    binnings = bin_columns(searched, options.jobs)
    if needs_teacher(dataset) and not tiny:
        examples = taught_examples(dataset, binnings, target, options)
    else:
        examples = real_examples(searched, target)
    pool = build_pool(schema, binnings, examples, target.regression)
    min_leaf = -(-(options.min_leaf or 1) * pool.real // len(dataset))
    book, goal = search(pool, len(schema.classes), replace(options, min_leaf=min_leaf), progress, tiny)

    slots, slack = slots_of(book), goal.price * _SLACK
    if pool.real < len(examples) and PRUNE:
        slots = borne_out(book, slots, goal, real_examples(dataset, target), slack)
    if pool.real < len(dataset):
        examples = real_examples(dataset, target)
    rules = [read_rule(book, slot, schema.features, binnings) for slot in slots[:-1]]
    return Rounder(schema.features, binnings, examples, book.answers[slots], slack).rounded(rules)
